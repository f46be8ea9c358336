"""The largest value of each numeric option. An option has one limit, wherever its name is used."""

import inspect
from collections.abc import Callable
from decimal import Decimal
from functools import wraps
from numbers import Real
from typing import Any, TypeVar, cast

from xgame._base.errors import UsageError

T = TypeVar("T", bound=Callable[..., Any])

_NAMES = {
    1: "access epsilon keep rate tolerance",
    10**3: "lr noise seeds",
    10**4: "adversaries concurrency copies draws head heads layer",
    65_535: "port",
    10**5: "hidden most_steps steps workers",
    10**6: "alpha batch batch_size epochs faithfulness insertions multiplier pace "
    "message_gain participants patience prediction_gain score_gain sparsity top window",
    10**7: "max_tokens samples",
    10**8: "budget",
    10**9: "batch_tokens documents k screen smoothing",
    10**12: "limit",
    2**64 - 1: "seed",
}
LIMITS = {name: most for most, names in _NAMES.items() for name in names.split()}


def check_limit(name: str, value: object, shown: str | None = None) -> None:
    """Refuse a number, or any in a list, that is past the limit of the option with this name."""
    for given in value if isinstance(value, list | tuple) else [value]:
        each = Decimal(given) if isinstance(given, str) and given.isdecimal() else given
        if name in LIMITS and isinstance(each, Real | Decimal) and not each <= LIMITS[name]:
            raise UsageError(
                f"{shown or f'The option {name}'} must be at most {LIMITS[name]:,}, but it is "
                f"{each:,}. Lower it."
            )


def limited(target: T) -> T:
    """Decorates a plugin's class or a command's function, to refuse arguments past their limits."""
    is_class = inspect.isclass(target)
    function = cast(Any, target).__init__ if is_class else target
    names = list(inspect.signature(function).parameters)

    @wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        for name, value in (*zip(names, args, strict=False), *kwargs.items()):
            flag = "-" * min(2, len(name)) + name.replace("_", "-")
            check_limit(name, value, None if is_class else flag)
        return function(*args, **kwargs)

    if not is_class:
        return cast(T, checked)
    cast(Any, target).__init__ = checked
    return target
