"""The PTX that a cubin carries as text when it is built with -lineinfo or -G."""

from __future__ import annotations

import re
from bisect import bisect_right

from cudaemu.binary import elf
from cudaemu.binary.line_table import LineTable, Row, read_line_table

_PTX_SECTION = ".nv_debug_ptx_txt"
_PTX_LINES, _SOURCE_LINES = ".nv_debug_line_sass", ".debug_line"
# ptxas keeps the outline of each debug section, but not its data.
_DEBUG_SECTION = re.compile(rb"\.section\s++\.\w++\s*+\{[^{}]*+\}")
_INSTRUCTION = re.compile(rb"(@!?%?\w++\s++)?[a-z][\w.:]*+[\s;]")


def carried_ptx(cubin: memoryview) -> list[bytes]:
    """One text for each file that was linked into it."""
    sections = elf.sections(cubin)
    files = [bytes(data).split(b"\0") for name, data in sections.items() if name.startswith(_PTX_SECTION)]
    if len(files) == 1 and _PTX_LINES in sections and _SOURCE_LINES in sections:
        source_table = read_line_table(sections[_SOURCE_LINES])
        _restore_locations(files[0], _origins(read_line_table(sections[_PTX_LINES]), source_table))
        _restore_files(files[0], source_table.files)
    return [_DEBUG_SECTION.sub(lambda match: b"\n" * match[0].count(b"\n"), b"\n".join(lines)) for lines in files]


def _origins(ptx_table: LineTable, source_table: LineTable) -> dict[int, Row]:
    """The source line of each PTX line: two tables tell where the same addresses came from in each."""
    origins = {}
    for ptx_rows, source_rows in zip(ptx_table.sequences, source_table.sequences, strict=False):
        addresses = [row.address for row in source_rows]
        for row in ptx_rows:
            if after := bisect_right(addresses, row.address):
                origins[row.line] = source_rows[after - 1]
    return origins


def _restore_files(lines: list[bytes], paths: list[bytes]) -> None:
    """Some versions of ptxas keep the `.file` directives, and some don't."""
    lines[:] = [b"" if line.startswith(b".file") else line for line in lines]
    for index, path in enumerate(paths, 1):
        lines.append(b'.file %d "%s"' % (index, re.sub(rb'["\\\n]', lambda match: b"\\%03o" % ord(match[0]), path)))


def _restore_locations(lines: list[bytes], origins: dict[int, Row]) -> None:
    """ptxas leaves the `.loc` directives out of the text."""
    start = None  # The first line of the instruction being read, which may have several.
    between_statements = True
    for index, line in enumerate(lines):
        if between_statements:
            start = index if _INSTRUCTION.match(line) else None
        if code := line.partition(b"//")[0].rstrip():
            between_statements = code.endswith((b";", b"{", b"}", b":"))
        origin = origins.get(index + 1)
        if origin and start is not None and 0 <= origin.line < 1 << 31 and origin.file < 1 << 31:
            lines[start] = b".loc %d %d 0 %s" % (origin.file, origin.line, lines[start])
            start = None
