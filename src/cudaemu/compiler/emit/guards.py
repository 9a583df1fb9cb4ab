"""Scalar tests that speak for every lane: that a bet holds, or that a condition is the same in all."""

from __future__ import annotations

from typing import NamedTuple

from cudaemu.compiler.bets import Bet, operation
from cudaemu.compiler.emit.addressing import Affine, lane_range
from cudaemu.compiler.emit.gang import Gang
from cudaemu.compiler.emit.lanes import Lanes, compute
from cudaemu.compiler.llvm import Operand, literal
from cudaemu.compiler.ssa import BITS, Value

_OPPOSITE = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}
_KEPT_IF = {"smin": "sle", "smax": "sge", "umin": "ule", "umax": "uge"}


class Bounds(NamedTuple):
    """The least and the greatest lane, provided that `unwrapped` holds."""

    low: Operand
    high: Operand
    unwrapped: Operand


class Verdict(NamedTuple):
    """Either is true only if it is so in every lane. Both may be false even when the lanes agree."""

    all_true: Operand
    all_false: Operand


def bounds(gang: Gang, value: Lanes, signed: bool) -> Bounds:
    ir, shape, base = gang.ir, value.shape, value.base
    assert shape
    bits, unwrapped = BITS[base.element], literal("i1", 1)
    if not shape.strides:
        low, high = (ir.binary("add", base, offset) for offset in lane_range(shape.offsets, gang.variant.used_lanes))
        if not (shape.is_uniform or shape.fits_below(min(shape.known, bits - 1))):
            unwrapped = ir.binary("icmp sle" if signed else "icmp ule", low, high)
        return Bounds(low, high, unwrapped)
    wide = ir.resize(base, "i64", signed)
    strides = {stride: ir.resize(step, "i64", signed=True) for stride, step in value.coefficients().items()}
    affine = Affine(literal("i64", 0), wide, shape.offsets, strides)
    start, length = affine.extent(gang, 0, 0)
    low = ir.binary("add", base, ir.resize(start, base.element))
    return Bounds(low, ir.binary("add", low, ir.resize(length, base.element)), affine.fits(gang, bits, signed))


def _compare(gang: Gang, predicate: str, left: Lanes, right: Lanes) -> Verdict:
    ir, sign = gang.ir, "u" if predicate[0] == "u" else "s"
    a, b = bounds(gang, left, sign == "s"), bounds(gang, right, sign == "s")

    def always(relation: str) -> Operand:
        ends = (a.high, b.low) if relation[0] == "l" else (a.low, b.high)
        return ir.all_of(ir.binary(f"icmp {sign}{relation}", *ends), a.unwrapped, b.unwrapped)

    if predicate in ("eq", "ne"):
        apart, never = ir.binary("or", always("lt"), always("gt")), literal("i1", 0)
        return Verdict(never, apart) if predicate == "eq" else Verdict(apart, never)
    return Verdict(always(predicate[1:]), always(_OPPOSITE[predicate[1:]]))


def verdict(gang: Gang, condition: Value) -> Verdict:
    """For a condition that `is_decidable`."""
    ir, shape = gang.ir, gang.shapes[condition]
    if shape and shape.is_uniform:
        scalar = gang.get(condition).base
        return Verdict(scalar, ir.binary("xor", scalar, 1))
    if shape:
        outcomes = set(shape.low_bits(1)[: gang.variant.used_lanes])
        return Verdict(literal("i1", outcomes == {1}), literal("i1", outcomes == {0}))
    if condition.op.startswith("icmp"):
        return _compare(gang, condition.op.removeprefix("icmp "), *map(gang.get, condition.args))
    a, b = (verdict(gang, arg) for arg in condition.args)
    if condition.op == "xor":
        return Verdict(a.all_false, a.all_true)
    other = "or" if condition.op == "and" else "and"
    return Verdict(ir.binary(condition.op, a.all_true, b.all_true), ir.binary(other, a.all_false, b.all_false))


def settle_bet(gang: Gang, value: Value, bet: Bet) -> Operand:
    """Give `value` the shape that is bet on. Returns the condition for that being right."""
    ir, op, subject = gang.ir, operation(value), gang.get(value.args[bet.subject])
    if bet.kind == "keep":
        gang.put(value, subject)
        if op == "select":
            return verdict(gang, value.args[0])[bet.subject - 1]
        return _compare(gang, _KEPT_IF[op], subject, gang.get(value.args[1 - bet.subject])).all_true

    signed = op[0] == "s" or op == "ashr" or bet.kind == "positive"
    low, high, unwrapped = bounds(gang, subject, signed)
    if bet.kind == "positive":
        gang.put(value, Lanes(bet.shape, (literal(value.type, 0),)))
        return ir.all_of(unwrapped, ir.binary("icmp sge", low, 0))
    if bet.kind == "extend":
        steps = (ir.resize(step, value.type, signed=True) for step in subject.parts[1:])
        gang.put(value, Lanes(bet.shape, (ir.resize(subject.base, value.type, signed), *steps)))
        return unwrapped

    other = gang.get(value.args[1 - bet.subject])

    def result(of: Operand) -> Operand:
        return compute(
            ir, value, [Lanes(other.shape and other.shape._replace(known=0, residue=0), (of,)), other], other.shape
        ).base

    gang.put(value, Lanes(bet.shape, (result(subject.base),)))
    if op in ("and", "xor"):  # The lanes differ only in these bits, which must come through unchanged.
        differing = ir.binary(
            "lshr",
            literal(value.type, -1),
            ir.intrinsic("ctlz", ir.binary("or", ir.binary("xor", low, high), 1), literal("i1", 1)),
        )
        changed = ir.binary("xor", other.base, -1) if op == "and" else other.base
        return ir.all_of(unwrapped, ir.binary("icmp eq", ir.binary("and", differing, changed), 0))
    distance = ir.binary("sub", high, low) if bet.kind == "ramp" else literal(value.type, 0)
    return ir.all_of(unwrapped, ir.binary("icmp eq", ir.binary("sub", result(high), result(low)), distance))
