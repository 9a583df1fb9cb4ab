"""Shapes: how a value differs between the lanes of a gang.

A shaped value is `base + offsets[lane] + sum(coefficient * stride[lane])`, wrapping as its type does. The offsets and
strides are constant patterns; the base, which is lane 0's value, and the coefficients are scalars known at run time.
So a shaped value costs no vector work, and memory that it addresses is read in contiguous runs. Any other value is
varying, which is written None.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

from cudaemu.compiler.folding import EVALUATE, signed

MAX_STRIDES = 3
_serials = count()


class Pattern:
    """A signed number for each lane, zero in lane 0. Equal patterns are one object; make them with `pattern`."""

    __slots__ = ("divisor", "high", "low", "serial", "values")

    def __init__(self, values: tuple[int, ...]) -> None:
        self.values = values
        self.low, self.high = min(values), max(values)
        self.divisor = math.gcd(*values)  # 0 if every lane is zero.
        self.serial = next(_serials)

    def __repr__(self) -> str:
        return f"[{' '.join(map(str, self.values))}]"


_interned = cache(Pattern)


def pattern(values: Iterable[int], bits: int = 64) -> Pattern:
    """What each of `values` adds to the first, in `bits` bits."""
    numbers = list(values)
    return _interned(tuple([signed(number - numbers[0], bits) for number in numbers]))


@cache
def reduced(offsets: Pattern) -> Pattern:
    return pattern(value // offsets.divisor for value in offsets.values)


class Shape(NamedTuple):
    offsets: Pattern
    strides: tuple[Pattern, ...] = ()
    known: int = 0  # How many of the base's low bits are known,
    residue: int = 0  # and what they are.

    @property
    def is_uniform(self) -> bool:
        return not (self.offsets.divisor or self.strides)

    def is_constant(self, bits: int) -> bool:
        return self.known == bits and not self.strides

    def fits_below(self, bit: int) -> bool:
        """Whether the lanes differ only below `bit`, in a way that is known."""
        low = self.residue & ((1 << bit) - 1)
        return (
            not self.strides
            and bit <= self.known
            and low + self.offsets.low >= 0
            and low + self.offsets.high < 1 << bit
        )

    def low_bits(self, bit: int) -> list[int]:
        return [(self.residue + offset) & ((1 << bit) - 1) for offset in self.offsets.values]


def with_known(offsets: Pattern, strides: tuple[Pattern, ...], known: int, residue: int) -> Shape:
    return Shape(offsets, strides, known, residue & ((1 << known) - 1))


@cache
def uniform(lanes: int, known: int = 0, residue: int = 0) -> Shape:
    return with_known(pattern([0] * lanes), (), known, residue)


def of_constants(values: Sequence[int], bits: int) -> Shape:
    return with_known(pattern(values, bits), (), bits, values[0])


def trailing_zeros(number: int, limit: int) -> int:
    return min((number & -number).bit_length() - 1, limit) if number else limit


def _union(*strides: Pattern) -> tuple[Pattern, ...]:
    return tuple(sorted(set(strides), key=lambda stride: stride.serial))


def join(a: Shape | None, b: Shape | None) -> Shape | None:
    """The shape of a value that is, in all lanes alike, one or the other."""
    if a == b:
        return a
    if a is None or b is None or a.offsets is not b.offsets:
        return None
    strides = _union(*a.strides, *b.strides)
    known = trailing_zeros(a.residue ^ b.residue, min(a.known, b.known))
    return with_known(a.offsets, strides, known, a.residue) if len(strides) <= MAX_STRIDES else None


# Each rule takes the operation, the widths of its result and of its first operand, and the operands' shapes.
# The result's base is always the operation applied to the operands' bases.
Rule = Callable[..., Shape | None]


def _add(op: str, bits: int, _: int, a: Shape, b: Shape) -> Shape | None:
    sign, strides = 1 if op == "add" else -1, _union(*a.strides, *b.strides)
    offsets = pattern((x + sign * y for x, y in zip(a.offsets.values, b.offsets.values, strict=True)), bits)
    shape = with_known(offsets, strides, min(a.known, b.known), a.residue + sign * b.residue)
    return shape if len(strides) <= MAX_STRIDES else None


def _multiply(op: str, bits: int, _: int, a: Shape, b: Shape) -> Shape | None:
    if op == "shl":
        if not b.is_uniform:
            return None
        b = (
            uniform(len(b.offsets.values), bits, 1 << min(b.residue, bits))
            if b.known == bits
            else b._replace(known=0, residue=0)
        )
    elif not b.is_uniform:
        a, b = b, a
    if not b.is_uniform:
        return None
    zeros_a, zeros_b = trailing_zeros(a.residue, a.known), trailing_zeros(b.residue, b.known)
    known = min(a.known + zeros_b, b.known + zeros_a, bits)
    if b.known == bits:
        offsets = pattern((offset * b.residue for offset in a.offsets.values), bits)
        return with_known(offsets, a.strides, known, a.residue * b.residue)
    strides = _union(*a.strides, reduced(a.offsets)) if a.offsets.divisor else a.strides
    return with_known(b.offsets, strides, known, a.residue * b.residue) if len(strides) <= MAX_STRIDES else None


def _bitwise(op: str, bits: int, _: int, a: Shape, b: Shape) -> Shape | None:
    evaluate, split = EVALUATE[op], min(a.known, b.known)
    if op == "xor" and b.is_uniform and b.residue == (1 << bits) - 1 and bits > 1 and not a.strides:
        return _add("sub", bits, bits, b, a)
    for kept, mask in ((a, b), (b, a)):
        if op == "and" and mask.is_constant(bits) and not kept.strides and max(mask.low_bits(bits)) < 1 << split:
            lanes = zip(kept.low_bits(split), mask.low_bits(bits), strict=True)
            return of_constants([x & y for x, y in lanes], bits)
    if not (a.fits_below(split) and b.fits_below(split)):
        return None
    offsets = pattern((evaluate(bits, x, y) for x, y in zip(a.low_bits(split), b.low_bits(split), strict=True)), bits)
    if op == "and":
        split = max(split, trailing_zeros(a.residue, a.known), trailing_zeros(b.residue, b.known))
    return with_known(offsets, (), split, evaluate(bits, a.residue, b.residue))


def _shift_right(op: str, bits: int, _: int, a: Shape, b: Shape) -> Shape | None:
    split = min(a.known, bits - 1)
    if not (b.is_uniform and b.known == bits and a.fits_below(split)):
        return None
    shift = min(b.residue, bits)
    offsets = pattern((low >> shift for low in a.low_bits(split)), bits)
    return with_known(offsets, (), max(split - shift, 0), a.residue >> shift)


def _extend(op: str, _: int, source_bits: int, a: Shape) -> Shape | None:
    split = min(a.known, source_bits - 1)
    return with_known(a.offsets, (), split, a.residue) if a.fits_below(split) else None


def _truncate(op: str, bits: int, _: int, a: Shape) -> Shape | None:
    return with_known(pattern(a.offsets.values, bits), a.strides, min(a.known, bits), a.residue) if bits > 1 else None


def _compare(op: str, _: int, bits: int, a: Shape, b: Shape) -> Shape | None:
    """If the high bits differ they decide, for every lane. If not, the low bits must decide every lane alike."""
    split = min(a.known, b.known, bits - 1)
    if not (a.fits_below(split) and b.fits_below(split)):
        return None
    outcomes = {EVALUATE[op](bits, x, y) for x, y in zip(a.low_bits(split), b.low_bits(split), strict=True)}
    return uniform(len(a.offsets.values)) if len(outcomes) == 1 else None


def _select(op: str, bits: int, _: int, condition: Shape, a: Shape, b: Shape) -> Shape | None:
    return join(a, b) if condition.is_uniform else None


_RULES: dict[str, Rule] = {
    **dict.fromkeys(("add", "sub"), _add),
    **dict.fromkeys(("mul", "shl"), _multiply),
    **dict.fromkeys(("and", "or", "xor"), _bitwise),
    **dict.fromkeys(("lshr", "ashr"), _shift_right),
    **dict.fromkeys(("zext", "sext"), _extend),
    **{op: _compare for op in EVALUATE if op.startswith("icmp")},
    "trunc": _truncate,
    "select": _select,
}


@cache
def transfer(op: str, bits: int, widths: tuple[int, ...], shapes: tuple[Shape, ...]) -> Shape | None:
    """The shape of a pure operation's result, given that all its operands have one."""
    if op in EVALUATE and all(shape.is_constant(width) for shape, width in zip(shapes, widths, strict=True)):
        lanes = zip(*(shape.low_bits(width) for shape, width in zip(shapes, widths, strict=True)), strict=True)
        return of_constants([EVALUATE[op](widths[0], *operands) for operands in lanes], bits)
    shape = _RULES[op](op, bits, widths[0], *shapes) if op in _RULES else None
    if shape is None and all(shape.is_uniform for shape in shapes):
        return uniform(len(shapes[0].offsets.values))
    return shape
