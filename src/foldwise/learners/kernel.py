"""The one way to compile a scalar loop, and to keep the compiled code between runs."""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with sums free to be reordered and fused, so that loops vectorise. NaN and inf keep working."""
    return _compile(function, {"reassoc", "contract"})


def exact_kernel(function: Function) -> Function:
    """Compile with every rounding as written, for compensated arithmetic."""
    return _compile(function, set())


def _compile(function: Function, fastmath: set[str]) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True)(function)
    # Where one kernel calls another, numba would compile it anew for each constant among the arguments.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: resolve(tuple(map(numba.types.unliteral, args)), kws)
    with suppress(RuntimeError):  # There is no writable folder for a cache, as in a read-only install.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba watches only a kernel's own file, though it compiles in the constants and kernels of others."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(signature, codegen), *_dependencies(self._py_func))

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first load all that it needs for compiling, which takes half a second.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # A damaged pickle can raise anything. The kernel is compiled and saved afresh.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):  # A full disk must not stop a fit.
            super().save_overload(signature, result)


def _dependencies(function: Callable[..., Any]) -> list[bytes]:
    """Digests of the constants that a kernel reaches, and of the files of the other kernels that it calls."""
    reached, contents = [function], set()
    for caller in reached:
        for name, value in _globals_used(caller.__code__, caller.__globals__):
            if is_jitted(value) and value.py_func not in reached:
                reached.append(value.py_func)
            elif isinstance(value, int | float | tuple | np.generic | np.ndarray):
                contents.add(pickle.dumps((name, value)))
    files = {inspect.getfile(each) for each in reached} - {inspect.getfile(function)}
    contents |= {Path(file).read_bytes() for file in files}
    return sorted(hashlib.sha256(each).digest() for each in contents)


def _globals_used(code: CodeType, namespace: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name in namespace.keys() & code.co_names:
        value = namespace[name]
        yield name, value
        if isinstance(value, ModuleType) and value.__name__.startswith("foldwise."):
            yield from _globals_used(code, vars(value))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals_used(inner, namespace)
