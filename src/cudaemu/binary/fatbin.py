"""Fatbins: one program, compiled for several architectures, as PTX or as cubins."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from cudaemu.binary.errors import InvalidImage
from cudaemu.binary.reading import take, unpack
from cudaemu.ptx.limits import MAX_TEXT_SIZE

MAGIC = b"\x50\xed\x55\xba"
PTX, CUBIN = 1, 2
_ENTRY_HEADER = "<H2xIQII4xI8xQ8xQ"
_SMALLEST_ENTRY_HEADER = 64
_LZ4, _ZSTD, _ARCHITECTURE_SPECIFIC, _FAMILY_SPECIFIC = 0x2000, 0x8000, 0x100000, 0x200000


class Entry(NamedTuple):
    kind: int
    architecture: int
    flags: int
    payload: memoryview
    expanded_size: int
    options: str  # For ptxas.

    @property
    def target(self) -> str:
        suffix = "a" if self.flags & _ARCHITECTURE_SPECIFIC else "f" if self.flags & _FAMILY_SPECIFIC else ""
        return f"sm_{self.architecture}{suffix}"

    def contents(self) -> memoryview:
        if not self.flags & (_LZ4 | _ZSTD):
            return self.payload
        if self.expanded_size > MAX_TEXT_SIZE:
            raise InvalidImage(f"the device code is larger than the limit of {MAX_TEXT_SIZE} bytes")
        import cramjam

        expand = cramjam.zstd.decompress_into if self.flags & _ZSTD else cramjam.lz4.decompress_block_into
        buffer = bytearray(self.expanded_size)
        try:
            size = expand(bytes(self.payload), buffer)
        except cramjam.DecompressionError as error:
            raise InvalidImage(f"the compressed device code is damaged: {error}") from None
        return memoryview(buffer)[:size]


def split(data: memoryview) -> Iterator[list[Entry]]:
    """The entries of each fatbin in `data`. A host object's section holds several in a row."""
    offset = 0
    while data[offset : offset + 4] == MAGIC:
        header_size, size = unpack("<6xHQ", data, offset)
        if header_size < 16:
            raise InvalidImage("the fatbin is damaged")
        yield list(_entries(take(data, offset + header_size, size)))
        offset += header_size + size + -size % 8


def _entries(data: memoryview) -> Iterator[Entry]:
    offset = 0
    while offset < len(data):
        kind, header_size, size, compressed, options_at, architecture, flags, expanded = unpack(
            _ENTRY_HEADER, data, offset
        )
        if header_size < _SMALLEST_ENTRY_HEADER:
            raise InvalidImage("the fatbin is damaged")
        payload = take(data, offset + header_size, size)
        header = take(data, offset, header_size)
        options = bytes(take(header, *unpack("<II", header, options_at))) if kind == PTX and options_at else b""
        yield Entry(kind, architecture, flags, payload[: compressed or size], expanded, options.decode("latin-1"))
        offset += header_size + size
