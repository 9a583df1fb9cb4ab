"""Bets: shapes that an address usually has, though not provably.

`i / width` is the same in every lane unless the gang straddles a row, and `min(x, last)` is `x` away from the edge.
The whole copy of a block takes such a shape for granted, after a scalar test at its top. A gang that fails the test
runs the masked copy, where the value is varying.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from cudaemu.compiler import shapes
from cudaemu.compiler.effects import MEMORY_OPS, address_args
from cudaemu.compiler.folding import signed
from cudaemu.compiler.shapes import Shape
from cudaemu.compiler.ssa import Graph, Value, backward_slice

MAX_SPAN = 1024  # Of the lanes of a value that is divided by an unknown number.
ODDS = 4  # A constant divisor must be this many times the span.

ShapeOf = Callable[[Value], Shape | None]


class Bet(NamedTuple):
    """What is assumed of the operand `subject`, across the lanes:

    extend    it does not wrap around             positive  it is not negative
    flat      its ends give one result            ramp      its ends stay as far apart
    keep      it is the result
    """

    kind: str
    subject: int
    shape: Shape


def early_values(graph: Graph) -> set[Value]:
    """The pure values that could be computed at the top of their blocks."""
    early: set[Value] = set()
    for block in graph.blocks:
        for value in block.body:
            if not value.site and all(arg in early or arg.block is not block or arg.op == "phi" for arg in value.args):
                early.add(value)
    return early


def worth_betting_on(graph: Graph) -> set[Value]:
    """What addresses are made from, and the extensions that branches depend on."""
    addresses = (arg for value in graph.values() if value.op in MEMORY_OPS for arg in address_args(value))
    deciding = backward_slice((block.condition for block in graph.blocks if block.condition), through_effects=False)
    return backward_slice(addresses, through_effects=False) | {v for v in deciding if v.op in ("zext", "sext")}


def operation(value: Value) -> str:
    """The LLVM name of what `value` does, which for a macro is what it does to ordinary operands."""
    return str(value.detail.name) if value.op == "macro" else value.op


def is_decidable(condition: Value, shape_of: ShapeOf) -> bool:
    """Whether scalars can show that an i1 is the same in every lane, from within its block."""
    if shape := shape_of(condition):
        return shape.is_uniform or shape.is_constant(1)
    if condition.op in ("and", "or") or (condition.op == "xor" and condition.args[1].op == "const"):
        return all(
            is_decidable(arg, shape_of) and (arg.block is condition.block or shape_of(arg)) for arg in condition.args
        )
    return condition.op.startswith("icmp") and all(has_bounds(arg, shape_of(arg)) for arg in condition.args)


def has_bounds(value: Value, shape: Shape | None) -> bool:
    if shape is None or value.bits < 8 or (shape.strides and value.bits > 32):
        return False
    return _span(shape) < 1 << value.bits - 2 and all(stride.high - stride.low < MAX_SPAN for stride in shape.strides)


def _span(shape: Shape) -> int:
    return shape.offsets.high - shape.offsets.low


def place_bet(value: Value, shape_of: ShapeOf) -> Bet | None:
    op, operands = operation(value), [shape_of(arg) for arg in value.args]
    moving = [
        position
        for position, (arg, shape) in enumerate(zip(value.args, operands, strict=True))
        if shape and not shape.is_uniform and has_bounds(arg, shape)
    ]
    if op == "select":
        condition = value.args[0]
        if operands[0] or condition.block is not value.block or not is_decidable(condition, shape_of) or not moving:
            return None
        # Of two that move, the one that has had less done to it is the usual case: `x < 0 ? x + n : x`.
        subject = min(moving, key=lambda position: value.args[3 - position] in value.args[position].args)
        return Bet("keep", subject, operands[subject] or shapes.uniform(1))
    if len(moving) != 1 or not all(shape and shape.is_uniform for n, shape in enumerate(operands) if n != moving[0]):
        return None
    subject, shape = moving[0], operands[moving[0]]
    assert shape
    if op in ("zext", "sext"):
        return Bet("extend", 0, shapes.with_known(shape.offsets, shape.strides, *_known_below_sign(value, shape)))
    if op in ("smin", "smax", "umin", "umax"):
        return Bet("keep", subject, shape)
    return _bet_on_division(op, value, subject, shape) if len(operands) == 2 else None


def _known_below_sign(extension: Value, shape: Shape) -> tuple[int, int]:
    return min(shape.known, extension.args[0].bits - 1), shape.residue


def _bet_on_division(op: str, value: Value, subject: int, shape: Shape) -> Bet | None:
    """Shifts and masks are divisions too."""
    lanes, other = len(shape.offsets.values), value.args[1 - subject].constant
    if op in ("lshr", "ashr") and other == value.bits - 1:
        return Bet("positive", 0, shapes.uniform(lanes, value.bits, 0))
    if shape.strides or (subject and op not in ("and", "xor")):
        return None

    def is_likely(divisor: int | None) -> bool:
        return _span(shape) < MAX_SPAN if divisor is None else _span(shape) * ODDS <= divisor

    if op in ("lshr", "ashr") and is_likely(other and 1 << other):
        return Bet("flat", 0, shapes.uniform(lanes))
    if op in ("udiv", "sdiv", "urem", "srem") and is_likely(other and abs(signed(other, value.bits))):
        return Bet("flat", 0, shapes.uniform(lanes)) if "div" in op else Bet("ramp", 0, Shape(shape.offsets))
    if (op == "and" and is_likely(other and ~other & other + 1)) or (op == "xor" and other is None):
        return Bet("ramp", subject, Shape(shape.offsets))
    return None
