"""The f32 and f64 instructions that promise an error bound, not a value. Each is at least as accurate as the bound.

The polynomials are minimax fits, lowest power first. They are exact where the function is: at 0 and powers of two.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from cudaemu.compiler import ops
from cudaemu.compiler.folding import constant
from cudaemu.compiler.instructions import avx512
from cudaemu.compiler.instructions.deferred import Numeric
from cudaemu.compiler.instructions.float_rules import (
    at_least,
    at_most,
    fabs,
    fma,
    is_nan,
    read_float,
    read_floats,
    sign_bit,
    sqrt,
    write_float,
)
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.ssa import Value

if TYPE_CHECKING:
    from cudaemu.compiler.llvm import Target

# 2^x on [-1/2, 1/2]
_EXP2 = (1, 0.6931472, 0.24022648, 0.055503596, 0.009618499, 0.001339097, 0.0001532931)
# log2(1 + x) / x on [-1/4, 1/2]
_LOG2 = (1.442695, -0.72134835, 0.4809028, -0.3605831, 0.28818303, -0.2426104, 0.21627422, -0.17474578, 0.07870133)
# sin(2 pi x) / x on [-1/4, 1/4], in powers of x^2. It reaches 1 at the end, and never passes it.
_SINE = (6.2831855, -41.341766, 81.60829, -76.71898, 40.803658)
# tanh(x) / x on [-7, 7], as a quotient in powers of x^2
_TANH = (1, 0.123300746, 0.0022996457, 4.022936e-06), (1, 0.45662883, 0.021183815, 0.00014465286)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    result = ops.number("float", coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = fma(result, x, coefficient)
    return result


def _power_of_two(exponent: Value) -> Value:
    return ops.bitcast(ops.shl(ops.add(exponent, 127), 23), "float")


@Numeric
def exp2(target: Target, x: Value, ftz: bool) -> Value:
    if avx512.available(target):
        fraction = avx512.fraction(x)
        result = avx512.scale(_polynomial(fraction, _EXP2), ops.fsub(x, fraction))
        return ops.select(ops.fcmp("olt", x, -126), 0, result) if ftz else result
    bounded = at_most(x, 128) if ftz else at_least(at_most(x, 160), -160)
    shifted = ops.fadd(bounded, 1.5 * 2.0**23)  # Its low bits are the nearest integer.
    result = _polynomial(ops.fsub(bounded, ops.fsub(shifted, 1.5 * 2.0**23)), _EXP2)
    if ftz:
        result = ops.bitcast(ops.add(ops.as_integer(result), ops.shl(ops.as_integer(shifted), 23)), "float")
        return ops.select(ops.fcmp("oge", x, -126), result, ops.select(ops.fcmp("olt", x, 0), 0, x))
    whole = ops.sub(ops.as_integer(shifted), 0x4B400000)
    half = ops.ashr(whole, 1)
    result = ops.fmul(ops.fmul(result, _power_of_two(half)), _power_of_two(ops.sub(whole, half)))
    return ops.select(is_nan(x), x, result)


@Numeric
def _log2(target: Target, x: Value, ftz: bool) -> Value:
    def combine(significand: Value, exponent: Value) -> Value:
        excess = ops.fsub(significand, 1)
        return fma(_polynomial(excess, _LOG2), excess, exponent)

    if avx512.available(target):
        significand, exponent = avx512.significand(x), avx512.exponent(x)
        return combine(significand, ops.select(ops.fcmp("olt", significand, 1), ops.fadd(exponent, 1), exponent))
    tiny = ops.number("i1", 0) if ftz else ops.fcmp("olt", x, 2.0**-126)
    bits = ops.as_integer(ops.select(tiny, ops.fmul(x, 2.0**24), x))
    scaling = ops.ashr(ops.sub(bits, 0x3F400000), 23)  # 0.75 and up.
    exponent = ops.cast("sitofp", ops.select(tiny, ops.sub(scaling, 24), scaling), "float")
    result = combine(ops.bitcast(ops.sub(bits, ops.shl(scaling, 23)), "float"), exponent)
    result = ops.select(ops.fcmp("oeq", x, math.inf), x, ops.select(ops.fcmp("oeq", x, 0), -math.inf, result))
    return ops.select(ops.fcmp("ult", x, 0), math.nan, result)


@Numeric
def _sine(_: Target, x: Value, cosine: bool, ftz: bool) -> Value:
    """As in the hardware, the angle becomes a fixed-point fraction of a turn, so the error is absolute.

    That flushes subnormals whatever `ftz` says.
    """
    turns = ops.fmul(fabs(x), 1 / math.tau)
    turns = ops.fsub(turns, ops.intrinsic("roundeven", turns))
    folded = ops.fsub(0.25, fabs(turns))
    folded = folded if cosine else ops.fsub(0.25, fabs(folded))
    result = ops.fmul(_polynomial(ops.fmul(folded, folded), _SINE), folded)
    if cosine:
        return result
    sign = sign_bit(ops.xor(ops.as_integer(x), ops.as_integer(turns)))
    return ops.bitcast(ops.xor(ops.as_integer(result), sign), "float")


@Numeric
def tanh(_: Target, x: Value) -> Value:
    size = ops.select(ops.fcmp("ogt", fabs(x), 8), 8, fabs(x))  # The quotient passes 1 just after 7.
    square = ops.fmul(size, size)
    result = ops.fdiv(ops.fmul(_polynomial(square, _TANH[0]), size), _polynomial(square, _TANH[1]))
    result = ops.intrinsic("copysign", ops.select(ops.fcmp("ogt", result, 1), 1, result), x)
    return ops.select(ops.fcmp("olt", size, 2.0**-12), x, result)


@Numeric
def _reciprocal_root(target: Target, x: Value, ftz: bool) -> Value:
    if not avx512.available(target):
        return ops.fdiv(1, sqrt(x))
    estimate = avx512.reciprocal_root_estimate(x)
    for _ in range(1 if x.type == "float" else 2):
        # For 0 and infinity the estimate is exact and the error NaN. The bound makes the step harmless there.
        error = at_most(fma(ops.fmul(x, estimate), ops.fneg(estimate), 1), 1)
        if x.type == "float":  # Halving the exponent field as an integer spares the multiplier, which is the busiest.
            half = ops.bitcast(ops.intrinsic("usub.sat", ops.as_integer(estimate), 1 << 23), "float")
            estimate = fma(half, error, estimate)
        else:
            estimate = fma(estimate, ops.fmul(error, fma(error, 0.375, 0.5)), estimate)
    return estimate


@instruction("ex2 approx [ftz] f32")
def exponential(op: Operation) -> None:
    write_float(op, exp2(op.read(1), ftz=op.has("ftz")), may_be_subnormal=False)


@instruction("lg2 approx [ftz] f32")
def logarithm(op: Operation) -> None:
    write_float(op, _log2(read_float(op, 1), ftz=op.has("ftz")), may_be_subnormal=False)


@instruction("sin|cos approx [ftz] f32")
def sine_or_cosine(op: Operation) -> None:
    write_float(op, _sine(op.read(1), cosine=op.opcode == "cos", ftz=True), may_be_subnormal=False)


@instruction("tanh approx f32")
def hyperbolic_tangent(op: Operation) -> None:
    write_float(op, tanh(read_float(op, 1)))


@instruction("rsqrt approx [ftz] f32", "rsqrt approx f64")
def reciprocal_root(op: Operation) -> None:
    write_float(op, _reciprocal_root(read_float(op, 1), ftz=op.has("ftz")), may_be_subnormal=False)


@Numeric
def _approximate_divisor(_: Target, b: Value, ftz: bool) -> Value:
    """div.approx multiplies by a reciprocal, which underflows to zero for a divisor above 2^126."""
    return ops.select(ops.fcmp("ogt", fabs(b), 2.0**126), ops.fmul(b, math.inf), b)


@instruction("div approx|full [ftz] f32")
def divide(op: Operation) -> None:
    a, b = read_floats(op, 2)
    write_float(op, ops.fdiv(a, _approximate_divisor(b, ftz=op.has("ftz")) if op.has("approx") else b))


def _from_high_word(function: Callable[[Value], Value], x: Value) -> Value:
    """The hardware's f64 estimates read and write only the high word, and flush subnormals."""

    def shorten(bits: Value) -> Value:
        subnormal = ops.icmp("eq", ops.and_(bits, 0x7FF << 52), 0)
        return ops.bitcast(ops.select(subnormal, sign_bit(bits), ops.and_(bits, -1 << 32)), "double")

    result = function(shorten(ops.as_integer(x)))
    nan = constant("double", 0x7FFFFFFF << 32)
    return ops.select(is_nan(result), nan, shorten(ops.as_integer(result)))


@instruction("rcp approx ftz f64")
def reciprocal_estimate(op: Operation) -> None:
    op.write(_from_high_word(lambda x: ops.fdiv(1, x), op.read(1)))


@instruction("rsqrt approx ftz f64")
def reciprocal_root_estimate(op: Operation) -> None:
    op.write(_from_high_word(lambda x: ops.fdiv(1, sqrt(x)), op.read(1)))
