"""Eight floats that a kernel works on at once. Arithmetic goes lane by lane, as in numpy."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
_IN_LLVM = ir.VectorType(ir.DoubleType(), WIDTH)


class _Vector(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _Vector("Vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _IN_LLVM))


@intrinsic  # type: ignore[untyped-decorator]
def filled(typing: Any, value: Any) -> Any:
    """The same value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(_IN_LLVM, ir.Undefined)
        for lane in range(WIDTH):
            vector = builder.insert_element(vector, arguments[0], ir.IntType(32)(lane))
        return vector

    return _VECTOR(types.float64), emit


@intrinsic  # type: ignore[untyped-decorator]
def load(typing: Any, cells: Any, first: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, cells, arguments), align=8)

    return _VECTOR(cells, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def store(typing: Any, cells: Any, first: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, cells, arguments), align=8)

    return types.void(cells, types.int64, _VECTOR), emit


@intrinsic  # type: ignore[untyped-decorator]
def if_less(typing: Any, one: Any, other: Any, then: Any, otherwise: Any) -> Any:
    """`np.where(one < other, then, otherwise)`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return _VECTOR(*[_VECTOR] * 4), emit


def _address(context: Any, builder: Any, cells: Any, arguments: Any) -> Any:
    data = context.make_array(cells)(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _IN_LLVM.as_pointer())


def _define(sign: Callable[..., Any], instruction: str) -> None:
    type_callable(sign)(lambda _: lambda one, other: _VECTOR if one == other == _VECTOR else None)
    lower_builtin(sign, _Vector, _Vector)(
        lambda context, builder, signature, arguments: getattr(builder, instruction)(*arguments)
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
