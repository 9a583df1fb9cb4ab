"""Source locations: `.file`, `.loc`, the names of inlined functions, and the way to the DWARF."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from cudaemu.ptx.dwarf import Entry, Name, read_entries
from cudaemu.ptx.limits import MAX_NESTING
from cudaemu.ptx.scanner import NAME
from cudaemu.ptx.syntax import Location

_PLACE = r"[0-9]{1,10}+[ \t]++[0-9]{1,10}+[ \t]++[0-9]{1,10}+"
LOC = rf"{_PLACE}(?:\s*+,\s*+function_name\s++\.?{NAME}(?:\s*+\+\s*+[0-9]{{1,10}}+)?\s*+,\s*+inlined_at\s++{_PLACE})?"
_STRING_ITEM = re.compile(rf"({NAME})\s*+:|\.?{NAME}|([0-9]{{1,3}})")


class DebugInfo:
    """The file-wide tables, which may follow the functions that refer to them."""

    def __init__(self) -> None:
        self.files: dict[int, str] = {}
        self.sections: dict[str, str] = defaultdict(str)

    def add_file(self, index: int, literals: list[str]) -> None:
        """`literals` is a quoted path, or a directory and a name."""
        parts = (literal.strip('"').encode(errors="surrogateescape") for literal in literals)
        self.files[index] = os.path.join(*(re.sub(rb"\\([0-3][0-7]{2}|.)", _unescape, part) for part in parts)).decode(
            errors="replace"
        )

    def string(self, reference: str) -> str:
        """The text at `label` or `label+offset` in `.debug_str`."""
        data, labels = self._strings
        label, _, offset = reference.partition("+")
        start = labels.get(label, 0 if label == ".debug_str" else len(data)) + int(offset or 0)
        return data[start : data.find(0, start)].decode(errors="replace")

    @cached_property
    def entries(self) -> Entry:
        return read_entries(self.sections)

    def subprogram(self, labels: Iterable[str]) -> Entry | None:
        """The DWARF entry of the function that has these labels."""
        return next((self._subprograms[label] for label in labels if label in self._subprograms), None)

    @cached_property
    def _subprograms(self) -> dict[str, Entry]:
        starts = ((entry.attributes.get("low_pc"), entry) for entry in self.entries.walk() if entry.tag == "subprogram")
        return {start.name: entry for start, entry in starts if isinstance(start, Name)}

    @cached_property
    def _strings(self) -> tuple[bytearray, dict[str, int]]:
        data, labels = bytearray(), {}
        for label, byte in _STRING_ITEM.findall(self.sections[".debug_str"]):
            if label:
                labels[label] = len(data)
            elif byte:
                data.append(int(byte) & 0xFF)
        return data + b"\0", labels


def _unescape(match: re.Match[bytes]) -> bytes:
    return bytes([int(match[1], 8)]) if len(match[1]) == 3 else match[1]


class Locations:
    """Reads the `.loc` directives of one function, in order."""

    def __init__(self, info: DebugInfo) -> None:
        self._info = info
        # `inlined_at` names a place, and the latest `.loc` of that place says what it was inlined into in turn.
        self._latest: dict[tuple[str, ...], tuple[Location, int]] = {}

    def read(self, text: str) -> Location:
        own, *inlining = text.split(",")
        place = tuple(own.split())
        function, caller, depth = "", None, 0
        if inlining:
            function = self._info.string("".join(inlining[0].split()[1:]))
            call = tuple(inlining[1].split()[1:])
            caller, depth = self._latest.get(call) or (self._location(call), 0)
            while depth >= MAX_NESTING and caller.inlined_at:
                caller, depth = caller.inlined_at, depth - 1
        location = self._location(place, function, caller)
        self._latest[place] = location, depth + 1
        return location

    def _location(self, place: tuple[str, ...], function: str = "", caller: Location | None = None) -> Location:
        return Location(self._info.files.get(int(place[0]), ""), int(place[1]), int(place[2]), function, caller)
