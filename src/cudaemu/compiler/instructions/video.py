"""The scalar and SIMD video instructions: integer arithmetic on selected bytes and half-words.

No recent GPU has the scalar ones, and what ptxas puts in their place departs from the PTX ISA in how it extends,
saturates and merges. This follows an H100.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from cudaemu.compiler import ops
from cudaemu.compiler.instructions.integer import clamp, field, magnitude
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.ssa import Value
from cudaemu.ptx import syntax

_TYPE = "u32|s32"
_TESTS = {"eq": "eq", "ne": "ne", "lt": "slt", "le": "sle", "gt": "sgt", "ge": "sge"}
_SECONDARY = {"add": (ops.add, ops.add), "min": (ops.umin, ops.smin), "max": (ops.umax, ops.smax)}


def _average(a: Value, b: Value) -> Value:
    """Halves round away from zero."""
    total = ops.add(a, b)
    return ops.ashr(ops.add(total, ops.resize(ops.icmp("sge", total, 0), total.type)), 1)


_PRIMARY: dict[str, Callable[[Value, Value], Value]] = {
    "vadd": ops.add,
    "vsub": ops.sub,
    "vabsdiff": lambda a, b: magnitude(ops.sub(a, b)),
    "vmin": ops.smin,
    "vmax": ops.smax,
    "vavrg": _average,
    "vshl": ops.shl,
    "vshr": ops.ashr,
}


def _primary(op: Operation, a: Value, b: Value) -> Value:
    if test := op.choice(*_TESTS):
        return ops.resize(ops.icmp(_TESTS[test], a, b), a.type)
    return _PRIMARY[op.opcode.rstrip("24")](a, b)


def _selector(op: Operation, which: int) -> str:
    operand = op.operand(which)
    return operand.selector if isinstance(operand, syntax.Register) else ""


def _is_negated(op: Operation, which: int) -> bool:
    operand = op.operand(which)
    return isinstance(operand, syntax.Register) and operand.negated


def _word(op: Operation, which: int) -> Value:
    """A source, without its minus sign."""
    return ops.not_(op.read(which)) if _is_negated(op, which) else op.read(which)


def _part(op: Operation, which: int) -> tuple[int, int]:
    """The index and the width of what a scalar instruction's operand selects."""
    selector = _selector(op, which)
    if selector not in ("", "b0", "b1", "b2", "b3", "h0", "h1"):
        raise op.invalid(f"`.{selector}` does not select one byte or half-word")
    return (int(selector[1]), 8 if selector[0] == "b" else 16) if selector else (0, 32)


def _scalar_sources(op: Operation) -> list[Value]:
    signs = [type == "s32" for type in op.types[-2:]]
    return [ops.resize(field(_word(op, i), *_part(op, i), signed), "i64", signed) for i, signed in enumerate(signs, 1)]


def _low_word(value: Value) -> Value:
    return ops.resize(ops.resize(value, "i32"), "i64", signed=True)


def _merge(into: Value, value: Value, index: int, bits: int) -> Value:
    mask = ((1 << bits) - 1) << bits * index
    return ops.or_(ops.and_(into, ~mask), ops.and_(ops.shl(value, bits * index), mask))


def _saturate(op: Operation, value: Value, bits: int, signed: bool) -> Value:
    if op.opcode in ("vshl", "vshr"):
        return _low_word(clamp(ops.ashr(ops.shl(value, 30), 30), 32, signed))
    if bits < 32:
        return ops.umin(value, (1 << (bits - signed)) - 1)
    return clamp(value, 32, signed) if signed else ops.smax(value, 0)


@instruction(
    f"vadd|vsub|vabsdiff|vmin|vmax {_TYPE} {_TYPE} {_TYPE} [sat] [add|min|max]",
    f"vshl|vshr {_TYPE} {_TYPE} u32 [sat] clamp|wrap [add|min|max]",
    f"vset {_TYPE} {_TYPE} {'|'.join(_TESTS)} [add|min|max]",
)
def scalar(op: Operation) -> None:
    a, b = _scalar_sources(op)
    b = ops.umin(b, 32) if op.has("clamp") else ops.and_(b, 31) if op.has("wrap") else b
    signed = op.types[0] == "s32"
    result = _primary(op, a, b)
    index, bits = _part(op, 0)
    if op.has("sat"):
        result = _saturate(op, result, bits, signed)
    if secondary := op.choice(*_SECONDARY):
        if op.opcode in ("vadd", "vsub"):
            result = _low_word(result)
        result = _SECONDARY[secondary][signed](result, ops.resize(op.read(3), "i64", signed))
    result = ops.resize(result, "i32")
    if (index, bits) == (1, 16):
        result = ops.lshr(result, 16)  # `d.h1` takes the result's high half.
    op.write(result if bits == 32 else _merge(op.read(3), result, index, bits))


@instruction(f"vmad {_TYPE} {_TYPE} {_TYPE} [po] [sat] [shr7|shr15]")
def multiply_add(op: Operation) -> None:
    a, b = _scalar_sources(op)
    negate_product, negate_addend = _is_negated(op, 1) != _is_negated(op, 2), _is_negated(op, 3)
    signed = "s32" in op.types[1:] or negate_product or negate_addend
    product, addend = ops.mul(_low_word(a), _low_word(b)), ops.resize(_word(op, 3), "i64", True)
    total = ops.add(ops.sub(0, product) if negate_product else product, ops.sub(0, addend) if negate_addend else addend)
    total = (ops.ashr if signed else ops.lshr)(ops.add(total, op.has("po")), int(op.choice("shr7", "shr15")[3:] or 0))
    op.write(ops.resize(clamp(total, 32, signed) if op.has("sat") else total, "i32"))


def _picks(op: Operation, which: int, bits: int, default: range) -> list[int]:
    """The elements that a SIMD instruction's operand names, lowest first."""
    selector = _selector(op, which)
    picks = [int(digit) for digit in reversed(selector[1:])] or list(default)
    fits = len(picks) == len(default) if which else max(picks) in default
    if selector and (selector[0] != ("b" if bits == 8 else "h") or not fits):
        raise op.invalid(f"`.{selector}` does not suit this instruction")
    return picks


@instruction(
    *(f"vadd{n}|vsub{n}|vavrg{n}|vabsdiff{n}|vmin{n}|vmax{n} {_TYPE} {_TYPE} {_TYPE} [sat|add]" for n in (2, 4)),
    f"vset2|vset4 {_TYPE} {_TYPE} {'|'.join(_TESTS)} [add]",
)
def simd(op: Operation) -> None:
    count = int(op.opcode[-1])
    bits = 32 // count
    *words, c = op.sources(3)

    def elements(which: int, type: str) -> list[Value]:
        picks = _picks(op, which, bits, range((which - 1) * count, which * count))
        return [field(words[pick // count], pick % count, bits, type == "s32") for pick in picks]

    a, b = elements(1, op.types[-2]), elements(2, op.types[-1])
    results = {index: _primary(op, a[index], b[index]) for index in _picks(op, 0, bits, range(count))}
    if op.has("add"):
        c = reduce(ops.add, results.values(), c)
    else:
        for index, result in results.items():
            c = _merge(c, clamp(result, bits, op.types[0] == "s32") if op.has("sat") else result, index, bits)
    op.write(c)
