"""The narrow floating-point formats, to and from f32. Their values are held as integers.

Every conversion here keeps a NaN a NaN, but not always the canonical one.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from cudaemu.compiler import ops
from cudaemu.compiler.instructions.deferred import Numeric
from cudaemu.compiler.instructions.float_rules import as_number, fabs, is_nan, sign_bit, without_sign
from cudaemu.compiler.instructions.rounding import narrow, round_off
from cudaemu.compiler.llvm import Target
from cudaemu.compiler.ssa import Value


class Format(NamedTuple):
    fraction_bits: int
    bias: int
    largest: float


FORMATS = {
    "tf32": Format(10, 127, (2 - 2.0**-10) * 2.0**127),
    "bf16": Format(7, 127, (2 - 2.0**-7) * 2.0**127),
    "f16": Format(10, 15, 65504),
    "e5m2": Format(2, 15, 57344),
    "e4m3": Format(3, 7, 448),
}


def to_float(bits: Value, format: str) -> Value:
    """The exact f32 of an f16 or bf16 (an i16), an e4m3 or e5m2 (an i8), or a tf32 (an i32)."""
    if format == "f16":
        return ops.cast("fpext", ops.bitcast(bits, "half"), "float")
    if format == "bf16":
        return ops.bitcast(ops.shl(ops.resize(bits, "i32"), 16), "float")
    if format == "tf32":
        return ops.bitcast(ops.and_(bits, -1 << 13), "float")
    if format == "e5m2":
        return to_float(ops.shl(ops.resize(bits, "i16"), 8), "f16")
    # With its fields moved into place, an e4m3 is an f16 that is 256 times too small. It has no infinity.
    scaled = to_float(ops.and_(ops.shl(ops.resize(bits, "i16", signed=True), 7), 0xBFFF), "f16")
    return ops.select(ops.icmp("eq", without_sign(bits), 0x7F), math.nan, ops.fmul(scaled, 256))


def limit_to_finite(x: Value, format: str) -> Value:
    """.satfinite"""
    largest = FORMATS[format].largest
    return ops.select(ops.fcmp("ogt", x, largest), largest, ops.select(ops.fcmp("olt", x, -largest), -largest, x))


def from_float(x: Value, format: str, mode: str = "rn") -> Value:
    """The inverse of `to_float`, rounded. The 8-bit formats always saturate, and round to nearest."""
    if format == "f16":
        return ops.as_integer(narrow(x, "half", mode))
    if format in ("e4m3", "e5m2"):
        return _to_eight_bits(limit_to_finite(x, format), FORMATS[format])
    dropped = 23 - FORMATS[format].fraction_bits
    bits = ops.select(is_nan(x), 0x7FFFFFFF, round_off(ops.as_integer(x), dropped, mode))
    return ops.and_(bits, -1 << dropped) if format == "tf32" else ops.resize(ops.lshr(bits, dropped), "i16")


def _to_eight_bits(x: Value, format: Format) -> Value:
    size, dropped = fabs(x), 23 - format.fraction_bits
    normal = ops.lshr(ops.sub(round_off(ops.as_integer(size), dropped, "rn"), (127 - format.bias) << 23), dropped)
    # Adding a number whose last place is the least subnormal leaves the rounded subnormal in the low bits.
    subnormal = ops.as_integer(ops.fadd(size, 2.0 ** (1 - format.bias + dropped)))
    bits = ops.select(ops.fcmp("olt", size, 2.0 ** (1 - format.bias)), subnormal, normal)
    return ops.resize(ops.select(is_nan(x), 0x7F, ops.or_(bits, ops.lshr(sign_bit(ops.as_integer(x)), 24))), "i8")


def flush_half(bits: Value, format: str) -> Value:
    """A subnormal f16 or bf16 becomes a zero of the same sign."""
    exponent = ops.and_(bits, 0x8000 - (1 << FORMATS[format].fraction_bits))
    return ops.select(ops.icmp("eq", exponent, 0), sign_bit(bits), bits)


@Numeric
def _element(_: Target, bits: Value, type: str, index: int, ftz: bool) -> Value:
    half, format = ops.unpack(bits, "i16")[index], type.removesuffix("x2")
    return to_float(flush_half(half, format) if ftz else half, format)


def halves_to_floats(bits: Value, type: str, ftz: bool = False) -> list[Value]:
    """The f32 values in an f16, f16x2, bf16 or bf16x2, lowest first, for arithmetic."""
    bits = as_number(bits, type)
    return [_element(bits, result="float", type=type, index=index, ftz=ftz) for index in range(bits.bits // 16)]


def relu(x: Value) -> Value:
    """A negative number becomes +0, and a NaN stays."""
    return ops.select(ops.fcmp("ole", x, 0), 0, x)
