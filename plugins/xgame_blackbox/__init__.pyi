from ._prompts import Prompt as Prompt
from ._prompts import required_labels as required_labels
