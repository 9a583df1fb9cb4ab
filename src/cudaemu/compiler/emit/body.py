"""The values of one block, in one copy."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from contextlib import nullcontext
from functools import partial

from cudaemu.compiler.effects import is_block_barrier
from cudaemu.compiler.emit import meetings
from cudaemu.compiler.emit.atomics import emit_atomic
from cudaemu.compiler.emit.calls import emit_call
from cudaemu.compiler.emit.gang import Gang
from cudaemu.compiler.emit.lanes import Lanes, to_vector, varying
from cudaemu.compiler.emit.memory import emit_load, emit_store
from cudaemu.compiler.emit.probes import Probes
from cudaemu.compiler.emit.services import call_service, field
from cudaemu.compiler.llvm import Operand, literal
from cudaemu.compiler.ssa import Value

POLLS_PER_TURN = 32

# Makes the active lanes wait for "Barrier", "Yield" or "Meeting", and goes on where they resume.
Stop = Callable[[Value, str], None]


class Body:
    def __init__(self, gang: Gang, stop: Stop, more_effects: Mapping[str, Callable[[Value], Lanes | None]]) -> None:
        self._gang = gang
        self._ir = gang.ir
        self._stop = stop
        self.polls_left = gang.ir.alloca("i32")
        self.probes = Probes(gang) if gang.variant.checked else None
        self._parts: dict[Value, list[Lanes]] = {}
        self._effects: dict[str, Callable[[Value], Lanes | list[Lanes] | None]] = {
            "load": lambda value: emit_load(gang, value),
            "store": lambda value: emit_store(gang, value),
            "atomic": lambda value: emit_atomic(gang, value),
            "call": lambda value: emit_call(gang, value),
            "active": lambda _: meetings.active_mask(gang),
            "barrier": self._barrier,
            "warp": self._warp,
            "collective": self._collective,
            "clock": self._clock,
            "fence": self._fence,
            "poll": self._poll,
            "fail": self._fail,
            **more_effects,
        }

    def emit(self, leaving_out: Container[Value] = ()) -> None:
        gang = self._gang
        for value in gang.block.body:
            if value.op == "part":
                gang.put(value, self._parts[value.args[0]][value.detail])
            elif value.site is None:
                if value not in leaving_out:
                    gang.compute(value)
            elif isinstance(result := self._effect(value), list):
                self._parts[value] = result
            elif result:
                gang.put(value, result)

    def _effect(self, value: Value) -> Lanes | list[Lanes] | None:
        with self.probes.around(value) if self.probes else nullcontext():
            return self._effects[value.op](value)

    def _barrier(self, barrier: Value) -> Lanes | None:
        gang = self._gang
        if is_block_barrier(barrier):
            if gang.plan.may_stop(barrier, gang.whole):
                self._stop(barrier, "Barrier")
            return None
        number, threads, flag = map(gang.get, barrier.args)
        return varying(self._through_mailbox(barrier, threads, flag, number))

    def _through_mailbox(self, meeting: Value, members: Lanes, value: Lanes, source: Lanes) -> Operand:
        self._gang.outline("post", [members, value, self._general(source)], meetings.post)
        return self._wait_for_result(meeting)

    def _general(self, source: Lanes) -> Lanes:
        """As a vector, or each constant pattern would have a function of its own."""
        return source if source.is_uniform else varying(to_vector(self._ir, source))

    def _wait_for_result(self, meeting: Value) -> Operand:
        self._stop(meeting, "Meeting")
        return meetings.receive(self._gang, uniform=self._gang.shapes.is_uniform(meeting))

    def _warp(self, meeting: Value) -> Lanes:
        gang, operands = self._gang, [self._gang.get(arg) for arg in meeting.args]
        if gang.whole:
            return varying(meetings.meet(gang, meeting, *operands))
        if not gang.plan.has_vector_form(meeting):
            return varying(self._through_mailbox(meeting, *operands))
        ir, before = self._ir, gang.active
        if gang.variant.optimised:
            together = meetings.warps_are_whole(gang, operands[0])
            meet = partial(meetings.meet, gang, meeting, *operands)
            wait = partial(self._through_mailbox, meeting, *operands)
        else:
            outcome = ir.buffer("outcome", 4 * gang.lanes + 1)
            attempt = partial(meetings.meet_or_post, meeting)
            gang.outline(meeting.detail, [outcome, *operands[:2], self._general(operands[2])], attempt)
            together = ir.load(ir.offset(outcome, 4 * gang.lanes), "i1")
            meet, wait = partial(ir.load, outcome, "i32", gang.lanes), partial(self._wait_for_result, meeting)
        result, active = ir.choose(together, lambda: [meet(), before], lambda: [wait(), gang.active], likely=True)
        self._after_resuming(active)
        return varying(result)

    def _after_resuming(self, active: Operand | None) -> None:
        """Control may have come from the engine, so nothing from before is at hand."""
        self._ir.checkpoint()
        self._gang.enter(self._gang.block, active)

    def _poll(self, poll: Value) -> None:
        gang, ir, before = self._gang, self._ir, self._gang.active
        if poll.detail == "spin":
            with ir.unless(ir.none(gang.only_active(gang.vector(poll.args[0]))), likely=False):
                ir.store(field(ir, "progressed"), literal("i32", 1), "engine")
            self._stop(poll, "Yield")
            return
        left = ir.binary("sub", ir.load(self.polls_left, "i32"), 1)
        ir.store(self.polls_left, left)

        def make_way() -> list[Operand]:
            ir.store(self.polls_left, literal("i32", POLLS_PER_TURN))
            self._stop(poll, "Yield")
            return [gang.active]

        (active,) = ir.choose(ir.binary("icmp sgt", left, 0), lambda: [before], make_way, likely=True)
        self._after_resuming(None if gang.whole else active)

    def _collective(self, value: Value) -> list[Lanes]:
        gang = self._gang
        if not gang.whole:
            self._ir.require(meetings.warps_are_whole(gang), lambda: gang.fail(gang.tables.site(value, "split_warp")))
        return [varying(vector) for vector in value.detail.emit(self._ir, *map(gang.vector, value.args))]

    def _clock(self, value: Value) -> Lanes:
        return Lanes(self._gang.shapes[value], (call_service(self._ir, "clock", "i64"),))

    def _fence(self, fence: Value) -> None:
        self._ir.statement("fence seq_cst" if fence.detail == "gpu" else 'fence syncscope("singlethread") seq_cst')

    def _fail(self, failure: Value) -> None:
        gang, ir = self._gang, self._ir
        ir.store(field(ir, "addresses"), ir.resize(gang.vector(failure.args[0]), "i64"))
        gang.fail(gang.tables.site(failure))
        ir.start(ir.new_label())
