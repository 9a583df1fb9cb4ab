"""The offsets and numbers that generated code shares with the engine, read from the engine's own headers."""

from __future__ import annotations

import re
from typing import NamedTuple

from cudaemu.toolchain.toolkit import emulated_libraries


class Field(NamedTuple):
    offset: int
    type: str  # In LLVM; an array's is that of its elements.


class Struct(NamedTuple):
    fields: dict[str, Field]
    size: int


_HEADERS = [emulated_libraries() / name for name in ("address_map.h", "abi.h")]
_SOURCE = re.sub(r"//.*", "", "".join(header.read_text() for header in _HEADERS))

CONSTANTS = {name: int(value, 0) for name, value in re.findall(r"constexpr uint64_t k(\w+) = (\w+);", _SOURCE)}
ENUMS = {
    enum: {name: number for number, name in enumerate(re.findall(r"\w+", names))}
    for enum, names in re.findall(r"enum class (\w+) : uint32_t \{(.*?)\}", _SOURCE, re.DOTALL)
}
_TYPES = {"uint8_t": ("i8", 1), "uint32_t": ("i32", 4), "uint64_t": ("i64", 8)} | dict.fromkeys(ENUMS, ("i32", 4))


def _lay_out(declarations: str) -> Struct:
    fields, end, alignment = {}, 0, 1
    for spelled, name, length in re.findall(r"([\w*]+) (\w+)(?:\[k(\w+)\])?;", declarations):
        type, size = _TYPES.get(spelled, ("ptr", 8))
        fields[name] = Field(end + -end % size, type)
        end = fields[name].offset + size * (CONSTANTS[length] if length else 1)
        alignment = max(alignment, size)
    return Struct(fields, end + -end % alignment)


STRUCTS = {name: _lay_out(body) for name, body in re.findall(r"struct (\w+) \{(.*?)\}", _SOURCE, re.DOTALL)}

SPACE_SIZE = CONSTANTS["SpaceSize"]
SPACE_BASES = {space: CONSTANTS[f"{space.title()}Base"] for space in ("shared", "local", "param", "const")}
WARP_SIZE = 32
