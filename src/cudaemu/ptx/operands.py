"""The names that an instruction can see, and its operands."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from cudaemu.ptx import expressions
from cudaemu.ptx.declarations import TYPE_SIZES, symbol_offset
from cudaemu.ptx.errors import InvalidPtx, UnsupportedPtx
from cudaemu.ptx.scanner import NAME, Scanner, is_name, quote
from cudaemu.ptx.syntax import Address, Group, Integer, Operand, Pair, Register, Sink, Symbol, Variable
from cudaemu.ptx.vocabulary import SPECIAL_REGISTERS, SPECIAL_VECTORS

_PLAIN_ADDRESS = re.compile(rf"\[({NAME})(?:\+(0|-?[1-9][0-9]{{0,17}}))?\]")
_STARTS_WITH_NAME = re.compile(rf"\s*+(?!WARP_SZ\b){NAME}")
_SELECTOR = re.compile(r"b[0-7]{1,4}|h[0-3]{1,2}")
_COMPONENTS = {name: index % 4 for index, name in enumerate("xyzwrgba")}


class RegisterType(NamedTuple):
    type: str
    vector: int = 1


class Scope:
    """One pair of braces. What it declares gets `suffix` added, so that names are unique once scopes are flattened."""

    def __init__(self, parent: Scope | None, suffix: str = "") -> None:
        self.parent = parent
        self.suffix = suffix
        self.names: dict[str, RegisterType | Variable | None] = {}  # None for a label or function.
        self.ranges: dict[str, tuple[int, RegisterType]] = {}  # `%r<8>`, by prefix.
        self.operands: dict[str, Operand] = {}  # By their text: most are met many times.

    def declare(self, name: str, meaning: RegisterType | Variable | None, line: int) -> None:
        if name in self.names:
            raise InvalidPtx(f"{quote(name)} is declared twice", line)
        self.names[name] = meaning
        self.operands.clear()

    def find(self, name: str) -> tuple[str, RegisterType | Variable | None] | None:
        """The unique name and the meaning of `name`."""
        prefix = name.rstrip("0123456789")
        digits = name[len(prefix) :]
        scope: Scope | None = self
        while scope:
            if name in scope.names:
                return name + scope.suffix, scope.names[name]
            if prefix in scope.ranges and 0 < len(digits) < 20 and int(digits) < scope.ranges[prefix][0]:
                return f"{prefix}{int(digits)}{scope.suffix}", scope.ranges[prefix][1]
            scope = scope.parent
        return None


class OperandReader:
    """Parses operands in `scope`, and notes the type of each register that they name."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.registers: dict[str, str] = {}

    def read(self, opcode: str, text: str, line: int) -> tuple[Operand, ...]:
        known = self.scope.operands
        operands = []
        pieces = iter(text.split(",") if text else ())
        for piece in pieces:
            operand = known.get(piece)
            if operand is None:
                bare = piece.strip()
                if is_name(bare):
                    operand = known[piece] = self.resolve(bare, line)
                elif match := _PLAIN_ADDRESS.fullmatch(bare):
                    operand = known[piece] = Address(self._base(match[1], line), int(match[2] or 0))
                else:
                    whole = _balanced(piece, pieces)
                    scanner = Scanner(whole.lstrip(), line)
                    operand = self._operand(scanner, opcode)
                    scanner.expect("")
                    if whole == piece and "[" not in piece and "(" not in piece:  # Else the opcode has a say.
                        known[piece] = operand
            operands.append(operand)
        return tuple(operands)

    def resolve(self, text: str, line: int) -> Operand:
        name, _, suffix = text.partition(".")
        found = self.scope.find(name)
        if found is None:
            return _predefined(text, line)
        unique, meaning = found
        if not isinstance(meaning, RegisterType):
            if not suffix:
                return Symbol(unique)
        elif meaning.vector == 1:
            if not suffix or _SELECTOR.fullmatch(suffix):
                self.registers[unique] = meaning.type
                return Register(unique, False, suffix)
        elif not suffix or _COMPONENTS.get(suffix, meaning.vector) < meaning.vector:
            components = [f"{unique}.{index}" for index in range(meaning.vector)]
            self.registers.update(dict.fromkeys(components, meaning.type))
            return Register(components[_COMPONENTS[suffix]]) if suffix else Group(tuple(map(Register, components)))
        raise InvalidPtx(f"{quote(name)} has no part {quote(suffix)}", line)

    def _base(self, name: str, line: int) -> Register | Symbol | Integer:
        base = self.resolve(name, line)
        if not isinstance(base, Register | Symbol | Integer):
            raise InvalidPtx(f"{quote(name)} cannot be an address", line)
        return base

    def _operand(self, scanner: Scanner, opcode: str) -> Operand:
        if scanner.accept("["):
            return self._address(scanner, opcode)
        if opcode == "call" and scanner.accept("("):
            return self._group(scanner, opcode, ")")
        first = self._group(scanner, opcode, "}") if scanner.accept("{") else self._scalar(scanner, opcode)
        return Pair(first, self._scalar(scanner, opcode)) if scanner.accept("|") else first

    def _group(self, scanner: Scanner, opcode: str, closing: str) -> Group:
        items: list[Operand] = []
        while not scanner.accept(closing):
            if items:
                scanner.expect(",")
            items.append(self._scalar(scanner, opcode))
        return Group(tuple(items))

    def _address(self, scanner: Scanner, opcode: str) -> Address:
        if _STARTS_WITH_NAME.match(scanner.token):
            base = self._base(scanner.take(), scanner.line)
        else:
            base = Integer(expressions.integer(scanner))
        offset = symbol_offset(scanner)
        coordinates: list[Operand] = []
        while scanner.accept(","):
            braced = scanner.accept("{")
            coordinates.append(self._group(scanner, opcode, "}") if braced else self._scalar(scanner, opcode))
        scanner.expect("]")
        scanner.accept(".unified")
        return Address(base, offset, tuple(coordinates))

    def _scalar(self, scanner: Scanner, opcode: str) -> Operand:
        if scanner.token in ("!", "-") and _STARTS_WITH_NAME.match(scanner.text, scanner.end):
            sign = scanner.take()
            register = self.resolve(scanner.take(), scanner.line)
            if not isinstance(register, Register) or (sign == "-" and opcode != "vmad"):
                scanner.fail(f"`{sign}` cannot be applied to this operand")
            return Register(register.name, True, register.selector)
        if not _STARTS_WITH_NAME.match(scanner.token):
            return expressions.constant(scanner)
        name = scanner.take()
        operand = self.resolve(name, scanner.line)
        if not isinstance(operand, Symbol):
            return operand
        if scanner.accept("["):
            return self._element(scanner, name, opcode)
        return Symbol(operand.name, symbol_offset(scanner))

    def _element(self, scanner: Scanner, name: str, opcode: str) -> Operand:
        """`array[3]`: its address where an instruction takes addresses, and the memory there otherwise."""
        unique, array = self.scope.find(name) or (name, None)
        if not isinstance(array, Variable):
            scanner.fail(f"{quote(name)} is not an array")
        if _STARTS_WITH_NAME.match(scanner.token):
            raise UnsupportedPtx(f"indexing {quote(name)} with a register", scanner.line)
        offset = expressions.integer(scanner) * TYPE_SIZES[array.type]
        scanner.expect("]")
        return Symbol(unique, offset) if opcode in ("mov", "cvta") else Address(Symbol(unique), offset)


def _predefined(name: str, line: int) -> Operand:
    if name in SPECIAL_REGISTERS:
        return Register(name)
    if name in SPECIAL_VECTORS:
        return Group((*(Register(f"{name}.{axis}") for axis in "xyz"), Integer(0)))
    if name == "_":
        return Sink()
    if name == "WARP_SZ":
        return Integer(32)
    raise InvalidPtx(f"{quote(name)} is not declared", line)


def _balanced(first: str, rest: Iterator[str]) -> str:
    """Joins again an operand that has commas inside its brackets."""
    pieces, depth = [], 0
    piece: str | None = first
    while piece is not None:
        pieces.append(piece)
        depth += sum(map(piece.count, "([{")) - sum(map(piece.count, ")]}"))
        piece = next(rest, None) if depth > 0 else None
    return ",".join(pieces)
