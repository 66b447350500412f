"""What the words of `lanes` mean to the compiler: one LLVM vector instruction each, or nearly."""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.core import types as numba_types
from numba.core.imputils import RefType, iternext_impl, lower_builtin, lower_cast
from numba.core.typing import signature
from numba.extending import models, register_model, type_callable

from curvesmith.kernels.simd import lanes
from curvesmith.kernels.simd.lanes import LANES

types: Any = numba_types  # its stubs leave out most of it

DOUBLE, INT, INDEX = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
DOUBLES = ir.VectorType(DOUBLE, LANES)
ROWS_AHEAD = 256


class LanesType(types.Type):  # type: ignore[misc]
    def unify(self, context: Any, other: Any) -> Any:
        """Let a running sum start as the plain number 0.0."""
        return self if isinstance(other, types.Float) else None


class MaskType(types.Type):  # type: ignore[misc]
    pass


class StripType(types.Type):  # type: ignore[misc]
    pass


class StripsType(types.SimpleIteratorType):  # type: ignore[misc]
    pass


VALUES, MASK, STRIP = LanesType("lanes"), MaskType("mask"), StripType("strip")
STRIPS = StripsType("strips", STRIP)

for kind, machine_type in (
    (LanesType, DOUBLES),
    (MaskType, ir.VectorType(ir.IntType(1), LANES)),
    (StripType, INT),
    (StripsType, ir.ArrayType(INT, 2).as_pointer()),  # the next position, and the end
):
    register_model(kind)(
        lambda manager, of, be=machine_type: models.PrimitiveModel(manager, of, be)
    )


def _splat(builder: Any, value: Any) -> Any:
    vector = ir.VectorType(value.type, LANES)(ir.Undefined)
    first = builder.insert_element(vector, value, INDEX(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(INDEX, LANES)(None))


def like(value: Any, element: Any) -> Any:
    """The type with `value`'s number of lanes and the given element."""
    return ir.VectorType(element, LANES) if isinstance(value.type, ir.VectorType) else element


def call_intrinsic(builder: Any, name: str, *values: Any) -> Any:
    of = values[0].type
    suffix = f"v{LANES}f64" if of == DOUBLES else "f64"
    declared = ir.FunctionType(of, [of] * len(values))
    function = cgutils.get_or_insert_function(builder.module, declared, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


lower_cast(types.Number, LanesType)(
    lambda context, builder, of, _, value: _splat(
        builder, context.cast(builder, value, of, types.float64)
    )
)


def _define(word: Any, arity: int, result: Callable[..., Any], lower: Callable[..., Any]) -> None:
    """Give `word` a meaning for the argument types to which `result` gives a type."""

    def typer(*arguments: Any) -> Any:
        returns = result(*arguments)
        return None if returns is None else signature(returns, *arguments)

    # Numba reads the typer's own signature, so it cannot take *args.
    fixed = (lambda a: typer(a), lambda a, b: typer(a, b), lambda a, b, c: typer(a, b, c))
    type_callable(word)(lambda context: fixed[arity - 1])
    if word.__module__ == lanes.__name__:
        lower_builtin(word, types.VarArg(types.Any))(lower)


def _lanewise(word: Any, arity: int, emit: Callable[..., Any], returns: Any = None) -> None:
    """Define arithmetic on lanes, or plain numbers mixed with them."""
    is_ours = word.__module__ == lanes.__name__

    def result(*arguments: Any) -> Any:
        if not all(isinstance(each, types.Number | LanesType) for each in arguments):
            return None
        if VALUES in arguments:
            return returns or VALUES
        return types.float64 if is_ours else None

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        common = VALUES if VALUES in call.args else types.float64
        pairs = zip(values, call.args, strict=True)
        return emit(builder, *(context.cast(builder, value, of, common) for value, of in pairs))

    _define(word, arity, result, lower)
    if not is_ours:
        mixes = [(VALUES, VALUES), (VALUES, types.Number), (types.Number, VALUES)]
        for mix in mixes if arity == 2 else [(VALUES,)]:
            lower_builtin(word, *mix)(lower)


def _across(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine halves, then quarters, then neighbours: the order that `lanes.total` spells out."""
    for distance in (4, 2, 1):
        order = ir.VectorType(INDEX, LANES)([lane ^ distance for lane in range(LANES)])
        value = combine(value, builder.shuffle_vector(value, value, order))
    return builder.extract_element(value, INDEX(0))


def _largest(builder: Any, value: Any) -> Any:
    return _across(
        builder, value, lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b)
    )


def _power_of_two(builder: Any, exponent: Any) -> Any:
    # Adding 2^52 leaves the biased exponent in the low bits, with no conversion to integer.
    ints = like(exponent, INT)
    biased = builder.bitcast(builder.fadd(exponent, exponent.type(2.0**52 + 1023)), ints)
    return builder.bitcast(builder.shl(biased, ints(52)), exponent.type)


def _binary_exponent(builder: Any, value: Any) -> Any:
    ints = like(value, INT)
    biased = builder.and_(builder.lshr(builder.bitcast(value, ints), ints(52)), ints(0x7FF))
    above_two_to_52 = builder.bitcast(builder.or_(biased, ints(0x433 << 52)), value.type)
    return builder.fsub(above_two_to_52, value.type(2.0**52 + 1023))


for word, method in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _lanewise(word, 2, lambda builder, a, b, method=method: getattr(builder, method)(a, b))
for word, symbol in (
    (operator.lt, "<"),
    (operator.le, "<="),
    (operator.gt, ">"),
    (operator.ge, ">="),
    (operator.eq, "=="),
):
    _lanewise(word, 2, lambda builder, a, b, s=symbol: builder.fcmp_ordered(s, a, b), MASK)
_lanewise(operator.neg, 1, lambda builder, a: builder.fneg(a))
_lanewise(abs, 1, lambda builder, a: call_intrinsic(builder, "fabs", a))
_lanewise(lanes.sqrt, 1, lambda builder, a: call_intrinsic(builder, "sqrt", a))
_lanewise(lanes.nearest_whole, 1, lambda builder, a: call_intrinsic(builder, "rint", a))
_lanewise(lanes.fma, 3, lambda builder, a, b, c: call_intrinsic(builder, "fma", a, b, c))
_lanewise(lanes.power_of_two, 1, _power_of_two)
_lanewise(lanes.binary_exponent, 1, _binary_exponent)
_lanewise(lanes.total, 1, lambda builder, a: _across(builder, a, builder.fadd), types.float64)
_lanewise(lanes.largest, 1, _largest, types.float64)


def _where(context: Any, builder: Any, call: Any, values: Any) -> Any:
    then, otherwise = (
        context.cast(builder, values[i], call.args[i], call.return_type) for i in (1, 2)
    )
    return builder.select(values[0], then, otherwise)


def _strips(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return cgutils.alloca_once_value(builder, cgutils.pack_array(builder, [INT(0), values[0]]))


def _next_strip(context: Any, builder: Any, call: Any, values: Any, result: Any) -> None:
    position, end = (cgutils.gep_inbounds(builder, values[0], 0, field) for field in (0, 1))
    current = builder.load(position)
    result.set_valid(builder.icmp_signed("<", current, builder.load(end)))
    result.yield_(current)
    builder.store(builder.add(current, INT(LANES)), position)


def _positions(context: Any, builder: Any, call: Any, values: Any) -> Any:
    first = _splat(builder, builder.sitofp(values[0], DOUBLE))
    return builder.fadd(first, DOUBLES([float(lane) for lane in range(LANES)]))


def _prefetch(builder: Any, address: Any) -> None:
    declared = ir.FunctionType(ir.VoidType(), [address.type, INDEX, INDEX, INDEX])
    function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
    builder.call(function, [address, INDEX(0), INDEX(2), INDEX(1)])  # to read, into level 2, data


def _read(context: Any, builder: Any, call: Any, values: Any) -> Any:
    column = context.make_array(call.args[0])(context, builder, values[0])
    stride = builder.extract_value(column.strides, 0)
    first = builder.add(values[1], values[2])
    last = builder.sub(column.nitems, INT(1))
    result = cgutils.alloca_once(builder, DOUBLES)

    def address(index: Any, of: Any) -> Any:
        as_bytes = builder.bitcast(column.data, cgutils.voidptr_t)
        return builder.bitcast(builder.gep(as_bytes, [builder.mul(index, stride)]), of.as_pointer())

    def gather(clamp: Callable[[Any], Any]) -> None:
        gathered = DOUBLES(ir.Undefined)
        for lane in range(LANES):
            value = builder.load(address(clamp(builder.add(first, INT(lane))), DOUBLE), align=1)
            gathered = builder.insert_element(gathered, value, INDEX(lane))
        builder.store(gathered, result)

    is_whole = builder.icmp_signed("<=", builder.add(first, INT(LANES - 1)), last)
    with builder.if_else(is_whole, likely=True) as (whole, cut_short):
        with whole, builder.if_else(builder.icmp_signed("==", stride, INT(8))) as (dense, strided):
            with dense:
                _prefetch(builder, address(builder.add(first, INT(2 * ROWS_AHEAD)), DOUBLE))
                builder.store(builder.load(address(first, DOUBLES), align=1), result)
            with strided:
                # Interleaved columns are read one after another, in bursts that the processor
                # cannot foresee. Each fetches a different row ahead, and so together all of them.
                turn = builder.and_(
                    builder.lshr(builder.ptrtoint(column.data, INT), INT(3)), INT(7)
                )
                _prefetch(
                    builder, address(builder.add(builder.add(first, INT(ROWS_AHEAD)), turn), DOUBLE)
                )
                gather(lambda index: index)
        with cut_short:
            builder.store(DOUBLES(math.nan), result)
            with builder.if_then(builder.icmp_signed(">=", last, INT(0)), likely=True):
                gather(lambda at: builder.select(builder.icmp_signed("<", at, last), at, last))
    return builder.load(result)


def _is_strip_of_tile(tile: Any, index: Any) -> bool:
    last = index[-1] if isinstance(index, types.BaseTuple) and len(index) else index
    return isinstance(tile, types.Array) and tile.layout == "C" and last == STRIP


def _strip_address(context: Any, builder: Any, of: Any, tile: Any, index: Any) -> Any:
    indices = cgutils.unpack_tuple(builder, index) if of.ndim > 1 else [index]
    array = context.make_array(of)(context, builder, tile)
    if context.enable_boundscheck:
        last_lane = [*indices[:-1], builder.add(indices[-1], INT(LANES - 1))]
        cgutils.get_item_pointer(context, builder, of, array, last_lane, boundscheck=True)
    pointer = cgutils.get_item_pointer(context, builder, of, array, indices)
    return builder.bitcast(pointer, DOUBLES.as_pointer())


def _load(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return builder.load(_strip_address(context, builder, call.args[0], *values), align=8)


def _store(context: Any, builder: Any, call: Any, values: Any) -> Any:
    value = context.cast(builder, values[2], call.args[2], VALUES)
    builder.store(value, _strip_address(context, builder, call.args[0], *values[:2]), align=8)
    return context.get_dummy_value()


_define(lanes.where, 3, lambda test, *_: VALUES if test == MASK else types.float64, _where)
_define(lanes.strips, 1, lambda _: STRIPS, _strips)
_define(lanes.positions, 1, lambda _: VALUES, _positions)
_define(lanes.read, 3, lambda *_: VALUES, _read)
lower_builtin("iternext", StripsType)(iternext_impl(RefType.UNTRACKED)(_next_strip))

# Exact index types, so that NumPy-style indexing in anyone else's Numba code is left alone.
INDEX_TYPES = (STRIP, types.Tuple((types.int64, STRIP)))


def _index_type(tile: Any, index: Any) -> Any:
    return INDEX_TYPES[tile.ndim - 1] if _is_strip_of_tile(tile, index) else None


type_callable(operator.getitem)(
    lambda context: (
        lambda tile, index: (at := _index_type(tile, index)) and signature(VALUES, tile, at)
    )
)
type_callable(operator.setitem)(
    lambda context: (
        lambda tile, index, value: (
            (at := _index_type(tile, index)) and signature(types.none, tile, at, value)
        )
    )
)
for index_type in INDEX_TYPES:
    lower_builtin(operator.getitem, types.Array, index_type)(_load)
    lower_builtin(operator.setitem, types.Array, index_type, types.Any)(_store)
