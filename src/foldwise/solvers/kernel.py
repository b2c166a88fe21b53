"""The one way to compile a scalar loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, fastmath: set[str]) -> Function:
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # numba found no writable folder for its cache, as in a read-only install
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile with sums free to be reordered and fused, so that loops vectorise. NaN and inf keep working."""
    return _compile(function, {"reassoc", "contract"})


def exact_kernel(function: Function) -> Function:
    """Compile with every rounding as written, for compensated arithmetic."""
    return _compile(function, set())
