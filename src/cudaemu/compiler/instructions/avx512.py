"""The AVX-512 instructions that LLVM does not find by itself, as pure operations."""

from __future__ import annotations

from dataclasses import dataclass

from cudaemu.compiler import ops
from cudaemu.compiler.llvm import Builder, Operand, Target, literal
from cudaemu.compiler.ssa import BITS, Value

_ROUNDING = {"rm": 9, "rp": 10, "rz": 11}
_CURRENT_ROUNDING = 4


def available(target: Target) -> bool:
    return target.vector_bits == 512


@dataclass(frozen=True)
class _Intrinsic:
    """Its arguments are the vectors, `selector` if any, a fill and a mask if it has them, then `rounding` if any."""

    name: str
    selector: int | None = None
    rounding: int | None = _CURRENT_ROUNDING
    masked: bool = True

    def __call__(self, builder: Builder, *operands: Operand) -> Operand:
        element = operands[0].element
        lanes = 512 // BITS[element]
        name = f"llvm.x86.avx512.{self.name}.{'ps' if element == 'float' else 'pd'}.512"
        rest = [] if self.selector is None else [literal("i32", self.selector)]
        rest += [literal(element, 0, lanes), literal(f"i{lanes}", -1)] if self.masked else []
        rest += [] if self.rounding is None else [literal("i32", self.rounding)]
        return builder.in_chunks(lanes, lambda *chunks: builder.call(name, element, lanes, *chunks, *rest), *operands)

    def of(self, *args: Value) -> Value:
        return ops.native(self, args[0].type, *args)


def rounded(operation: str, mode: str, *args: Value) -> Value:
    """add, sub, mul, div, sqrt or fma, with its rounding mode in the instruction."""
    return _Intrinsic("vfmadd" if operation == "fma" else operation, None, _ROUNDING[mode], masked=False).of(*args)


minimum = _Intrinsic("mask.range", 4).of  # These two order -0 below +0, and pass over a quiet NaN.
maximum = _Intrinsic("mask.range", 5).of
fraction = _Intrinsic("mask.reduce", 8).of  # The distance from the nearest integer; 0 for an infinity.
scale = _Intrinsic("mask.scalef").of  # a * 2^floor(b)
exponent = _Intrinsic("mask.getexp").of  # floor(log2(|a|))
significand = _Intrinsic("mask.getmant", 0b1111).of  # Scaled into [0.75, 1.5); NaN for a negative number.
reciprocal_root_estimate = _Intrinsic("rsqrt14", rounding=None).of  # 14 bits, and exact for powers of 4.
