"""Loads and stores at addresses that follow no pattern, or too sparse a one."""

from __future__ import annotations

from copy import copy
from typing import NamedTuple

from cudaemu.compiler.emit.addressing import FAR, Address, Window, window_of, within
from cudaemu.compiler.emit.gang import Gang
from cudaemu.compiler.emit.lanes import to_vector
from cudaemu.compiler.emit.patterns import deinterleave, interleave, load_run
from cudaemu.compiler.llvm import Builder, Operand, literal, literals
from cudaemu.compiler.ssa import BITS

STREAM_AHEAD = 4096
APPEND_AHEAD, LANES_PER_RUN = 192, 8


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
    if size > 1 and not access.aligned:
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
        literal("i1", 1) if access.aligned else ir.binary("icmp eq", ir.binary("and", base, access.size - 1), 0),
        ir.none(gang.only_active(ir.binary("icmp ugt", ir.binary("sub", index, least), count))),
    )
    return Scattered(good, window.pointer(ir, base), index, scale)


def gather(gang: Gang, where: Scattered, element: str, count: int, alias: str, streams: bool) -> list[Operand]:
    """`count` consecutive elements for each lane. With `streams`, lanes are taken to be walking through memory."""
    ir = gang.ir
    if count > 1 or (gang.whole and BITS[element] == 64):  # The instruction for 64 bits is slower, lane for lane.
        return _gather_records(gang, where, element, count, alias, streams and count > 1)
    if BITS[element] >= 32 and ir.target.vector_bits == 512:
        return [ir.load_masked(where.at(ir, where.indices), element, gang.active)]
    index = gang.spill("index", where.indices)
    return gang.collect([element], lambda lane: [ir.load(where.at(ir, index(lane)), element, 0, alias)])


def _in_step(gang: Gang, where: Scattered, run: int, size: int) -> tuple[list[Operand], Operand]:
    """Where each run of lanes would start, going by its middle lane, and the active lanes that agree."""
    ir, step = gang.ir, size // where.scale
    middles = [ir.extract(where.indices, at + run // 2) for at in range(0, gang.lanes, run)]
    if where.indices.element == "i32":  # So that an index which agrees has not wrapped around to do so.
        middles = [ir.binary("smin", ir.binary("smax", middle, -(1 << 30)), 1 << 30) for middle in middles]
    ramps = literals(where.indices.element, [(lane % run - run // 2) * step for lane in range(gang.lanes)])
    expected = ir.binary("add", ir.concat([ir.splat(middle, run) for middle in middles]), ramps)
    pointers = [ir.offset(where.at(ir, middle), -(run // 2) * size) for middle in middles]
    return pointers, gang.only_active(ir.binary("icmp eq", where.indices, expected))


def move_runs(gang: Gang, where: Scattered, run: int, element: str, part: Operand | None, alias: str) -> list[Operand]:
    """Store `part`, or load, for lanes that lost a bet. Most are contiguous even so: only the others go one by one."""
    ir = gang.ir
    pointers, agreeing = _in_step(gang, where, run, BITS[element] // 8)
    masks = [ir.slice(agreeing, at, run) for at in range(0, gang.lanes, run)]
    strays = copy(gang)
    strays.enter(gang.block, ir.binary("xor", gang.active, agreeing))
    if part:
        with ir.unless(ir.none(strays.active), likely=False):
            scatter(strays, where, [part], alias)
        for k, (pointer, mask) in enumerate(zip(pointers, masks, strict=True)):
            ir.store(pointer, ir.slice(part, k * run, run), alias, mask)
        return []
    loaded = ir.concat([ir.load_masked(pointer, element, mask) for pointer, mask in zip(pointers, masks, strict=True)])
    result, numbers = ir.alloca(element, gang.lanes), literals("i8", range(gang.lanes))
    ir.store(result, loaded)
    index = gang.spill("index", where.indices)

    def fill_in(lane: Operand) -> None:
        is_this = ir.binary("icmp eq", numbers, ir.splat(ir.resize(lane, "i8"), gang.lanes))
        value = ir.splat(ir.load(where.at(ir, index(lane)), element, 0, alias), gang.lanes)
        ir.store(result, ir.select(is_this, value, ir.load(result, element, gang.lanes)))

    strays.each_lane(fill_in)
    return [ir.load(result, element, gang.lanes)]


def _gather_records(gang: Gang, where: Scattered, element: str, count: int, alias: str, streams: bool) -> list[Operand]:
    """Joined in registers, since a vector cannot be loaded from scalar stores until they have all committed."""
    ir, indices = gang.ir, where.indices
    if gang.mask:  # Inactive lanes repeat an active one's load.
        indices = ir.select(gang.mask, indices, ir.splat(ir.extract(indices, gang.first_active()), gang.lanes))
    index, width = gang.spill("index", indices), 1 << (count - 1).bit_length()
    step = min(gang.lanes, ir.target.vector_bits // BITS[element])
    buffers = [gang.result_buffer(k) for k in range(count)]
    with ir.repeat(gang.lanes, step) as first:
        pointers = [where.at(ir, index(ir.binary("add", first, lane))) for lane in range(step)]
        for pointer in pointers[::2] if streams else ():
            ir.prefetch(ir.offset(pointer, STREAM_AHEAD))
        records = ir.concat([load_run(ir, pointer, element, count, alias) for pointer in pointers])
        columns = deinterleave(ir, [ir.slice(records, at, step) for at in range(0, step * width, step)])
        for buffer, column in zip(buffers, columns, strict=False):
            ir.store(ir.offset(buffer, first, element), column, "scratch")
    return [ir.load(buffer, element, gang.lanes, "scratch") for buffer in buffers]


def scatter(gang: Gang, where: Scattered, parts: list[Operand], alias: str, appends: bool = False) -> None:
    """Later lanes go first, so that the lowest lane wins, as on a GPU.

    With `appends`, runs of lanes are taken to be adding to lists, as in a radix sort, so what follows them is fetched.
    """
    ir, element, count = gang.ir, parts[0].element, len(parts)
    index = gang.spill("index", where.indices)
    if count == 1:
        read = gang.spill("value 0", parts[0])
    else:
        width = 1 << (count - 1).bit_length()
        buffer = ir.buffer("records", gang.lanes * width * BITS[element] // 8)
        step = min(gang.lanes, ir.target.vector_bits // BITS[element])
        for start in range(0, gang.lanes, step):
            columns = [ir.slice(parts[min(k, count - 1)], start, step) for k in range(width)]
            for k, vector in enumerate(interleave(ir, columns)):
                ir.store(ir.offset(buffer, start * width + k * step, element), vector, "scratch")

        def read(lane: Operand) -> Operand:
            return ir.load(ir.offset(buffer, ir.binary("mul", lane, width), element), element, count, "scratch")

    for lane in range(0, gang.variant.used_lanes, LANES_PER_RUN) if appends else ():
        ir.prefetch(ir.offset(where.at(ir, index(literal("i64", lane))), APPEND_AHEAD))
    gang.each_lane(lambda lane: ir.store(where.at(ir, index(lane)), read(lane), alias), descending=True)
