"""The DWARF that a -G build carries in its `.section` blocks. Addresses in it are the names of labels and variables."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cudaemu.ptx.errors import InvalidPtx

_TAGS = {
    0x01: "array_type", 0x02: "class_type", 0x04: "enumeration_type", 0x05: "formal_parameter", 0x0B: "lexical_block",
    0x0D: "member", 0x0F: "pointer_type", 0x10: "reference_type", 0x11: "compile_unit", 0x13: "structure_type",
    0x15: "subroutine_type", 0x16: "typedef", 0x17: "union_type", 0x1C: "inheritance", 0x1D: "inlined_subroutine",
    0x21: "subrange_type", 0x24: "base_type", 0x26: "const_type", 0x28: "enumerator", 0x2E: "subprogram",
    0x34: "variable", 0x35: "volatile_type", 0x37: "restrict_type", 0x39: "namespace", 0x42: "rvalue_reference_type",
}  # fmt: skip
_ATTRIBUTES = {
    0x02: "location", 0x03: "name", 0x0B: "byte_size", 0x0C: "bit_offset", 0x0D: "bit_size", 0x11: "low_pc",
    0x12: "high_pc", 0x1C: "const_value", 0x2F: "upper_bound", 0x31: "abstract_origin", 0x37: "count",
    0x38: "data_member_location", 0x3A: "decl_file", 0x3B: "decl_line", 0x3C: "declaration", 0x3E: "encoding",
    0x47: "specification", 0x49: "type", 0x58: "call_file", 0x59: "call_line", 0x6E: "linkage_name",
    0x2007: "linkage_name",
}  # fmt: skip
QUALIFIERS = ("const_type", "volatile_type", "restrict_type", "typedef")

# Forms, by the size of their value, of their length or of their reference. A size of 0 is a LEB128 number.
_NUMBERS = {0x01: 8, 0x05: 2, 0x06: 4, 0x07: 8, 0x0B: 1, 0x0C: 1, 0x0F: 0, 0x17: 4}
_BLOCKS = {0x03: 2, 0x04: 4, 0x09: 0, 0x0A: 1, 0x18: 0}
_REFERENCES = {0x10: 4, 0x11: 1, 0x12: 2, 0x13: 4, 0x14: 8, 0x15: 0}
_STRING, _SIGNED, _STRING_POINTER, _PRESENT = 0x08, 0x0D, 0x0E, 0x19
_OP_ADDRESS, _OP_PLUS, _OP_REGISTER, _OP_AT_REGISTER = 0x03, 0x23, 0x90, 0x92
_HEADER_SIZE = 11
_LINE = re.compile(r"\.b(8|16|32|64)\s+([^\n]+)|([\w$]+)\s*:")


class Name(NamedTuple):
    """An address: a label, variable or section, and a distance from it."""

    name: str
    offset: int = 0


class Place(NamedTuple):
    """Where a variable is: in a "register", `offset` bytes past the "address" in one, or past a "symbol"."""

    kind: str
    name: str
    offset: int = 0


class Span(NamedTuple):
    """A place that holds from one label to another, or everywhere if they are empty."""

    place: Place
    begin: str = ""
    end: str = ""


@dataclass(eq=False)
class Entry:
    """Tags and attributes are named as in the standard, without the prefix. Unknown ones have an empty name."""

    tag: str
    parent: Entry | None = field(default=None, repr=False)
    attributes: dict[str, Any] = field(default_factory=dict)
    children: list[Entry] = field(default_factory=list, repr=False)

    def get(self, name: str, default: Any = None) -> Any:
        """An attribute of its own, or of the declaration that it completes."""
        if name in self.attributes:
            return self.attributes[name]
        origin = self.attributes.get("abstract_origin") or self.attributes.get("specification")
        return origin.get(name, default) if origin else default

    def walk(self) -> Iterator[Entry]:
        yield self
        for child in self.children:
            yield from child.walk()


def unqualified(type: Entry | None) -> Entry | None:
    while type and type.tag in QUALIFIERS:
        type = type.get("type")
    return type


class _Section:
    def __init__(self, text: str) -> None:
        self.data = bytearray()
        self.names: dict[int, Name] = {}
        self.labels: dict[str, int] = {}
        self.at = 0
        for bits, items, label in _LINE.findall(text):
            if label:
                self.labels[label] = len(self.data)
            for item in items.split(",") if items else ():
                name, _, offset = item.strip().partition("+")
                is_number = name.lstrip("-")[:1].isdigit()
                if not is_number:
                    self.names[len(self.data)] = Name(name.strip(), int(offset or 0))
                self.data += ((int(name, 0) if is_number else 0) % (1 << int(bits))).to_bytes(int(bits) // 8, "little")

    def seek(self, where: Name | int) -> None:
        self.at = where if isinstance(where, int) else self.labels.get(where.name, 0) + where.offset

    def byte(self) -> int:
        self.at += 1
        return self.data[self.at - 1]

    def number(self, size: int = 0, signed: bool = False) -> int:
        if size:
            return int.from_bytes([self.byte() for _ in range(size)], "little")
        value = shift = 0
        while True:
            byte = self.byte()
            value, shift = value | (byte & 0x7F) << shift, shift + 7
            if byte < 0x80:
                return value - (1 << shift) if signed and byte & 0x40 else value

    def value(self, size: int) -> Name | int:
        name, number = self.names.get(self.at), self.number(size)
        return name or number

    def string(self) -> str:
        start, self.at = self.at, self.data.index(0, self.at) + 1
        return self.data[start : self.at - 1].decode(errors="replace")

    def place(self, size: int) -> Place | None:
        """Read a location expression. One that is not understood gives None."""
        end, operation, place = self.at + size, self.byte() if size else 0, None
        if operation == _OP_ADDRESS and isinstance(address := self.value(8), Name):
            place = Place("symbol", *address)
        elif operation in (_OP_REGISTER, _OP_AT_REGISTER):
            spelled = self.number()  # A register's number is the characters of its name.
            name = spelled.to_bytes(-(-spelled.bit_length() // 8), "big").decode(errors="replace")
            is_value = operation == _OP_REGISTER
            place = Place("register", name) if is_value else Place("address", name, self.number(signed=True))
        while place and self.at < end:
            place = place._replace(offset=place.offset + self.number()) if self.byte() == _OP_PLUS else None
        self.at = end
        return place


def read_entries(sections: Mapping[str, str]) -> Entry:
    """The compile unit. A `location` is a list of Span, and a reference is the Entry that it names."""
    try:
        return _Reader(sections).unit()
    except (IndexError, KeyError, ValueError):
        raise InvalidPtx("its debug information is damaged") from None


class _Reader:
    def __init__(self, sections: Mapping[str, str]) -> None:
        self._info, self._abbreviations, self._locations, self._strings = (
            _Section(sections.get(f".debug_{name}", "")) for name in ("info", "abbrev", "loc", "str")
        )

    def _layouts(self) -> dict[int, tuple[int, int, list[tuple[int, int]]]]:
        """By its code, each abbreviation's tag, whether it has children, and its attributes with their forms."""
        table, layouts = self._abbreviations, {}
        while table.data and (code := table.number()):
            layouts[code] = table.number(), table.byte(), list(iter(lambda: (table.number(), table.number()), (0, 0)))
        return layouts

    def unit(self) -> Entry:
        info, layouts = self._info, self._layouts()
        parent = root = Entry("")
        by_offset: dict[int, Entry] = {}
        references: list[tuple[Entry, str, int]] = []
        info.seek(_HEADER_SIZE)
        while (offset := info.at) < len(info.data):
            if not (code := info.number()):
                parent = parent.parent or root
                continue
            tag, has_children, attributes = layouts[code]
            entry = by_offset[offset] = Entry(_TAGS.get(tag, ""), parent)
            parent.children.append(entry)
            for attribute, form in attributes:
                name = _ATTRIBUTES.get(attribute, "")
                if form in _REFERENCES:
                    target = info.value(_REFERENCES[form])
                    references.append((entry, name, target.offset if isinstance(target, Name) else target))
                else:
                    entry.attributes[name] = self._attribute(name, form)
            parent = entry if has_children else parent
        for entry, name, offset in references:
            entry.attributes[name] = by_offset.get(offset)
        return root.children[0] if root.children else root

    def _attribute(self, name: str, form: int) -> object:
        info = self._info
        if form in _BLOCKS:
            size = info.number(_BLOCKS[form])
            if name == "location":
                return [Span(place)] if (place := info.place(size)) else []
            end = info.at + size
            is_offset = name == "data_member_location" and info.byte() == _OP_PLUS
            value = info.number() if is_offset else int.from_bytes(info.data[info.at : end], "little")
            info.seek(end)
            return value
        if form == _STRING_POINTER:
            self._strings.seek(info.value(4))
            return self._strings.string()
        if form == _STRING:
            return info.string()
        if form in (_SIGNED, _PRESENT):
            return form == _PRESENT or info.number(signed=True)
        number = info.value(_NUMBERS[form])
        return list(self._spans(number)) if name == "location" else number

    def _spans(self, start: Name | int) -> Iterator[Span]:
        table = self._locations
        table.seek(start)
        while isinstance(begin := table.value(8), Name) and isinstance(end := table.value(8), Name):
            if place := table.place(table.number(2)):
                yield Span(place, begin.name, end.name)
