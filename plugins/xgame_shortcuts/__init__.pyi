from ._result import Shortcuts as Shortcuts
from ._search import shortcuts as shortcuts
