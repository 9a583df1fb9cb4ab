"""Correctly rounded f32 and f64 arithmetic (PTX ISA, "Floating-Point Instructions")."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudaemu.compiler import ops
from cudaemu.compiler.instructions import avx512
from cudaemu.compiler.instructions.deferred import Numeric
from cudaemu.compiler.instructions.float_rules import (
    FUSABLE,
    INFINITY,
    always,
    constant_magnitude,
    fabs,
    flushed,
    flushed_by_processor,
    flushed_result,
    is_nan,
    keeping_nan,
    may_fuse,
    operation_of,
    read_float,
    read_floats,
    sign_bit,
    without_sign,
    write_float,
)
from cudaemu.compiler.instructions.float_rules import flush as flush
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.instructions.rounding import MODES, mode_of, rounded
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.ssa import Value

if TYPE_CHECKING:
    from cudaemu.compiler.llvm import Target


@instruction("add|sub|mul [ftz] [sat] f32", "add|sub|mul f64")
def fusable_arithmetic(op: Operation) -> None:
    a, b = read_floats(op, 2)
    write_float(op, Value(f"f{op.opcode}", a.type, (a, b), FUSABLE[op.has("ftz")] if may_fuse(op) else None))


@instruction(f"add|sub|mul {MODES} [ftz] [sat] f32", f"div {MODES} [ftz] f32", f"add|sub|mul|div {MODES} f64")
def arithmetic(op: Operation) -> None:
    write_float(op, rounded(op.opcode, mode_of(op), *read_floats(op, 2)))


@instruction(f"fma|mad {MODES} [ftz] [sat] f32", f"fma|mad {MODES} f64")
def multiply_add(op: Operation) -> None:
    write_float(op, rounded("fma", mode_of(op), *read_floats(op, 3)))


@instruction(f"sqrt {MODES}|approx [ftz] f32", f"sqrt {MODES} f64")
def square_root(op: Operation) -> None:
    write_float(op, rounded("sqrt", mode_of(op), read_float(op, 1)), may_be_subnormal=False)


@instruction(f"rcp {MODES}|approx [ftz] f32", f"rcp {MODES} [ftz] f64")
def reciprocal(op: Operation) -> None:
    a = read_float(op, 1)
    write_float(op, rounded("div", mode_of(op), ops.number(a.type, 1), a))


@instruction("abs|neg [ftz] f32", "abs|neg f64")
def change_sign(op: Operation) -> None:
    a = read_float(op, 1)
    result = fabs(a) if op.opcode == "abs" else ops.fneg(a)
    write_float(op, keeping_nan(result, a) if op.type == "f64" else result, may_be_subnormal=False)


@instruction("copysign f32|f64")
def copy_sign(op: Operation) -> None:
    sign, magnitude = map(ops.as_integer, op.sources(2))
    op.write(ops.bitcast(ops.or_(sign_bit(sign), without_sign(magnitude)), op.read(1).type))


def _is_quiet(x: Value) -> bool:
    if flushed.made(x) or flushed_result.made(x) or flushed_by_processor.made(x):
        return always(x.args[0], _is_quiet)
    if (magnitude := constant_magnitude(x)) is not None:
        return magnitude <= INFINITY[x.type]
    return operation_of(x) in ("add", "sub", "mul", "div", "fma") or x.op in ("sitofp", "uitofp") or extreme.made(x)


def _is_ordinary_constant(x: Value) -> bool:
    return (magnitude := constant_magnitude(x)) is not None and magnitude <= INFINITY[x.type]


@Numeric
def extreme(target: Target, a: Value, b: Value, larger: bool) -> Value:
    """A NaN loses to a number, and -0 is less than +0."""
    if _is_ordinary_constant(a):
        a, b = b, a
    if _is_ordinary_constant(b):
        loses_ties = b.constant == larger << (b.bits - 1)  # The constant is the zero that the other zero beats.
        return ops.select(ops.fcmp(f"o{'g' if larger else 'l'}{'e' if loses_ties else 't'}", a, b), a, b)
    if avx512.available(target):
        a, b = (x if always(x, _is_quiet) else ops.intrinsic("canonicalize", x) for x in (a, b))
        return (avx512.maximum if larger else avx512.minimum)(b, a)
    tie = ops.bitcast((ops.and_ if larger else ops.or_)(ops.as_integer(a), ops.as_integer(b)), a.type)
    winner = ops.select(ops.fcmp("ogt" if larger else "olt", b, a), b, a)
    return ops.select(is_nan(a), ops.intrinsic("canonicalize", b), ops.select(ops.fcmp("oeq", a, b), tie, winner))


def minimum_or_maximum_of(op: Operation, a: Value, b: Value) -> Value:
    """Half-precision instructions share the modifiers, and so this."""
    larger = op.opcode == "max"
    if op.has("xorsign"):
        result = extreme(fabs(a), fabs(b), larger=larger)
        result = ops.intrinsic("copysign", result, ops.bitcast(ops.xor(*map(ops.as_integer, (a, b))), a.type))
    else:
        result = extreme(a, b, larger=larger)
    return ops.select(ops.fcmp("uno", a, b), ops.fadd(a, b), result) if op.has("NaN") else result


@instruction("min|max [ftz] [NaN] f32", "min|max [ftz] [NaN] xorsign abs f32", "min|max f64")
def minimum_or_maximum(op: Operation) -> None:
    if len(op.operands) > 3:
        raise op.unsupported("three sources need sm_100")
    # With .xorsign, the sign of a NaN that loses still counts.
    a, b = (flush(x) if op.has("ftz") else x for x in op.sources(2)) if op.has("xorsign") else read_floats(op, 2)
    result = minimum_or_maximum_of(op, a, b)
    if not op.has("NaN") and (_is_ordinary_constant(a) or _is_ordinary_constant(b)):
        op.write(result)
    else:
        write_float(op, result, may_be_subnormal=False)


@instruction("testp finite|infinite|number|notanumber|normal|subnormal f32|f64")
def classify(op: Operation) -> None:
    a = read_float(op, 1)
    size, infinity = fabs(a), float("inf")
    subnormal = ops.and_(ops.fcmp("olt", size, 2.0 ** (-126 if a.bits == 32 else -1022)), ops.fcmp("one", a, 0))
    finite = ops.fcmp("olt", size, infinity)
    classes = {
        "finite": finite,
        "infinite": ops.fcmp("oeq", size, infinity),
        "number": ops.fcmp("ord", a, a),
        "notanumber": is_nan(a),
        "normal": ops.xor(finite, subnormal),  # PTX counts zero as normal.
        "subnormal": subnormal,
    }
    op.write(classes[op.choice(*classes)])
