"""Eight numbers that compiled code adds and multiplies at once, on any processor.

The compiler's own vectorised loops take longer to enter and leave than a model of a few dozen isochromats takes to
compute. A plain number in a sum or product stands for eight of itself.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8  # the numbers in a cache line, and in the widest register
Vector = Any

_IR = ir.VectorType(ir.DoubleType(), WIDTH)
_SINGLE_IR = ir.VectorType(ir.FloatType(), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)
_FUSED = ("contract",)
_Lowered = tuple[Any, Callable[..., Any]]


class _VectorType(types.Type):
    pass


_VECTOR, _SINGLE = _VectorType("vector"), _VectorType("single vector")
_LOWERED = {_VECTOR: _IR, _SINGLE: _SINGLE_IR}
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _LOWERED[kind]))


def _widened(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(_IR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INDICES(None))


def _define(operation: Callable[..., Any], instruction: str) -> None:
    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*(_widened(builder, value) for value in values), flags=_FUSED)

    pairs = {(_VECTOR, _VECTOR): _VECTOR, (_VECTOR, types.float64): _VECTOR, (types.float64, _VECTOR): _VECTOR}
    pairs[_SINGLE, _SINGLE] = _SINGLE
    type_callable(operation)(lambda _: lambda left, right: pairs.get((left, right)))
    for pair in pairs:
        lower_builtin(operation, *pair)(lower)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _IR.as_pointer())


def _is_row(array: Any) -> bool:
    return (array.dtype, array.ndim, array.layout) == (types.float64, 1, "C")


@intrinsic
def load(_typing: Any, row: Any, start: Any) -> _Lowered | None:
    """`row[start : start + WIDTH]`"""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return (_VECTOR(row, types.int64), lower) if _is_row(row) else None


@intrinsic
def store(_typing: Any, row: Any, start: Any, vector: Any) -> _Lowered | None:
    """`row[start : start + WIDTH] = vector`"""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return (types.void(row, types.int64, _VECTOR), lower) if _is_row(row) else None


@intrinsic
def filled(_typing: Any, number: Any) -> _Lowered:
    return _VECTOR(types.float64), lambda _context, builder, _signature, values: _widened(builder, values[0])


@intrinsic
def single(_typing: Any, vector: Any) -> _Lowered:
    """In single precision, which takes half the room and often half the time. It combines only with its own kind."""
    return _SINGLE(_VECTOR), lambda _context, builder, _signature, values: builder.fptrunc(values[0], _SINGLE_IR)


@intrinsic
def double(_typing: Any, vector: Any) -> _Lowered:
    return _VECTOR(_SINGLE), lambda _context, builder, _signature, values: builder.fpext(values[0], _IR)


@intrinsic
def total(_typing: Any, vector: Any) -> _Lowered:
    """The sum of its numbers."""

    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        (summed,) = values
        for half in (4, 2, 1):
            moved = builder.shuffle_vector(summed, summed, _INDICES([lane ^ half for lane in range(WIDTH)]))
            summed = builder.fadd(summed, moved)
        return builder.extract_element(summed, ir.IntType(32)(0))

    return types.float64(_VECTOR), lower
