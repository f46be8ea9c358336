from ._joint import Joint as Joint
from ._training import train as train
