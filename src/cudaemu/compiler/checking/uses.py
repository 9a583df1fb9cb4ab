"""What becomes of each loaded byte. Bytes that are only moved about, as padding is, need not have been set."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from cudaemu.compiler.effects import address_args, data_args
from cudaemu.compiler.ssa import BITS, Graph, Value

Bits = dict[Value, int]  # A mask of the bits of each value.


def _all_bits(value: Value) -> int:
    return (1 << BITS.get(value.type, 0)) - 1


def _byte_shift(value: Value) -> int | None:
    amount = value.args[1].constant if value.op in ("shl", "lshr", "ashr") else None
    return amount if amount is not None and amount % 8 == 0 else None


def _possible_bits(value: Value, depth: int = 8) -> int:
    """The bits that may be set."""
    if value.constant is not None:
        return value.constant
    if depth and value.op == "zext":
        return _possible_bits(value.args[0], depth - 1)
    if depth and value.op in ("and", "or"):
        a, b = (_possible_bits(arg, depth - 1) for arg in value.args)
        return a & b if value.op == "and" else a | b
    if depth and value.op in ("shl", "lshr") and (shift := _byte_shift(value)) is not None:
        bits = _possible_bits(value.args[0], depth - 1)
        return (bits << shift if value.op == "shl" else bits >> shift) & _all_bits(value)
    return _all_bits(value)


def _moved(value: Value, bits: int) -> list[tuple[Value, int]] | None:
    """Where these bits of `value` come from; None unless it only moves bytes."""
    op, args = value.op, value.args
    if op in ("phi", "bitcast", "zext", "trunc"):
        return [(arg, bits) for arg in args]
    if op == "join":
        return [(args[0], bits), (args[1], bits >> 32)]
    if op == "and" and (mask := args[1].constant) is not None and set(mask.to_bytes(16, "little")) <= {0, 0xFF}:
        return [(args[0], bits & mask)]
    if op == "or" and not _possible_bits(args[0]) & _possible_bits(args[1]):
        return [(arg, bits & _possible_bits(arg)) for arg in args]
    if (shift := _byte_shift(value)) is not None:
        return [(args[0], bits >> shift if op == "shl" else bits << shift)]
    return None


def _examined(value: Value) -> Iterable[Value]:
    """The operands that matter whatever becomes of the result."""
    if value.op == "store":
        return address_args(value)
    if value.op == "select":  # Compilers load first and choose afterwards.
        return value.args[:1]
    if value.op == "warp" and value.detail.kind == "shuffle":
        return value.args[0], value.args[2]
    return () if value.op == "part" or _moved(value, 0) is not None else value.args


def _trace_back(roots: Iterable[Value]) -> Bits:
    found: Bits = {}
    pending = [(root, -1) for root in roots]
    while pending:
        value, bits = pending.pop()
        if bits := bits & _all_bits(value) & ~found.get(value, 0):
            found[value] = found.get(value, 0) | bits
            is_shuffle = value.op == "warp" and value.detail.kind == "shuffle"
            pending += [(value.args[1], bits)] if is_shuffle else _moved(value, bits) or ()
    return found


def _bytes_of_loads(bits: Bits) -> Bits:
    loads: Bits = {}
    for part, mask in bits.items():
        if part.op == "part" and part.args[0].op == "load":
            size = part.bits // 8
            touched = sum(1 << byte for byte in range(size) if mask >> 8 * byte & 0xFF)
            loads[part.args[0]] = loads.get(part.args[0], 0) | touched << part.detail * size
    return loads


def used_bytes(graph: Graph) -> Bits:
    """For each load, a bit for each byte that something is computed from."""
    return _bytes_of_loads(_trace_back(arg for value in graph.values() for arg in _examined(value)))


def exported_bytes(graph: Graph) -> Bits:
    """For each load, a bit for each byte that is copied to global memory."""
    stores = [value for value in graph.values() if value.op == "store" and value.detail.space == "global"]
    return _bytes_of_loads(_trace_back(arg for store in stores for arg in data_args(store)))


def _sources(store: Value) -> Iterator[tuple[Value, int] | None]:
    for position, value in enumerate(data_args(store)):
        while value.op in ("bitcast", "zext", "trunc") and value.args[0].bits >= 8 * store.detail.element_size:
            value = value.args[0]
        is_loaded = value.op == "part" and value.args[0].op == "load"
        yield (
            (value.args[0], value.detail * value.bits // 8 - position * store.detail.element_size)
            if is_loaded
            else None
        )


def copied_from(store: Value) -> tuple[Value, int] | None:
    """The load whose bytes this store writes unchanged, and where in them it starts."""
    sources = set(_sources(store))
    return sources.pop() if len(sources) == 1 else None
