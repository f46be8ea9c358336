from ._autocast import casting as casting
from ._base import ModuleClassifier as ModuleClassifier
from ._base import Observer as Observer
from ._log_odds import log_odds as log_odds
from ._own import TorchClassifier as TorchClassifier
from ._rows import Rows as Rows
from ._steering import Steering as Steering
from ._tracing import Differentiable as Differentiable
