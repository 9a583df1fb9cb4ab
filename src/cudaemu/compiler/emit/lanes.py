"""A value across a gang, as LLVM holds it, and the pure operations on it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cache
from typing import NamedTuple

from cudaemu.compiler.llvm import Builder, Operand, literal, literals
from cudaemu.compiler.plan import probe_lanes
from cudaemu.compiler.shapes import Pattern, Shape, reduced, uniform
from cudaemu.compiler.ssa import BITS, Value

_CASTS = frozenset({"zext", "sext", "trunc", "bitcast", "fpext", "fptrunc", "sitofp", "uitofp", "fptosi", "fptoui"})
_LINEAR = frozenset({"add", "sub", "mul", "shl", "trunc", "select"})


class Lanes(NamedTuple):
    """A vector if `shape` is None; else the base, then a coefficient for each stride."""

    shape: Shape | None
    parts: tuple[Operand, ...]

    @property
    def base(self) -> Operand:
        return self.parts[0]

    @property
    def is_uniform(self) -> bool:
        return self.shape is not None and self.shape.is_uniform

    @property
    def form(self) -> Hashable:
        """All that `to_vector` needs to know, besides the parts."""
        shape = self.shape
        return shape and (shape if shape.offsets.divisor and shape.is_constant(BITS[self.base.element]) else shape[:2])

    def coefficients(self) -> dict[Pattern, Operand]:
        return dict(zip(self.shape.strides, self.parts[1:], strict=True)) if self.shape else {}


def varying(vector: Operand) -> Lanes:
    return Lanes(None, (vector,))


@cache
def pattern_vector(element: str, pattern: Pattern, start: int = 0) -> Operand:
    return literals(element, [start + value for value in pattern.values])


def to_vector(ir: Builder, value: Lanes) -> Operand:
    shape, base = value.shape, value.base
    if shape is None:
        return base
    lanes = len(shape.offsets.values)
    if shape.offsets.divisor and shape.is_constant(BITS[base.element]):
        return pattern_vector(base.element, shape.offsets, shape.residue)
    vector = ir.splat(base, lanes)
    if shape.offsets.divisor:
        vector = ir.binary("add", vector, pattern_vector(base.element, shape.offsets))
    for stride, coefficient in value.coefficients().items():
        term = ir.binary("mul", ir.splat(coefficient, lanes), pattern_vector(base.element, stride))
        vector = ir.binary("add", vector, term)
    return vector


def reshape(ir: Builder, value: Lanes, shape: Shape | None) -> Lanes:
    """`value` held as `shape`, which it must truly have."""
    if shape == value.shape:
        return value
    if shape is None:
        return varying(to_vector(ir, value))
    if value.shape and value.shape.offsets is shape.offsets:
        given, zero = value.coefficients(), literal(value.base.element, 0)
        return Lanes(shape, (value.base, *(given.get(stride, zero) for stride in shape.strides)))
    vector = to_vector(ir, value)
    base, probes = ir.extract(vector, 0), probe_lanes(shape)
    assert probes is not None
    steps = (ir.binary("sub", ir.binary("sub", ir.extract(vector, n), base), shape.offsets.values[n]) for n in probes)
    return Lanes(shape, (base, *steps))


def apply(ir: Builder, value: Value, args: Sequence[Operand]) -> Operand:
    """A pure operation, on scalars or on vectors."""
    op = value.op
    if op in _CASTS:
        return ir.cast(op, args[0], value.type)
    if op == "select":
        return ir.select(*args)
    if op == "fneg":
        return ir.pure(f"fneg {args[0]}", value.type, args[0].lanes)
    if op == "join":
        low, high = (ir.cast("zext", arg, "i64") for arg in args)
        return ir.binary("or", low, ir.binary("shl", high, 32))
    if op == "intrinsic":
        name, flag = value.detail
        return ir.intrinsic(name, *args, *([] if flag is None else [literal("i1", flag)]))
    if op == "native":
        result: Operand = value.detail(ir, *args)
        return result
    return ir.binary(op, *args)


def evaluate(ir: Builder, expression: Value, leaves: dict[Value, Operand], lanes: int = 0) -> Operand:
    """A pure expression that has no place in the graph, given its leaves."""
    if expression.op == "const":
        return literal(expression.type, expression.detail, lanes)
    if expression not in leaves:
        leaves[expression] = apply(ir, expression, [evaluate(ir, arg, leaves, lanes) for arg in expression.args])
    return leaves[expression]


def compute(ir: Builder, value: Value, args: Sequence[Lanes], shape: Shape | None) -> Lanes:
    """A pure operation whose result has `shape`."""
    if value.op == "macro":
        return reshape(ir, _expand(ir, value, args), shape)
    if shape is None or any(arg.shape is None for arg in args) or (shape.strides and value.op not in _LINEAR):
        operands = [to_vector(ir, arg) for arg in args]
        if value.op == "select" and args[0].is_uniform:
            operands[0] = args[0].base
        return reshape(ir, varying(apply(ir, value, operands)), shape)
    base = apply(ir, value, [arg.base for arg in args])
    return Lanes(shape, (base, *(_coefficient(ir, value, args, stride) for stride in shape.strides)))


def _expand(ir: Builder, macro: Value, args: Sequence[Lanes]) -> Lanes:
    """What depends only on uniform operands stays scalar."""
    leaves = [Value("operand", arg.type) for arg in macro.args]
    known = dict(zip(leaves, args, strict=True))
    same = uniform(args[0].base.lanes or len(args[0].shape.offsets.values if args[0].shape else ()))

    def visit(value: Value) -> Lanes:
        if value.op == "const":
            return Lanes(same, (literal(value.type, value.detail),))
        if value not in known:
            operands = [visit(arg) for arg in value.args]
            known[value] = compute(ir, value, operands, same if all(arg.is_uniform for arg in operands) else None)
        return known[value]

    return visit(macro.detail.expand(macro.detail.name, *leaves))


def _coefficient(ir: Builder, value: Value, args: Sequence[Lanes], stride: Pattern) -> Operand:
    """A linear operation does to each coefficient what it does to the base."""
    terms = [arg.coefficients().get(stride, literal(arg.base.element, 0)) for arg in args]
    if value.op == "select":
        return ir.select(args[0].base, *terms[1:])
    if value.op not in ("mul", "shl"):
        return apply(ir, value, terms)
    scaled = 0 if args[1].is_uniform else 1
    shape, factor, term = args[scaled].shape, args[1 - scaled], terms[scaled]
    assert shape and factor.shape
    if shape.offsets.divisor and not factor.shape.is_constant(value.bits) and reduced(shape.offsets) is stride:
        term = ir.binary("add", term, shape.offsets.divisor)
    return apply(ir, value, [term, factor.base])
