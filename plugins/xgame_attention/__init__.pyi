from ._diagnosis import Diagnosis as Diagnosis
from ._diagnosis import diagnose as diagnose
