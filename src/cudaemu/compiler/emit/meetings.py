"""Shuffles, votes and reductions within each warp: as vector code, or through the mailbox when lanes are apart."""

from __future__ import annotations

from cudaemu.compiler.abi import WARP_SIZE
from cudaemu.compiler.emit.gang import Gang
from cudaemu.compiler.emit.lanes import Lanes, to_vector, varying
from cudaemu.compiler.emit.services import field
from cudaemu.compiler.llvm import Builder, Operand, literal, literals
from cudaemu.compiler.ssa import Value


def _per_warp(gang: Gang, mask: Operand) -> Operand:
    return gang.ir.bitcast(mask, "i32", gang.lanes // WARP_SIZE)


def active_mask(gang: Gang) -> Lanes:
    ir = gang.ir
    if gang.lanes >= WARP_SIZE:
        return varying(gang.spread(_per_warp(gang, gang.active)))
    first_lane = ir.binary("and", gang.first_thread(), WARP_SIZE - 1)
    return varying(ir.splat(ir.binary("shl", ir.resize(ir.bits_of(gang.active), "i32"), first_lane), gang.lanes))


def _accounted_for(gang: Gang) -> Operand:
    """For each warp, the lanes that are here or will never come."""
    ir = gang.ir
    first_warp = ir.binary("udiv", gang.first_thread(), WARP_SIZE)
    absent = ir.load(ir.offset(field(ir, "absent"), first_warp, "i32"), "i32", gang.lanes // WARP_SIZE, "engine")
    return ir.binary("or", _per_warp(gang, gang.active), absent)


def warps_are_whole(gang: Gang, members: Lanes | None = None) -> Operand:
    """Whether every active lane has its `members` (by default its warp) here, those that have exited aside."""
    ir = gang.ir
    missing = ir.binary("xor", _accounted_for(gang), -1)
    if members and not members.is_uniform:
        awaited = ir.binary("and", gang.spread(missing), to_vector(ir, members))
        return ir.none(gang.only_active(ir.binary("icmp ne", awaited, 0)))
    awaited = ir.binary("and", missing, ir.splat(members.base, missing.lanes)) if members else missing
    running = ir.binary("icmp ne", _per_warp(gang, gang.active), 0)
    return ir.none(ir.binary("and", running, ir.binary("icmp ne", awaited, 0)))


def meet(gang: Gang, meeting: Value, members: Lanes, value: Lanes, source: Lanes) -> Operand:
    """The meeting's result, given that all who take part are active."""
    ir, kind, values = gang.ir, meeting.detail.kind, to_vector(gang.ir, value)
    if kind == "shuffle":
        return _shuffle(gang, values, source)
    if kind == "ballot":
        return ir.binary("and", gang.spread(_per_warp(gang, gang.only_active(values))), to_vector(ir, members))
    op = kind.removeprefix("bit_")
    values = gang.neutral_where_inactive(op, values)
    for distance in (16, 8, 4, 2, 1):
        values = ir.binary(op, values, ir.shuffle(values, [lane ^ distance for lane in range(gang.lanes)]))
    return values


def _shuffle(gang: Gang, values: Operand, source: Lanes) -> Operand:
    ir, warp_starts = gang.ir, [lane - lane % WARP_SIZE for lane in range(gang.lanes)]
    if source.shape and source.shape.is_constant(32):
        sources = source.shape.low_bits(5)
        return ir.shuffle(values, [start + lane for start, lane in zip(warp_starts, sources, strict=True)])
    sources_vector = ir.binary("and", to_vector(ir, source), WARP_SIZE - 1)
    if ir.target.vector_bits == 512:
        return ir.in_chunks(WARP_SIZE, lambda warp, picks: _permute_warp(ir, warp, picks), values, sources_vector)
    buffer = ir.buffer("warp", 4 * gang.lanes)
    ir.store(buffer, values)
    pointers = ir.offset(buffer, ir.binary("add", sources_vector, literals("i32", warp_starts)), "i32")
    return ir.load_masked(pointers, "i32", literal("i1", 1, gang.lanes))


def _permute_warp(ir: Builder, warp: Operand, picks: Operand) -> Operand:
    low, high = ir.slice(warp, 0, 16), ir.slice(warp, 16, 16)
    return ir.in_chunks(16, lambda half: ir.call("llvm.x86.avx512.vpermi2var.d.512", "i32", 16, low, half, high), picks)


def post(gang: Gang, members: Lanes, value: Lanes, source: Lanes) -> None:
    """Leave the active lanes' operands in the mailbox."""
    ir = gang.ir
    for name, operand in (("members", members), ("values", value), ("sources", source)):
        pointer, element = gang.per_thread(name)
        ir.store(pointer, ir.resize(to_vector(ir, operand), element), "", gang.active)


def meet_or_post(meeting: Value, gang: Gang, outcome: Operand, *operands: Lanes) -> None:
    """`outcome` gets the result, and after it whether there is one."""
    ir, together = gang.ir, warps_are_whole(gang, operands[0])
    ir.store(ir.offset(outcome, 4 * gang.lanes), together)
    ir.choose(together, lambda: ir.store(outcome, meet(gang, meeting, *operands)), lambda: post(gang, *operands))


def receive(gang: Gang, uniform: bool) -> Operand:
    ir, results = gang.ir, gang.load_per_thread("results")
    return ir.splat(ir.extract(results, gang.first_active()), gang.lanes) if uniform else results
