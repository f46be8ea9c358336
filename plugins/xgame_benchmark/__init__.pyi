from ._grid import benchmark as benchmark
from ._result import Benchmark as Benchmark
from ._result import load as load
