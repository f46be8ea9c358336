from ._embedded import Rationale as Rationale
from ._embedded import SelectiveAttention as SelectiveAttention
from ._joint import Joint as Joint
from ._layperson import PaperLayperson as PaperLayperson
from ._train import train as train
