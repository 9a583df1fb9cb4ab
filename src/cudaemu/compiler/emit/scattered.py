"""Loads and stores at addresses that follow no pattern, or too sparse a one."""

from __future__ import annotations

from typing import NamedTuple

from cudaemu.compiler.emit.addressing import FAR, Address, Window, window_of, within
from cudaemu.compiler.emit.gang import Gang
from cudaemu.compiler.emit.lanes import to_vector
from cudaemu.compiler.emit.patterns import deinterleave, interleave
from cudaemu.compiler.llvm import Builder, Operand, literal
from cudaemu.compiler.ssa import BITS

STREAM_AHEAD = 4096


class Scattered(NamedTuple):
    """If `good`, each active lane's memory is at `pointer + index[lane] * scale`."""

    good: Operand
    pointer: Operand
    indices: Operand
    scale: int

    def at(self, ir: Builder, index: Operand) -> Operand:
        return ir.offset(self.pointer, index, f"[{self.scale} x i8]")


def check_each_lane(address: Address, length: int = 0) -> Scattered:
    """Check `length` bytes, or the access's own, at each lane's address: in 32 bits where that can be done."""
    gang, access, terms = address.gang, address.access, address.terms
    ir, window, size = gang.ir, window_of(gang, address.value), access.size
    scale = access.indices[0].scale if len(terms) == 2 else 0
    if terms[0].is_uniform and 0 < scale < FAR >> 8 and scale % size == 0:
        return _check_indices(address, window, scale, length or size)

    vector = address.vector()
    room = ir.intrinsic("usub.sat", window.size, literal("i64", (length or size) - 1))
    low, room = (ir.splat(ir.resize(bound, vector.element), gang.lanes) for bound in (window.low, room))
    bad = ir.binary("icmp uge", ir.binary("sub", vector, low), room)
    if size > 1:
        bad = ir.binary("or", bad, ir.binary("icmp ne", ir.binary("and", vector, size - 1), 0))
    return Scattered(ir.none(gang.only_active(bad)), ir.cast("inttoptr", window.to_host, "ptr"), vector, 1)


def _floor_divide(ir: Builder, dividend: Operand, divisor: int) -> Operand:
    if divisor.bit_count() == 1:
        return ir.binary("ashr", dividend, divisor.bit_length() - 1)
    sign = ir.binary("ashr", dividend, 63)
    return ir.binary("xor", ir.binary("udiv", ir.binary("xor", dividend, sign), divisor), sign)


def _check_indices(address: Address, window: Window, scale: int, length: int) -> Scattered:
    gang, access = address.gang, address.access
    ir, signed = gang.ir, access.indices[0].signed
    base = ir.binary("add", address.terms[0].base, address.offset)
    before = ir.binary("sub", base, window.low)
    after = ir.binary("sub", ir.binary("sub", window.size, length), before)
    first = ir.binary("smax", ir.binary("sub", literal("i64", 0), _floor_divide(ir, before, scale)), -(signed << 31))
    last = ir.binary("smin", _floor_divide(ir, after, scale), (1 << 31) - 1)
    index = ir.resize(to_vector(ir, address.terms[1]), "i32", signed)
    least, count = (ir.splat(ir.resize(n, "i32"), gang.lanes) for n in (first, ir.binary("sub", last, first)))
    good = ir.all_of(
        within(ir, before, -FAR << 8, FAR << 9),
        ir.binary("icmp sle", first, last),
        ir.binary("icmp eq", ir.binary("and", base, access.size - 1), 0),
        ir.none(gang.only_active(ir.binary("icmp ugt", ir.binary("sub", index, least), count))),
    )
    return Scattered(good, window.pointer(ir, base), index, scale)


def _records(gang: Gang, element: str, count: int) -> tuple[Operand, int]:
    """A buffer with a record for each lane, and the elements in a record."""
    width = 1 << (count - 1).bit_length()
    return gang.ir.buffer("records", gang.lanes * width * BITS[element] // 8), width


def gather(gang: Gang, where: Scattered, element: str, count: int, alias: str, streams: bool) -> list[Operand]:
    """`count` consecutive elements for each lane. With `streams`, lanes are taken to be walking through memory."""
    ir = gang.ir
    if gang.whole and count == 1 and BITS[element] in (32, 64) and ir.target.vector_bits == 512:
        return [ir.load_masked(where.at(ir, where.indices), element, gang.active)]
    index, (buffer, width) = gang.spill("index", where.indices), _records(gang, element, count)

    def copy(lane: Operand) -> None:
        pointer = where.at(ir, index(lane))
        if streams:
            ir.prefetch(ir.offset(pointer, STREAM_AHEAD))
        record = ir.load(pointer, element, count if count > 1 else 0, alias)
        ir.store(ir.offset(buffer, ir.binary("mul", lane, width), element), record, "scratch")

    gang.each_lane(copy)
    if count == 1:
        return [ir.load(buffer, element, gang.lanes, "scratch")]
    step = min(gang.lanes, ir.target.vector_bits // BITS[element])
    vectors = [
        ir.load(ir.offset(buffer, at, element), element, step, "scratch") for at in range(0, gang.lanes * width, step)
    ]
    chunks = [deinterleave(ir, vectors[at : at + width]) for at in range(0, len(vectors), width)]
    return [ir.concat([chunk[k] for chunk in chunks]) for k in range(count)]


def scatter(gang: Gang, where: Scattered, parts: list[Operand], alias: str) -> None:
    """Later lanes go first, so that the lowest lane wins, as on a GPU."""
    ir, element, count = gang.ir, parts[0].element, len(parts)
    index = gang.spill("index", where.indices)
    if count == 1:
        read = gang.spill("value 0", parts[0])
    else:
        buffer, width = _records(gang, element, count)
        step = min(gang.lanes, ir.target.vector_bits // BITS[element])
        for start in range(0, gang.lanes, step):
            columns = [ir.slice(parts[min(k, count - 1)], start, step) for k in range(width)]
            for k, vector in enumerate(interleave(ir, columns)):
                ir.store(ir.offset(buffer, start * width + k * step, element), vector, "scratch")

        def read(lane: Operand) -> Operand:
            return ir.load(ir.offset(buffer, ir.binary("mul", lane, width), element), element, count, "scratch")

    gang.each_lane(lambda lane: ir.store(where.at(ir, index(lane)), read(lane), alias), descending=True)
