"""Constant folding and algebraic identities. Every pure value is made through `make`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from cudaemu.compiler.ssa import BITS, FLOATS, Value


@cache
def _constant(type: str, bits: int) -> Value:
    return Value("const", type, (), bits)


def constant(type: str, bits: int) -> Value:
    """Equal constants are one object. A float is given by its bit pattern."""
    return _constant(type, bits & ((1 << BITS[type]) - 1))


def signed(bits: int, width: int) -> int:
    half = 1 << (width - 1)
    return ((bits + half) & (2 * half - 1)) - half


def _truncating_divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 0


# Each takes the operands' width, then the operands, unsigned. Where LLVM gives poison, any result will do.
EVALUATE: dict[str, Callable[..., int]] = {
    "add": lambda _, a, b: a + b,
    "sub": lambda _, a, b: a - b,
    "mul": lambda _, a, b: a * b,
    "and": lambda _, a, b: a & b,
    "or": lambda _, a, b: a | b,
    "xor": lambda _, a, b: a ^ b,
    "shl": lambda width, a, b: a << min(b, width),
    "lshr": lambda width, a, b: a >> min(b, width),
    "ashr": lambda width, a, b: signed(a, width) >> min(b, width),
    "udiv": lambda _, a, b: a // b if b else 0,
    "urem": lambda _, a, b: a % b if b else 0,
    "sdiv": lambda width, a, b: _truncating_divide(signed(a, width), signed(b, width)),
    "srem": lambda width, a, b: a - b * _truncating_divide(signed(a, width), signed(b, width)),
    "umin": lambda _, a, b: min(a, b),
    "umax": lambda _, a, b: max(a, b),
    "smin": lambda width, a, b: min(signed(a, width), signed(b, width)),
    "smax": lambda width, a, b: max(signed(a, width), signed(b, width)),
    "zext": lambda _, a: a,
    "sext": lambda width, a: signed(a, width),
    "trunc": lambda _, a: a,
    "bitcast": lambda _, a: a,
    "select": lambda _, condition, a, b: a if condition else b,
    "icmp eq": lambda _, a, b: a == b,
    "icmp ne": lambda _, a, b: a != b,
}


def _add_ordering(name: str, test: Callable[[int, int], bool]) -> None:
    EVALUATE[f"icmp u{name}"] = lambda _, a, b: test(a, b)
    EVALUATE[f"icmp s{name}"] = lambda width, a, b: test(signed(a, width), signed(b, width))


for _name in ("lt", "le", "gt", "ge"):
    _add_ordering(_name, getattr(operator, _name))

_COMMUTATIVE = frozenset({"add", "mul", "and", "or", "xor", "umin", "umax", "smin", "smax", "icmp eq", "icmp ne"})
_ZERO_IS_IDENTITY = frozenset({"add", "or", "xor", "shl", "lshr", "ashr"})


def make(op: str, type: str, args: tuple[Value, ...], detail: Any = None) -> Value:
    return fold(op, type, args) or Value(op, type, args, detail)


def fold(op: str, type: str, args: tuple[Value, ...]) -> Value | None:
    """A simpler value that equals this operation, if there is one."""
    if op not in EVALUATE:
        return _fold_join(*args) if op == "join" else None
    first, last = args[0], args[-1]
    if op == "select":
        return _fold_select(*args)
    if first.op == "const" and last.op == "const":
        return constant(type, EVALUATE[op](first.bits, *(arg.detail for arg in args)))
    if len(args) == 1:
        return _fold_cast(op, type, first)
    if last.op == "const":
        return _fold_with_constant(op, type, first, last.detail)
    if first.op == "const" and op in _COMMUTATIVE:
        return make(op, type, (last, first))
    return None


def _fold_with_constant(op: str, type: str, a: Value, b: int) -> Value | None:
    ones = (1 << a.bits) - 1
    if (b == 0 and op in _ZERO_IS_IDENTITY) or (b == 1 and op in ("mul", "udiv")) or (b == ones and op == "and"):
        return a
    if (b == 0 and op in ("mul", "and")) or (b == ones and op == "or"):
        return constant(type, b)
    if op == "sub":
        return make("add", type, (a, constant(type, -b)))
    if op in ("udiv", "urem") and b.bit_count() == 1:
        if op == "urem":
            return make("and", type, (a, constant(type, b - 1)))
        return make("lshr", type, (a, constant(type, b.bit_length() - 1)))
    if op in ("add", "xor", "and") and a.op == op and a.args[1].op == "const":
        return make(op, type, (a.args[0], constant(type, EVALUATE[op](a.bits, a.args[1].detail, b))))
    if op in ("lshr", "ashr") and b < a.bits and _is_high_half(a):  # As in a division by a constant.
        whole = a.args[0].args[0]
        return make("trunc", type, (make(op, whole.type, (whole, constant(whole.type, a.bits + b))),))
    if op == "lshr" and b == 32 and a.op == "join":
        return make("zext", type, (a.args[1],))
    return None


def _is_high_half(a: Value) -> bool:
    if a.op != "trunc" or a.args[0].op not in ("lshr", "ashr"):
        return False
    return a.args[0].bits == 2 * a.bits and a.args[0].args[1].constant == a.bits


def _fold_cast(op: str, type: str, a: Value) -> Value | None:
    if a.type == type:
        return a
    if a.op == op or (op == "sext" and a.op == "zext"):
        return make(a.op, type, a.args)
    if op == "trunc" and a.op in ("zext", "sext"):
        return make("trunc" if a.args[0].bits >= BITS[type] else a.op, type, a.args)
    if op == "trunc" and a.op == "join":
        return make("trunc", type, a.args[:1])
    return None


def _fold_select(condition: Value, a: Value, b: Value) -> Value | None:
    if condition.op == "const":
        return a if condition.detail else b
    if a is b:
        return a
    if a.op == b.op == "bitcast" and a.args[0].type == b.args[0].type and a.args[0].type in FLOATS:
        return make("bitcast", a.type, (make("select", a.args[0].type, (condition, a.args[0], b.args[0])),))
    return None


def _fold_join(low: Value, high: Value) -> Value | None:
    if low.op == high.op == "const":
        return constant("i64", low.detail | high.detail << 32)
    if high.constant == 0:
        return make("zext", "i64", (low,))
    if low.op == high.op == "trunc":
        whole, shifted = low.args[0], high.args[0]
        if whole.type == "i64" and shifted.op == "lshr" and shifted.args == (whole, constant("i64", 32)):
            return whole
    return None
