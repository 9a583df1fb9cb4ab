"""The sections of cubins and host objects, and the members of archives."""

from __future__ import annotations

from collections.abc import Iterator

from cudaemu.binary.errors import InvalidImage
from cudaemu.binary.reading import take, unpack

MAGIC = b"\x7fELF"
ARCHIVE_MAGIC = b"!<arch>\n"
_LITTLE_ENDIAN_64_BIT = b"\x02\x01"
_MACHINE_CUDA = 190
_PROGBITS = 1
_LONGEST_NAME = 64  # Of the sections that matter here. Others are cut short.


def is_cubin(data: memoryview) -> bool:
    return unpack("<H", data, 18) == (_MACHINE_CUDA,)


def sections(data: memoryview) -> dict[str, memoryview]:
    """Those that hold the program's own data, by name."""
    if take(data, 4, 2) != _LITTLE_ENDIAN_64_BIT:
        raise InvalidImage("the device code is not a 64-bit ELF file")
    table, entry_size, count, names_index = unpack("<Q10xHHH", data, 40)
    headers = [unpack("<II16xQQ", data, table + index * entry_size) for index in range(count)]
    if names_index >= count:
        raise InvalidImage("the ELF file has no section names")
    names = take(data, *headers[names_index][2:])
    found = {
        bytes(names[name : name + _LONGEST_NAME]).partition(b"\0")[0].decode("latin-1"): take(data, offset, size)
        for name, kind, offset, size in headers
        if kind == _PROGBITS
    }
    if sum(map(len, found.values())) > 2 * len(data):
        raise InvalidImage("the ELF file's sections overlap")
    return found


def members(archive: memoryview) -> Iterator[memoryview]:
    offset = len(ARCHIVE_MAGIC)
    while offset < len(archive):
        size = bytes(take(archive, offset + 48, 10)).strip()
        if not size.isdigit():
            raise InvalidImage("the archive is damaged")
        yield take(archive, offset + 60, int(size))
        offset += 60 + int(size) + int(size) % 2
