"""Checks on the values of a model's parameters."""

import functools
import numbers
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

_Function = TypeVar("_Function", bound=Callable[..., Any])


def as_whole(value: Any) -> Any:
    """An int in place of a whole float, which is how R passes 5; anything else as it is."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def takes_whole_floats(function: _Function) -> _Function:
    """Passes each of the function's arguments through `as_whole`."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return function(*map(as_whole, arguments), **{k: as_whole(v) for k, v in keywords.items()})

    return cast(_Function, call)


def layer_sizes(hidden: Any, name: str) -> list[int]:
    sizes = [hidden] if np.ndim(hidden) == 0 else list(hidden)
    return [whole_number(size, f"each layer of {name}", 1) for size in sizes]


def whole_number(value: Any, name: str, least: int) -> int:
    value = as_whole(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise ValueError(f"{name} must be a whole number, got {value!r}")
    if not least <= int(value) <= 10**9:
        raise ValueError(f"{name} must be from {least} to 1e9, got {value}")
    return int(value)


def penalties(values: Any, name: str, count: int = 1, each: str = "") -> np.ndarray:
    """Shape (count,), from one number that is not negative or, if `each` is said, from `count`."""
    array = np.asarray(values)
    shapes = [(), (count,)] if each else [()]
    if array.dtype.kind not in "iuf" or array.shape not in shapes:
        several = f" or {count} of them, one {each}" if each else ""
        given = repr(values) if array.size < 10 else f"shape {array.shape}"
        raise ValueError(f"{name} must be a number{several}; got {given}")
    if len(bad := array[~(np.isfinite(array) & (array >= 0))]):
        raise ValueError(f"{name} must be finite and not negative, got {bad[0]}")
    return np.full(count, array, np.float64)


def flag(value: Any, name: str, automatic: bool = False) -> bool | None:
    """True or False; None for "auto", where that is allowed."""
    if automatic and isinstance(value, str) and value == "auto":
        return None
    if not isinstance(value, bool | np.bool_ | int) or value not in (0, 1):
        choices = "True, False or 'auto'" if automatic else "True or False"
        raise ValueError(f"{name} must be {choices}, got {value!r}")
    return bool(value)


def seed_of(random_state: Any) -> int:
    """A seed from a number, or drawn from a NumPy RandomState; None draws from the global one."""
    if isinstance(as_whole(random_state), numbers.Integral):
        return int(random_state) % 2**64
    if random_state is not None and not isinstance(random_state, np.random.RandomState):
        raise ValueError(f"random_state must be a whole number or None, got {random_state!r}")
    return int((random_state or np.random).randint(2**31))
