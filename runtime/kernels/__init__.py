"""Numba kernels, each written once as a plain function.

A bundle carries them compiled for its target, and `load_library` binds to that library, so a device
needs no numba. Without a library, numba compiles them on first use. So that both work, a kernel
annotates its arguments with the types below, allocates nothing and raises nothing.
"""

import ctypes
import functools
import hashlib
import importlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Generic, ParamSpec, TypeVar

import numpy as np

UInt8Array1D = Annotated[np.ndarray, "uint8", 1]
UInt8Array2D = Annotated[np.ndarray, "uint8", 2]
Int8Array2D = Annotated[np.ndarray, "int8", 2]
UInt16Array1D = Annotated[np.ndarray, "uint16", 1]
UInt16Array2D = Annotated[np.ndarray, "uint16", 2]
Int16Array1D = Annotated[np.ndarray, "int16", 1]
Int16Array2D = Annotated[np.ndarray, "int16", 2]
Int32Array1D = Annotated[np.ndarray, "int32", 1]
Int32Array2D = Annotated[np.ndarray, "int32", 2]
Float32Array2D = Annotated[np.ndarray, "float32", 2]
Float32Array3D = Annotated[np.ndarray, "float32", 3]
Float64Array2D = Annotated[np.ndarray, "float64", 2]

NUMBA_OPTIONS = {"error_model": "numpy", "_nrt": False}
_SCALAR_TYPES = {int: ctypes.c_int64, float: ctypes.c_double, None: None}
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_library: ctypes.CDLL | None = None

P = ParamSpec("P")
R = TypeVar("R")


class Kernel(Generic[P, R]):
    """A decorator that dispatches a function to the loaded library or to numba.

    In a library, each array argument is a pointer followed by the array's shape.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self.function = function
        self.symbol = f"e2vts_{function.__name__}"
        *self.parameters, self.returns = function.__annotations__.values()

    def __call__(self, *arguments: P.args, **_: P.kwargs) -> R:
        if _library is None:
            return self._jitted(*arguments)
        c_arguments: list[Any] = []
        values: tuple[Any, ...] = arguments
        for value, annotation in zip(values, self.parameters, strict=True):
            if annotation in _SCALAR_TYPES:
                c_arguments.append(_SCALAR_TYPES[annotation](value))  # type: ignore[misc]
            elif (value.dtype, value.ndim) == annotation.__metadata__ and value.flags.c_contiguous:
                c_arguments += [ctypes.c_void_p(value.ctypes.data), *map(ctypes.c_int64, value.shape)]
            else:
                raise TypeError(f"{self.symbol} needs a contiguous {annotation.__metadata__} array")
        entry = getattr(_library, self.symbol)
        entry.restype = _SCALAR_TYPES[self.returns]
        return entry(*c_arguments)

    def register_helpers(self) -> None:
        """Register the plain functions of the kernel's module with numba, so that it can call them."""
        _register_helpers(self.function.__module__)

    @functools.cached_property
    def _jitted(self) -> Callable[..., R]:
        import numba

        self.register_helpers()
        return numba.njit(cache=True, nogil=True, **NUMBA_OPTIONS)(self.function)


@functools.cache
def _register_helpers(module: str) -> None:
    from numba.extending import register_jitable

    for _, helper in inspect.getmembers(importlib.import_module(module), inspect.isfunction):
        if helper.__module__ == module:
            register_jitable(forceinline=True, **NUMBA_OPTIONS)(helper)


def list_kernels() -> list[Kernel[..., Any]]:
    """Return every kernel of this package."""
    modules = [importlib.import_module(f".{s.stem}", __name__) for s in _SOURCES if s.stem != "__init__"]
    return [value for module in modules for value in vars(module).values() if isinstance(value, Kernel)]


def compute_source_digest() -> str:
    """Hash this package's source, so that a library is used only with the code that it was built from."""
    return hashlib.sha256(b"".join(source.read_bytes() for source in _SOURCES)).hexdigest()[:16]


def load_library(path: Path) -> None:
    """Dispatch every kernel to the library at `path`, unless one is already loaded."""
    global _library
    _library = _library or ctypes.CDLL(str(path))
