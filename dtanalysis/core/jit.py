"""Just-in-time compilation with numba: kernels, the steps inlined in them, and their disk cache.

Kernels release the interpreter lock, and divide as numpy does. They check no index, so whatever
calls them answers for the arrays that it passes. Nothing here affects other users of numba.
"""

import functools
import hashlib
import importlib
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol, TypeVar, cast

import numba
import numpy as np
from numba import extending
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

_PACKAGE = __name__.partition(".")[0]

# `no_cfunc_wrapper` and `_nrt` are not in numba's manual, so pyproject.toml caps its version. The
# first saves compiling an entry point that nothing calls. The second turns off the counting of
# references to arrays, which would cost more than the work at a small node.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_LEAN = {**_OPTIONS, "_nrt": False}
_INLINED = {**_LEAN, "forceinline": True}


def kernel(function: Function) -> Function:
    """A compiled function that Python, or another kernel, can call."""
    return _compiled(function, _OPTIONS)


def lean_kernel(function: Function) -> Function:
    """A kernel that makes no arrays. It compiles sooner, and passes arrays about for nothing."""
    return _compiled(function, _LEAN)


def inlined(function: Function) -> Function:
    """A step that is compiled into the kernels that call it. It makes no arrays."""
    return cast(Function, extending.register_jitable(**_INLINED)(function))


class _TupleWithMethods(numba.types.NamedTuple):  # type: ignore[misc]
    """The numba type of our named tuples that have methods, so that other tuples gain none."""


extending.register_model(_TupleWithMethods)(extending.models.TupleModel)
_method_names: set[str] = set()


def with_inlined_methods(cls: Class) -> Class:
    """Let kernels call the methods of a named tuple that Python passes to them.

    A kernel is compiled for each class that it meets. Methods of one name must have the same
    parameters in every class. The class belongs in the folder of the `Protocol` that the kernel's
    module imports, which is where the cache looks for changes.
    """
    extending.typeof_impl.register(cls)(
        lambda value, _: _TupleWithMethods([numba.typeof(each) for each in value], type(value))
    )
    for name, method in vars(cls).items():
        if callable(method) and not name.startswith("_") and name not in _method_names:
            _method_names.add(name)
            _register_method(name, method)
    return cls


def _register_method(name: str, example: Callable[..., Any]) -> None:
    @functools.wraps(example)
    def choose(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, name)

    extending.overload_method(_TupleWithMethods, name, jit_options=_INLINED)(choose)


@extending.intrinsic  # type: ignore[untyped-decorator]
def leading_zeros(typing: Any, word: Any) -> Any:
    """The number of zero bits above an integer's highest one."""
    return word(word), lambda context, builder, _, given: builder.ctlz(*given, _false(context))


@extending.intrinsic  # type: ignore[untyped-decorator]
def trailing_zeros(typing: Any, word: Any) -> Any:
    """The number of zero bits below an integer's lowest one."""
    return word(word), lambda context, builder, _, given: builder.cttz(*given, _false(context))


def _false(context: Any) -> Any:
    return context.get_constant(numba.boolean, False)


class _Notice(event.Listener):  # type: ignore[misc]
    """Says once why a call is slow. numba sends no event for code that it finds on disk."""

    given = False

    def on_start(self, started: Any) -> None:
        if not _Notice.given:
            _Notice.given = True
            print("Compiling for this machine; later runs will start at once.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


def _compiled(function: Function, options: dict[str, Any]) -> Function:
    # numba watches only the kernel's own file, and would miss a change to a step inlined in it.
    # It names the cache after the function, so other sources get another cache.
    function.__qualname__ += f"_{_fingerprint(function.__module__)}"
    try:
        dispatcher = numba.njit(function, nogil=True, cache=True, **options)
    except RuntimeError:  # No folder can be written to: compile in each process.
        dispatcher = numba.njit(function, nogil=True, **options)
    compile_and_save = dispatcher.compile

    def compile_for(signature: Any) -> Any:
        with event.install_listener("numba:compile", _Notice()):
            try:
                return compile_and_save(signature)
            except OSError:  # The disk is full. The code is in memory, where this call finds it.
                return compile_and_save(signature)

    dispatcher.compile = compile_for
    return cast(Function, dispatcher)


@functools.cache
def _fingerprint(module: str) -> str:
    """A hash of all that a module's kernels can be compiled from.

    That is its source and its constants, and those of each module with compiled code that it
    imports from, directly or not. Other modules can be edited without compiling again.
    """
    digest, modules = hashlib.sha256(), [module]
    for each in modules:
        digest.update(_source(each))
        for name, value in list(vars(sys.modules[each]).items()):
            if not name.startswith("__"):
                digest.update(repr(_constant(value)).encode())
                modules += (home for home in _homes(value) if home not in modules)
    return digest.hexdigest()[:10]


def _constant(value: object) -> object:
    """What numba would build into a kernel that reads this global, code aside."""
    if isinstance(value, tuple):
        return [_constant(each) for each in value]
    if isinstance(value, np.ndarray):
        return value.dtype, value.tolist()
    if isinstance(value, type):
        return value.__module__, value.__name__, getattr(value, "_fields", ())
    return value if isinstance(value, int | float | str | np.generic | np.dtype) else None


def _homes(value: object) -> list[str]:
    """Those of our modules whose code a kernel could reach through this global."""
    is_module = isinstance(value, ModuleType)
    home = str(getattr(value, "__name__" if is_module else "__module__", ""))
    if not home.startswith(f"{_PACKAGE}.") or not (is_module or _has_compiled_code(home)):
        return []
    if Protocol not in getattr(value, "__bases__", ()):
        return [home]
    # The classes that implement a protocol arrive as arguments, so nothing need import them.
    folder = sys.modules[home.rpartition(".")[0]]
    beside = (each.name for each in pkgutil.iter_modules(folder.__path__, f"{folder.__name__}."))
    return [each for each in beside if _has_compiled_code(each)]


def _has_compiled_code(module: str) -> bool:
    return b"core.jit" in _source(module) or b"extending" in _source(module)


@functools.cache
def _source(module: str) -> bytes:
    return Path(importlib.import_module(module).__file__ or "").read_bytes()
