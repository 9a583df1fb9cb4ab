"""Declarations of registers, variables and parameters, with their initialisers."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from cudaemu.ptx import expressions
from cudaemu.ptx.limits import MAX_ALIGNMENT, MAX_INITIALISED_SIZE, MAX_NESTING, MAX_VARIABLE_SIZE
from cudaemu.ptx.scanner import Scanner, is_name, quote
from cudaemu.ptx.syntax import Float, Integer, Relocation, Symbol, Variable

SPACES = (".reg", ".param", ".local", ".shared", ".const", ".global")
LINKAGES = (".visible", ".extern", ".weak", ".common")
TYPE_SIZES = {
    name: size
    for size, names in {
        1: "b8 s8 u8 pred",
        2: "b16 s16 u16 f16 bf16",
        4: "b32 s32 u32 f32 f16x2 bf16x2",
        8: "b64 s64 u64 f64 texref samplerref surfref",
        16: "b128",
    }.items()
    for name in names.split()
}
_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}
# Compilers spell every table and string as a list of decimal bytes, which may be megabytes long.
_DECIMAL_LIST = re.compile(r"\{((?:\s*+(?:0|[1-9][0-9]{0,18}+)\s*+,)*+\s*+(?:0|[1-9][0-9]{0,18}+))\s*+\}")
_BYTE_MASK = re.compile(r"0[xX][fF]{2}((?:00){0,7})\s*+\(")


class Qualifiers(NamedTuple):
    """What precedes the names in a declaration."""

    space: str
    type: str
    vector: int
    alignment: int
    managed: bool


def qualifiers(scanner: Scanner) -> Qualifiers:
    if scanner.token not in SPACES:
        scanner.unexpected("a state space")
    space = scanner.take()[1:]
    type_name, vector, alignment, managed, of_pointee = "", 1, 0, False, False
    while scanner.token.startswith("."):
        word = scanner.token
        if word == ".attribute":
            managed |= ".managed" in attributes(scanner)
            continue
        if word[1:] in TYPE_SIZES and not type_name:
            type_name = word[1:]
        elif word in (".v2", ".v4", ".v8"):
            vector = int(word[2])
        elif word == ".ptr":
            of_pointee = True
        elif word != ".align" and not (of_pointee and word in SPACES):
            scanner.unexpected("a type")
        scanner.take()
        if word == ".align":
            value = expressions.natural(scanner)
            if value.bit_count() != 1 or value > MAX_ALIGNMENT:
                scanner.fail(f"an alignment must be a power of two up to {MAX_ALIGNMENT}, not {value}")
            alignment = alignment if of_pointee else value
    if not type_name:
        scanner.unexpected("a type")
    return Qualifiers(space, type_name, vector, max(alignment, TYPE_SIZES[type_name] * vector), managed)


def attributes(scanner: Scanner) -> set[str]:
    """The words of `.attribute(...)`."""
    scanner.expect(".attribute")
    scanner.expect("(")
    words, depth = set(), 1
    while depth:
        if not scanner.token:
            scanner.unexpected("`)`")
        depth += (scanner.token == "(") - (scanner.token == ")")
        words.add(scanner.take())
    return words


def variables(scanner: Scanner, linkage: str = "") -> Iterator[Variable]:
    """The variables of one declaration, up to its semicolon."""
    common = qualifiers(scanner)
    yield variable(scanner, common, linkage)
    while scanner.accept(","):
        yield variable(scanner, common, linkage)


def parameters(scanner: Scanner) -> tuple[Variable, ...]:
    """A list of parameters or results in parentheses, if there is one."""
    found: list[Variable] = []
    if scanner.accept("("):
        while not scanner.accept(")"):
            if found:
                scanner.expect(",")
            if scanner.token not in (".param", ".reg"):
                scanner.unexpected("`.param`")
            found.append(variable(scanner, qualifiers(scanner)))
    return tuple(found)


def variable(scanner: Scanner, common: Qualifiers, linkage: str = "") -> Variable:
    name = scanner.name()
    shape: list[int] = []
    while scanner.accept("["):
        shape.append(0 if scanner.token == "]" and not shape else expressions.integer(scanner))
        if shape[-1] < (len(shape) > 1) or len(shape) > MAX_NESTING:
            scanner.fail(f"{quote(name)} has invalid dimensions")
        scanner.expect("]")
    if common.vector > 1:
        shape.append(common.vector)
    element_size = TYPE_SIZES[common.type]
    if math.prod(extent or 1 for extent in shape) * element_size > MAX_VARIABLE_SIZE:
        scanner.fail(f"{quote(name)} is larger than the limit of {MAX_VARIABLE_SIZE} bytes")
    initialiser = _Initialiser(scanner, common.type)
    if scanner.accept("="):
        if common.space not in ("global", "const"):
            scanner.fail(f"{quote(name)} is in the {common.space} space, which cannot be initialised")
        length = initialiser.read(shape, 0)
        if shape:
            shape[0] = shape[0] or length
    count = math.prod(shape)
    return Variable(
        name,
        common.space,
        common.type,
        count if shape else None,
        count * element_size,
        common.alignment,
        linkage,
        common.managed,
        bytes(initialiser.data),
        tuple(initialiser.relocations),
    )


def symbol_offset(scanner: Scanner) -> int:
    """The `+ 8` that may follow a name."""
    return expressions.integer(scanner) if scanner.token in ("+", "-") else 0


class _Initialiser:
    def __init__(self, scanner: Scanner, type_name: str) -> None:
        self._scanner = scanner
        self._type = type_name
        self._size = TYPE_SIZES[type_name]
        self.data = bytearray()
        self.relocations: list[Relocation] = []

    def read(self, shape: list[int], offset: int) -> int:
        """Reads the values of an array at `offset`, and returns how many its first dimension has."""
        scanner = self._scanner
        if not shape:
            self._store(offset, self._scalar(offset))
            return 1
        if len(shape) == 1 and self._type[0] != "f" and (match := _DECIMAL_LIST.match(scanner.text, scanner.start)):
            values = match[1].split(",")
            self._store(offset, b"".join(self._integer_bytes(int(value)) for value in values))
            scanner.seek(match.end())
            length = len(values)
        else:
            scanner.expect("{")
            length, stride = 0, math.prod(shape[1:]) * self._size
            while not scanner.accept("}"):
                if length:
                    scanner.expect(",")
                self.read(shape[1:], offset + length * stride)
                length += 1
        if 0 < shape[0] < length:
            scanner.fail(f"an array of {shape[0]} has {length} initial values")
        return length

    def _store(self, offset: int, data: bytes) -> None:
        if offset + len(data) > MAX_INITIALISED_SIZE:
            self._scanner.fail(f"an initialiser is larger than the limit of {MAX_INITIALISED_SIZE} bytes")
        self.data += bytes(offset - len(self.data)) + data

    def _scalar(self, offset: int) -> bytes:
        scanner = self._scanner
        mask = _BYTE_MASK.match(scanner.text, scanner.start)
        first_byte = len(mask[1]) // 2 if mask else 0
        if mask:
            scanner.seek(mask.end())
        if is_name(scanner.token) and scanner.token != "WARP_SZ":
            self.relocations.append(Relocation(offset, self._address(), 1 if mask else min(self._size, 8), first_byte))
            data = bytes(self._size)
        elif mask:
            data = self._integer_bytes(expressions.integer(scanner) >> 8 * first_byte & 0xFF)
        else:
            data = self._constant_bytes(expressions.constant(scanner))
        if mask:
            scanner.expect(")")
        return data

    def _address(self) -> Symbol:
        scanner = self._scanner
        name = scanner.name()
        generic = name == "generic" and scanner.accept("(")
        if generic:
            name = scanner.name()
            scanner.expect(")")
        return Symbol(name, symbol_offset(scanner), generic)

    def _integer_bytes(self, value: int) -> bytes:
        return (value & (1 << 8 * self._size) - 1).to_bytes(self._size, "little")

    def _constant_bytes(self, value: Integer | Float) -> bytes:
        if isinstance(value, Float) and value.width == 8 * self._size:
            return self._integer_bytes(value.bits)
        if isinstance(value, Integer) and self._type[0] != "f":
            return self._integer_bytes(value.value)
        if self._type not in ("f16", "f32", "f64", "b32", "b64"):
            self._scanner.fail(f"a .{self._type} cannot be initialised with this number")
        number = value.value if isinstance(value, Integer) else expressions.float_value(value)
        try:
            return struct.pack(_FLOAT_FORMATS[self._size], number)
        except OverflowError:
            return struct.pack(_FLOAT_FORMATS[self._size], math.copysign(math.inf, number))
