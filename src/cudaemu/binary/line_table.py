"""DWARF line tables of versions 2 to 4: which line each address of machine code came from."""

from __future__ import annotations

import os
from typing import NamedTuple

from cudaemu.binary.errors import InvalidImage
from cudaemu.binary.reading import take, unpack

_EXTENDED, _COPY, _ADVANCE_ADDRESS, _ADVANCE_LINE, _SET_FILE = range(5)
_CONSTANT_ADVANCE, _FIXED_ADVANCE = 8, 9
_END_SEQUENCE = b"\x01"
_LONGEST_PATH = 4096


class Row(NamedTuple):
    address: int  # From the start of its sequence.
    file: int
    line: int


class LineTable(NamedTuple):
    files: list[bytes]  # A row's file counts from 1.
    sequences: list[list[Row]]  # The rows of each run of code.


def read_line_table(section: memoryview) -> LineTable:
    """The section's first table."""
    length, version, header_length, step = unpack("<IHIB", section, 0)
    fields = 13 if version >= 4 else 12
    line_base, line_range, opcode_base = unpack("<bBB", section, fields)
    if not (2 <= version <= 4 and line_range and opcode_base):
        raise InvalidImage("the cubin's line table is damaged")
    operand_counts = take(section, fields + 3, opcode_base - 1)
    names = fields + 2 + opcode_base
    files = _files(_Cursor(take(section, names, 10 + header_length - names)))
    program = _Cursor(take(section, 10 + header_length, length - 6 - header_length))

    found: list[list[Row]] = []
    rows: list[Row] = []
    address, file, line = 0, 1, 1
    while program:
        opcode = program.take(1)[0]
        if opcode >= opcode_base:
            address += (opcode - opcode_base) // line_range * step
            line += (opcode - opcode_base) % line_range + line_base
            rows.append(Row(address, file, line))
        elif opcode == _EXTENDED:
            if program.take(program.number()) == _END_SEQUENCE:
                found.append(rows)
                rows, address, file, line = [], 0, 1, 1
        elif opcode == _COPY:
            rows.append(Row(address, file, line))
        elif opcode == _ADVANCE_ADDRESS:
            address += program.number() * step
        elif opcode == _ADVANCE_LINE:
            line += program.number(signed=True)
        elif opcode == _SET_FILE:
            file = program.number()
        elif opcode == _CONSTANT_ADVANCE:
            address += (255 - opcode_base) // line_range * step
        elif opcode == _FIXED_ADVANCE:
            address += int.from_bytes(program.take(2), "little")
        else:
            for _ in range(operand_counts[opcode - 1]):
                program.number()
    return LineTable(files, found)


def _files(header: _Cursor) -> list[bytes]:
    folders, files = [b"", *iter(header.string, b"")], []
    for name in iter(header.string, b""):
        folder, _time, _size = header.number(), header.number(), header.number()
        files.append(os.path.join(folders[folder][:_LONGEST_PATH] if folder < len(folders) else b"", name))
    return files


class _Cursor:
    def __init__(self, data: memoryview) -> None:
        self._data = data
        self._offset = 0

    def __bool__(self) -> bool:
        return self._offset < len(self._data)

    def take(self, size: int) -> memoryview:
        self._offset += size
        return take(self._data, self._offset - size, size)

    def string(self) -> bytes:
        return bytes(iter(lambda: self.take(1)[0], 0))

    def number(self, signed: bool = False) -> int:
        """A LEB128 number."""
        value = 0
        for shift in range(0, 70, 7):
            byte = self.take(1)[0]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value - (1 << shift + 7) if signed and byte & 0x40 else value
        raise InvalidImage("the cubin's line table is damaged")
