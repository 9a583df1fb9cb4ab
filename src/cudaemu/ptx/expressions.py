"""Constant expressions, evaluated as in section 4.5 of the PTX ISA."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable
from typing import Any

from cudaemu.ptx.limits import MAX_NESTING, MAX_NUMBER_LENGTH
from cudaemu.ptx.scanner import Scanner, quote
from cudaemu.ptx.syntax import Float, Integer

_MASK = (1 << 64) - 1
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS, 1) for symbol in symbols.split()}
_UNARY_PRECEDENCE = len(_LEVELS) + 1
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_BITWISE: dict[str, Callable[[int, int], int]] = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


class _Unsigned(int):
    """A .u64 value. A plain int is an .s64."""


_Value = int | float | Float  # A Float is a literal whose exact bits must survive.


def constant(scanner: Scanner) -> Integer | Float:
    value = _expression(scanner, 0, 0)
    if isinstance(value, float):
        return Float(int.from_bytes(struct.pack("<d", value), "little"), 64)
    return Integer(int(value)) if isinstance(value, int) else value


def integer(scanner: Scanner) -> int:
    return int(_require_integer(scanner, _expression(scanner, 0, 0)))


def natural(scanner: Scanner) -> int:
    """One integer literal, where an operator that follows it is not arithmetic, as in `%r<8>`."""
    return int(_require_integer(scanner, _literal(scanner)))


def float_value(literal: Float) -> float:
    data = literal.bits.to_bytes(literal.width // 8, "little")
    return float(struct.unpack("<f" if literal.width == 32 else "<d", data)[0])


def _expression(scanner: Scanner, lowest: int, depth: int) -> _Value:
    if depth > MAX_NESTING:
        scanner.fail(f"an expression is nested more than {MAX_NESTING} deep")
    left = _unary(scanner, depth + 1)
    while (level := _PRECEDENCE.get(scanner.token, -1)) >= lowest:
        symbol = scanner.take()
        left = _binary(scanner, symbol, left, _expression(scanner, level + 1, depth + 1))
    if lowest == 0 and scanner.accept("?"):
        first = _expression(scanner, 0, depth + 1)
        scanner.expect(":")
        second = _expression(scanner, 0, depth + 1)
        return first if _require_integer(scanner, left) else second
    return left


def _unary(scanner: Scanner, depth: int) -> _Value:
    if scanner.accept("("):
        if scanner.token in (".s64", ".u64"):
            unsigned = scanner.take() == ".u64"
            scanner.expect(")")
            return _wrap(_require_integer(scanner, _expression(scanner, _UNARY_PRECEDENCE, depth)), unsigned)
        value = _expression(scanner, 0, depth)
        scanner.expect(")")
        return value
    if scanner.token not in ("+", "-", "!", "~"):
        return _literal(scanner)
    symbol = scanner.take()
    value = _expression(scanner, _UNARY_PRECEDENCE, depth)
    if symbol == "+":
        return value
    if symbol == "!":
        return int(not _require_integer(scanner, value))
    if symbol == "~":
        return _wrap(~_require_integer(scanner, value), True)
    if isinstance(value, Float):
        return Float(value.bits ^ 1 << value.width - 1, value.width)
    return -value if isinstance(value, float) else _wrap(-value, isinstance(value, _Unsigned))


def _literal(scanner: Scanner) -> _Value:
    if scanner.accept("WARP_SZ"):
        return 32
    text = scanner.token
    if not text.lstrip(".")[:1].isdigit() or len(text) > MAX_NUMBER_LENGTH:
        scanner.unexpected("a number")
    try:
        value = _number(text)
    except ValueError:
        scanner.fail(f"{quote(text)} is not a valid number")
    scanner.take()
    return value


def _number(text: str) -> _Value:
    prefix = text[:2].lower()
    if prefix in ("0f", "0d"):
        width = 32 if prefix == "0f" else 64
        if len(text) != 2 + width // 4:
            raise ValueError(text)
        return Float(int(text[2:], 16), width)
    if prefix != "0x" and ("." in text or "e" in text.lower()):
        return float(text)
    value = int(text.removesuffix("U"), 8 if text[0] == "0" and prefix.isdigit() else 0)
    if value > _MASK:
        raise ValueError(text)
    return _Unsigned(value) if text[-1] == "U" or value >> 63 else value


def _binary(scanner: Scanner, symbol: str, left: _Value, right: _Value) -> _Value:
    if isinstance(left, int) and isinstance(right, int):
        if symbol in ("/", "%") and right == 0:
            scanner.fail("a constant expression divides by zero")
        return _integer_operation(symbol, left, right)
    a, b = (float_value(value) if isinstance(value, Float) else float(value) for value in (left, right))
    if symbol in _COMPARISONS:
        return int(_COMPARISONS[symbol](a, b))
    if symbol in _ARITHMETIC:
        return float(_ARITHMETIC[symbol](a, b))
    if symbol != "/":
        scanner.fail(f"`{symbol}` needs integers")
    return a / b if b else a * math.copysign(math.inf, b)


def _integer_operation(symbol: str, a: int, b: int) -> int:
    if symbol in ("&&", "||"):
        return int(bool(a and b if symbol == "&&" else a or b))
    if symbol in ("<<", ">>"):
        count = min(b & 0xFFFFFFFF, 64)
        return _wrap(a << count if symbol == "<<" else a >> count, isinstance(a, _Unsigned))
    if symbol == "%":
        return _wrap((a & _MASK) % (b & _MASK), True)
    unsigned = isinstance(a, _Unsigned) or isinstance(b, _Unsigned)
    a, b = _wrap(a, unsigned), _wrap(b, unsigned)
    if symbol in _COMPARISONS:
        return int(_COMPARISONS[symbol](a, b))
    if symbol == "/":
        quotient = abs(a) // abs(b)
        return _wrap(quotient if (a < 0) == (b < 0) else -quotient, unsigned)
    return _wrap((_BITWISE | _ARITHMETIC)[symbol](a, b), unsigned)


def _wrap(value: int, unsigned: bool) -> int:
    value &= _MASK
    return _Unsigned(value) if unsigned else value - (value >> 63 << 64)


def _require_integer(scanner: Scanner, value: _Value) -> int:
    if not isinstance(value, int):
        scanner.fail("expected an integer, but found a floating-point number")
    return value
