"""A kernel's entry point: it takes gangs through a run of blocks, and through the barriers that need no decision."""

from __future__ import annotations

from collections.abc import Callable

from cudaemu.compiler.abi import CONSTANTS
from cudaemu.compiler.analysis import PER_THREAD
from cudaemu.compiler.emit.body import POLLS_PER_TURN
from cudaemu.compiler.emit.flow import DONE, Flow
from cudaemu.compiler.emit.gang import Gang
from cudaemu.compiler.emit.services import BLOCK, common_attributes, field, field_at, setting
from cudaemu.compiler.emit.storage import VECTOR_ALIGNMENT
from cudaemu.compiler.layout import align
from cudaemu.compiler.llvm import Builder, Operand, Target, Unit, literal, literals
from cudaemu.compiler.plan import Plan
from cudaemu.compiler.traits import LoopBounds

RELEASE = Operand("%release", "i32")


def emit_kernel(plan: Plan, target: Target, candidates: list[str], builder: Callable[[Unit, str], Builder]) -> str:
    unit = Unit(target)
    attributes = common_attributes(target)
    gang = Gang(builder(unit, f"internal i32 @run({BLOCK}, {RELEASE}) {attributes}"), plan)
    flow = Flow(gang)
    gang.ir.jump("launch")
    flow.emit()
    loops = _Loops(gang, flow)
    if flow.resume_labels:
        loops.emit_rounds()
    else:
        loops.emit_straight()
    gang.ir.finish()

    graph, variant, bounds = plan.graph, plan.variant, LoopBounds.of(plan.graph)
    gang.tables.define(
        unit,
        {
            "candidates": gang.tables.text(" ".join(candidates)),
            "variables": gang.tables.text(graph.variables),
            "operations": plan.traits.size,
            "lanes": variant.lanes,
            "lanes_per_block": variant.lanes_per_block,
            "strand_size": gang.storage.strand_size,
            "frame_size": loops.frame_size,
            "shared_begin": graph.shared_begin,
            "shared_end": graph.shared_end,
            "local_size": graph.local_size,
            "stack_ratio": graph.stack_ratio,
            "flushes_subnormals": int(graph.flushes_subnormals),
            "loop_parameters": bounds.parameters,
            "loop_constant": bounds.constant,
            "loop_depth": bounds.depth,
            "polls": int(plan.traits.polls),
            "reads_tids": int(any(name not in variant.coordinates for name in PER_THREAD)),
        },
    )
    return unit.text()


class _Loops:
    def __init__(self, gang: Gang, flow: Flow) -> None:
        self._gang = gang
        self._flow = flow
        self._ir = gang.ir
        self._variant = gang.variant
        self.frame_size = align(gang.storage.frame_size, VECTOR_ALIGNMENT)

    def _gang_count(self) -> Operand:
        return literal("i32", self._variant.gangs) if self._variant.gangs else setting(self._ir, "gangs")

    def _set(self, slot: Operand, name: str, value: Operand) -> None:
        """Keep the Block up to date too, for the engine's reports."""
        self._ir.store(slot, value)
        self._ir.store(field(self._ir, name), value, "engine")

    def _step(self, slot: Operand, amount: int, end: Operand) -> tuple[Operand, Operand]:
        """The next value of a counter, and whether it is before `end`."""
        following = self._ir.binary("add", self._ir.load(slot, "i32"), amount)
        return following, self._ir.binary("icmp ult", following, end)

    def _begin_gang(self) -> None:
        """Start with the lanes that have a thread."""
        gang, ir, variant = self._gang, self._ir, self._variant
        if variant.always_whole:
            self._flow.begin(None)
            return
        if variant.across:
            blocks = ir.binary("sub", setting(ir, "end_x"), ir.load(gang.block_x_slot, "i32"))
            present = ir.binary("mul", ir.binary("umin", blocks, variant.blocks_per_gang), variant.lanes_per_block)
        else:
            present = ir.binary("sub", setting(ir, "threads"), gang.first_thread())
        if variant.optimised:
            with ir.side_exit(ir.binary("icmp uge", present, variant.used_lanes)):
                self._flow.begin(None)
        self._flow.begin(ir.binary("icmp ult", literals("i32", range(gang.lanes)), ir.splat(present, gang.lanes)))

    def emit_straight(self) -> None:
        """No gang ever stops. If gangs share nothing, those that are neighbours in memory run one after another."""
        gang, ir = self._gang, self._ir
        ir.start("launch")
        first_block = ir.load(field(ir, "ctaid_x"), "i32")
        blocks = (gang.block_x_slot, "ctaid_x", first_block, self._variant.blocks_per_gang, setting(ir, "end_x"))
        gangs = (gang.number_slot, "gang", literal("i32", 0), 1, self._gang_count())
        along_rows = (
            self._variant.block
            and self._variant.block[0] < self._variant.threads
            and self._variant.lanes >= self._variant.block[0]
        )
        counters = (blocks, gangs) if along_rows and gang.plan.traits.independent else (gangs, blocks)
        for slot, name, first, _, _ in counters:
            self._set(slot, name, first)
        ir.jump("gang.begin")
        ir.start("gang.begin")
        self._begin_gang()

        ir.start(DONE)
        for slot, name, first, amount, end in counters:
            following, more = self._step(slot, amount, end)
            with ir.side_exit(more):
                self._set(slot, name, following)
                ir.jump("gang.begin")
            self._set(slot, name, first)
        ir.statement("ret i32 0")

    def emit_rounds(self) -> None:
        """A round gives each strand that can run one turn. While all wait at a plain barrier, another follows."""
        gang, ir, flow, storage = self._gang, self._ir, self._flow, self._gang.storage
        release, position, count = ir.alloca("i32"), ir.alloca("i32"), ir.alloca("i32")
        zero = literal("i32", 0)
        ir.start("launch")
        ir.store(release, RELEASE)
        ir.store(gang.block_x_slot, ir.load(field(ir, "ctaid_x"), "i32"))
        ir.store(count, ir.load(field(ir, "strand_count"), "i32"))
        ir.store(flow.body.polls_left, literal("i32", POLLS_PER_TURN))
        ir.jump("round")

        ir.start("round")
        ir.store(flow.waits, zero)
        ir.store(position, zero)
        ir.jump("turn")

        ir.start("turn")
        index, released = ir.load(position, "i32"), ir.load(release, "i32")
        strand = ir.offset(setting(ir, "strands"), ir.resize(ir.binary("mul", index, storage.strand_size), "i64"))
        wait_field, gang_field = (field_at(ir, strand, "Strand", name) for name in ("wait", "gang"))
        ir.store(storage.strand, strand)

        def take_turn(number: Operand) -> None:
            self._set(gang.number_slot, "gang", number)
            frame = ir.binary("mul", ir.resize(gang.number(), "i64"), self.frame_size)
            ir.store(storage.frame, ir.offset(setting(ir, "frames"), frame))
            ir.store(wait_field, zero, "engine")

        with ir.side_exit(ir.binary("icmp eq", released, 0)):
            ir.store(gang_field, ir.resize(index, "i64"), "engine")
            take_turn(index)
            self._begin_gang()
        wait = ir.load(wait_field, "i32", 0, "engine")
        with ir.side_exit(ir.binary("icmp eq", ir.binary("and", wait, released), 0)):
            ir.store(flow.waits, ir.binary("or", ir.load(flow.waits, "i32"), wait))
            ir.jump(DONE)
        take_turn(ir.resize(ir.load(gang_field, "i64", 0, "engine"), "i32"))
        resume = ir.load(field_at(ir, strand, "Strand", "resume"), "i32", 0, "engine")
        cases = " ".join(f"i32 {number}, label %{label}" for number, label in enumerate(flow.resume_labels))
        ir.statement(f"switch {resume}, label %never [{cases}]")
        ir.start("never")
        ir.statement("unreachable")

        ir.start(DONE)
        following, more = self._step(position, 1, ir.load(count, "i32"))
        ir.store(position, following)
        with ir.side_exit(more):
            ir.jump("turn")
        waits = ir.binary("or", ir.load(flow.waits, "i32"), ir.load(field(ir, "pending"), "i32", 0, "engine"))
        ir.store(release, waits)
        with ir.side_exit(ir.binary("icmp eq", waits, CONSTANTS["WaitBarrier"])):
            ir.jump("round")
        with ir.side_exit(ir.binary("icmp ne", waits, 0)):
            ir.statement(f"ret {waits}")
        following, more = self._step(gang.block_x_slot, 1, setting(ir, "end_x"))
        with ir.side_exit(more):
            self._set(gang.block_x_slot, "ctaid_x", following)
            ir.jump("round")
        ir.statement("ret i32 0")
