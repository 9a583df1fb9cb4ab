"""Bounded reads from bytes that cannot be trusted."""

from __future__ import annotations

import struct

from cudaemu.binary.errors import InvalidImage


def take(data: memoryview, offset: int, size: int) -> memoryview:
    if size < 0 or not 0 <= offset <= len(data) - size:
        raise InvalidImage("the device code is cut short or damaged")
    return data[offset : offset + size]


def unpack(layout: str, data: memoryview, offset: int) -> tuple[int, ...]:
    """Integers, in the notation of `struct`."""
    return struct.unpack(layout, take(data, offset, struct.calcsize(layout)))
