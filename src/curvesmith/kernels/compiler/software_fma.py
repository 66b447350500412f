"""a*b + c with one rounding, for processors that lack the instruction.

The C library's version takes one number at a time and switches the rounding mode for each. This
is Boldo and Melquiond's, in plain vector arithmetic: the exact result is a sum of three numbers,
and rounding the two smaller to odd makes the last addition round as the whole sum would.
"""

import itertools
import math
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir

from curvesmith.kernels.compiler.native_lanes import DOUBLE, DOUBLES, INT, call_intrinsic, like
from curvesmith.kernels.simd.lanes import LANES

SPLITTER = 2.0**27 + 1
# Below this, the rounding error of a product may itself underflow.
SMALLEST_PRODUCT = 2.0**-900


def replace_fma(module: Any) -> None:
    """Make a module call these functions in place of LLVM's intrinsic."""
    for name, of in (("llvm.fma.f64", DOUBLE), (f"llvm.fma.v{LANES}f64", DOUBLES)):
        for declaration in [function for function in module.functions if function.name == name]:
            declaration.name = substitute = name.replace("llvm", "software")
            function = ir.Function(ir.Module(), ir.FunctionType(of, [of] * 3), substitute)
            function.module.triple, function.module.data_layout = module.triple, module.data_layout
            _write(ir.IRBuilder(function.append_basic_block()), *function.args)
            module.link_in(llvm.parse_assembly(str(function.module)))
            module.get_function(substitute).linkage = "internal"


def _write(builder: Any, a: Any, b: Any, c: Any) -> None:
    zero = a.type(0.0)
    product, product_error = _two_product(builder, a, b)
    total, total_error = _two_sum(builder, c, product)
    rest = _sum_to_odd(builder, total_error, product_error)
    # Adding a rest of zero could lose the sign of a zero.
    is_exact = builder.fcmp_ordered("==", rest, zero)
    result = builder.select(is_exact, total, builder.fadd(total, rest))

    def size_is(value: Any, relation: str, bound: float) -> Any:
        return builder.fcmp_ordered(relation, call_intrinsic(builder, "fabs", value), a.type(bound))

    # An overflow anywhere above has spread to the result. Such rare cases go to the C library.
    has_zero = builder.or_(size_is(a, "==", 0.0), size_is(b, "==", 0.0))
    is_safe = builder.and_(
        builder.or_(has_zero, size_is(product, ">", SMALLEST_PRODUCT)),
        size_is(result, "<", math.inf),
    )
    mask = builder.bitcast(is_safe, ir.IntType(LANES if a.type == DOUBLES else 1))
    with builder.if_then(builder.icmp_signed("==", mask, mask.type(-1)), likely=True):
        builder.ret(result)
    builder.ret(call_intrinsic(builder, "fma", a, b, c))


def _two_sum(builder: Any, a: Any, b: Any) -> tuple[Any, Any]:
    rounded = builder.fadd(a, b)
    part_of_b = builder.fsub(rounded, a)
    part_of_a = builder.fsub(rounded, part_of_b)
    return rounded, builder.fadd(builder.fsub(a, part_of_a), builder.fsub(b, part_of_b))


def _two_product(builder: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded product and what the rounding lost, by Dekker's halves of 26 bits."""

    def halves(value: Any) -> tuple[Any, Any]:
        spread = builder.fmul(value, value.type(SPLITTER))
        high = builder.fsub(spread, builder.fsub(spread, value))
        return high, builder.fsub(value, high)

    product = builder.fmul(a, b)
    error = builder.fneg(product)
    for left, right in itertools.product(halves(a), halves(b)):
        error = builder.fadd(error, builder.fmul(left, right))
    return product, error


def _sum_to_odd(builder: Any, a: Any, b: Any) -> Any:
    """a + b if that is exact, or else whichever of its two neighbours has an odd last bit."""
    rounded, error = _two_sum(builder, a, b)
    ints = like(a, INT)
    bits = builder.bitcast(rounded, ints)
    overshot = builder.lshr(builder.xor(bits, builder.bitcast(error, ints)), ints(63))
    odd = builder.bitcast(builder.or_(builder.sub(bits, overshot), ints(1)), a.type)
    return builder.select(builder.fcmp_ordered("!=", error, a.type(0.0)), odd, rounded)
