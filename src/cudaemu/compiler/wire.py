"""How the runtime and the compiler spell what they tell each other. csrc/runtime/wire.h is the other side.

A number is 8 bytes, little-endian. A text is its length, then its bytes. A list is its length, then its items.
A tuple is its items alone.
"""

from __future__ import annotations

from collections.abc import Sequence

Value = int | str | bytes | Sequence["Value"]
_NUMBER_SIZE = 8


def encode(value: Value) -> bytes:
    if isinstance(value, int):
        return (value % (1 << 64)).to_bytes(_NUMBER_SIZE, "little")
    if isinstance(value, str):
        return encode(value.encode(errors="backslashreplace"))
    if isinstance(value, bytes):
        return encode(len(value)) + value
    items = b"".join(map(encode, value))
    return items if isinstance(value, tuple) else encode(len(value)) + items


def decode_texts(data: bytes) -> list[bytes]:
    """A tuple of texts."""
    texts, offset = [], 0
    while offset < len(data):
        start = offset + _NUMBER_SIZE
        offset = start + int.from_bytes(data[offset:start], "little")
        texts.append(data[start:offset])
    return texts
