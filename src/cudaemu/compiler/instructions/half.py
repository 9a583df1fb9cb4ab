"""Arithmetic on f16 and bf16, single or in pairs (PTX ISA, "Half Precision Floating-Point Instructions").

It is done in f32, which has so many more bits that rounding a sum or a product twice does no harm.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from cudaemu.compiler import ops
from cudaemu.compiler.instructions.approximate import exp2, tanh
from cudaemu.compiler.instructions.deferred import Numeric
from cudaemu.compiler.instructions.float_rules import (
    as_number,
    canonical,
    fabs,
    is_nan,
    may_fuse,
    saturate,
    without_sign,
)
from cudaemu.compiler.instructions.floating import minimum_or_maximum_of
from cudaemu.compiler.instructions.formats import flush_half, from_float, halves_to_floats, relu, to_float
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.instructions.rounding import fma_to_odd, rounded
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.ssa import Value

if TYPE_CHECKING:
    from cudaemu.compiler.llvm import Target

_F16, _BF16 = "f16|f16x2", "bf16|bf16x2"


def _add(a: Value, b: Value, format: str) -> Value:
    total = ops.fadd(to_float(a, format), to_float(b, format))
    return ops.select(is_nan(total), 0x7FFF, from_float(total, format))


def add_f16(a: Value, b: Value) -> Value:
    """For atomics, which are expanded after the passes, and so can hold no deferred value."""
    return _add(a, b, "f16")


def add_bf16(a: Value, b: Value) -> Value:
    return _add(a, b, "bf16")


def _elementwise(function: Callable[..., Value], operands: tuple[Value, ...], type: str, ftz: bool) -> Value:
    """Apply a function of f32 values to each element."""
    format = type.removesuffix("x2")
    elements = zip(*(halves_to_floats(operand, type, ftz) for operand in operands), strict=True)
    results = [function(*floats) for floats in elements]
    return ops.pack([from_float(_flush_f16(x) if ftz and format == "f16" else x, format) for x in results])


def _flush_f16(x: Value) -> Value:
    """Zero for what would round to a subnormal f16 if the exponent had no limit."""
    return ops.select(ops.fcmp("olt", fabs(x), 2.0**-14 * (1 - 2.0**-12)), ops.fmul(x, 0), x)


@Numeric
def half_arithmetic(
    target: Target, *operands: Value, type: str, operation: str, ftz: bool, clamp: str, fusable: bool
) -> Value:
    def compute(*floats: Value) -> Value:
        if operation == "fma":
            a, b, c = floats
            result = fma_to_odd(target, a, b, c, product_fits=type.startswith("f16"))
        else:
            result = rounded(operation, "rn", *floats)
        return saturate(result) if clamp == "sat" else relu(result) if clamp == "relu" else result

    return _elementwise(compute, operands, type, ftz)


def _read(op: Operation, count: int) -> tuple[Value, ...]:
    return tuple(as_number(source, op.type) for source in op.sources(count))


def _write(op: Operation, result: Value) -> None:
    op.write(canonical(result, type=op.type))


@instruction(
    f"add|sub|mul [rn] [ftz] [sat] {_F16}",
    f"add|sub|mul [rn] {_BF16}",
    f"fma rn [ftz] [sat|relu] {_F16}",
    f"fma rn [relu] {_BF16}",
)
def arithmetic(op: Operation) -> None:
    operands = _read(op, 3 if op.opcode == "fma" else 2)
    ftz, clamp, fusable = op.has("ftz"), op.choice("sat", "relu"), may_fuse(op)
    _write(op, half_arithmetic(*operands, type=op.type, operation=op.opcode, ftz=ftz, clamp=clamp, fusable=fusable))


@instruction(f"fma rn oob [sat|relu] {_F16}", f"fma rn oob [relu] {_BF16}")
def multiply_add_in_bounds(op: Operation) -> None:
    """Gives zero where a factor is the NaN that a tensor copy puts in place of an element out of bounds."""
    a, b, c = op.sources(3)
    result = half_arithmetic(
        a, b, c, type=op.type, operation="fma", ftz=False, clamp=op.choice("sat", "relu"), fusable=False
    )
    elements = zip(*(ops.unpack(each, "i16") for each in (a, b, canonical(result, type=op.type))), strict=True)
    op.write(ops.pack([ops.select(ops.or_(_is_out_of_bounds(x), _is_out_of_bounds(y)), 0, z) for x, y, z in elements]))


def _is_out_of_bounds(bits: Value) -> Value:
    return ops.icmp("eq", without_sign(bits), 0x7FF7)


@Numeric
def negate_halves(_: Target, bits: Value, type: str) -> Value:
    return ops.xor(bits, 0x80008000)


@instruction(f"abs|neg [ftz] {_F16}", f"abs|neg {_BF16}")
def change_sign(op: Operation) -> None:
    (bits,) = _read(op, 1)
    if op.has("ftz"):
        bits = ops.pack([flush_half(half, "f16") for half in ops.unpack(bits, "i16")])
    _write(op, ops.and_(bits, 0x7FFF7FFF) if op.opcode == "abs" else negate_halves(bits, type=op.type))


@instruction(
    f"min|max [ftz] [NaN] {_F16}",
    f"min|max [ftz] [NaN] xorsign abs {_F16}",
    f"min|max [NaN] {_BF16}",
    f"min|max [NaN] xorsign abs {_BF16}",
)
def minimum_or_maximum(op: Operation) -> None:
    operands = tuple(op.sources(2)) if op.has("xorsign") else _read(op, 2)
    _write(op, _elementwise(lambda a, b: minimum_or_maximum_of(op, a, b), operands, op.type, op.has("ftz")))


@instruction(f"ex2 approx {_F16}", f"ex2 approx ftz {_BF16}")
def exponential(op: Operation) -> None:
    _write(op, _elementwise(lambda x: exp2(x, ftz=True), _read(op, 1), op.type, op.has("ftz")))


@instruction(f"tanh approx {_F16}|{_BF16}")
def hyperbolic_tangent(op: Operation) -> None:
    _write(op, _elementwise(tanh, _read(op, 1), op.type, ftz=False))
