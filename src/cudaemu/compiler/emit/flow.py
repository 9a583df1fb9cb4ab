"""Control flow for one gang: the two copies of each block, the moves between them, and stops."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial, reduce

from cudaemu.compiler.abi import CONSTANTS
from cudaemu.compiler.bets import is_decidable
from cudaemu.compiler.debugging.emit import DebugBuilder, Debugger
from cudaemu.compiler.emit.body import Body
from cudaemu.compiler.emit.gang import Gang
from cudaemu.compiler.emit.guards import settle_bet, verdict
from cudaemu.compiler.emit.lanes import Lanes, reshape, to_vector
from cudaemu.compiler.emit.memory import check_early
from cudaemu.compiler.emit.services import BLOCK, call_service, field_at, setting
from cudaemu.compiler.graphs import members
from cudaemu.compiler.llvm import Operand, literal
from cudaemu.compiler.ssa import Block, Value

DONE = "gang.done"


def _record_stop(gang: Gang, own: Operand, resume: Operand, wait: Operand, others_go_on: Operand | None = None) -> None:
    """Lanes that go on keep the strand, so those that stop take a copy."""
    ir, strand = gang.ir, own
    if others_go_on:
        fork = partial(call_service, ir, "fork", "ptr", BLOCK, own)
        (strand,) = ir.choose(ir.binary("xor", others_go_on, 1), lambda: [own], lambda: [fork()], likely=True)
    gang.store_mask(field_at(ir, strand, "Strand", "mask"))
    ir.store(field_at(ir, strand, "Strand", "resume"), resume, "engine")
    ir.store(field_at(ir, strand, "Strand", "wait"), wait, "engine")


class Flow:
    def __init__(self, gang: Gang) -> None:
        self._gang = gang
        self._ir = gang.ir
        self._plan = gang.plan
        self._blocks = gang.plan.graph.blocks
        self._storage = gang.storage
        self._waiting: dict[int, Operand] = {}
        self._nobody = literal("i1", 0, gang.lanes)
        self._debugger = Debugger(gang, gang.ir) if isinstance(gang.ir, DebugBuilder) else None
        self.body = Body(gang, self._stop, self._debugger.effects if self._debugger else {})
        self.waits = gang.ir.alloca("i32")  # The flags of the strands that have stopped in this round.
        self.resume_labels: list[str] = []

    def emit(self) -> None:
        for block in self._blocks:
            if self._debugger:
                self._debugger.enter(block)
            if block in self._plan.whole_blocks:
                self._ir.start(f"whole.{block.index}")
                self._gang.enter(block, None)
                if block in self._plan.guards:
                    self._guard(block)
                undecided = self._undecided(block)
                self.body.emit(leaving_out=undecided)
                self._leave_whole(block, undecided)
            if block in self._plan.masked_entries:
                self._enter_masked(block)
            if block in self._plan.masked_blocks:
                self._emit_masked(block)
        if self._debugger:
            self._debugger.leave()

    def begin(self, lanes: Operand | None) -> None:
        """Start a gang with these lanes, or with all."""
        self._gang.enter(self._blocks[0], lanes)
        if self._debugger:
            self._debugger.begin_thread()
        if self.body.probes:
            self.body.probes.begin_gang()
        if lanes is None:
            self._go_whole(self._blocks[0])
        else:
            self._schedule({0: lanes}, 0, 0)

    # The whole copy.

    def _guard(self, block: Block) -> None:
        """Test the block's bets and addresses. If one fails, the masked copy runs instead."""
        gang, ir, plan = self._gang, self._ir, self._plan
        guards, failed = plan.guards[block], ir.new_label("unguarded")
        for value in block.body:
            if value in plan.whole.bets:
                conditions = [settle_bet(gang, value, plan.whole.bets[value])]
            elif value.site:
                conditions = check_early(gang, value) if value in guards else []
            else:
                conditions = []
                if value in plan.hoisted:
                    gang.compute(value)
            for condition in conditions:
                ir.leave_unless(condition, failed)
        with ir.aside(failed), gang.tentatively(afresh=True):
            self._convert(plan.live_in[block.index])
            ir.store(self._mask_slot(block.index), gang.all_lanes)
            self._clear(plan.frontiers[block.index], plan.live_in[block.index])
            ir.jump(f"body.{block.index}")

    def _convert(self, values: int) -> None:
        """Move values from their homes in the whole copy to those in the masked one."""
        plan = self._plan
        for value in plan.values_in(values):
            if plan.whole[value] != plan.masked[value]:
                self._storage.store(value, reshape(self._ir, self._gang.get(value), plan.masked[value]), None)

    def _undecided(self, block: Block) -> list[Value]:
        """The vectors that only the block's branch needs, if scalars can usually decide it instead."""
        plan, condition = self._plan, block.condition
        if not (condition and condition.block is block and not plan.whole[condition]):
            return []
        if not is_decidable(condition, plan.whole.__getitem__):
            return []
        found: list[Value] = []
        for value in reversed(block.body):
            users = plan.whole.users.get(value, [])
            is_own_vector = value.type == "i1" and not (value.site or plan.whole[value] or plan.bit.get(value))
            if is_own_vector and (value is condition or users) and all(user in found for user in users):
                found.append(value)
        return found[::-1]

    def _leave_whole(self, block: Block, undecided: list[Value]) -> None:
        gang, ir = self._gang, self._ir
        together, may_part = self._plan.outcomes(block)
        if block.condition is None or (len(together) == 1 and not may_part):
            if together:
                self._take_edge(together[0])
            else:
                ir.jump(DONE)
        elif not may_part:
            self._branch(gang.get(block.condition).base, block)
        else:
            if undecided:
                for agreed, successor in zip(verdict(gang, block.condition), together, strict=True):
                    with self._side_exit(agreed):
                        self._take_edge(successor)
                for value in undecided:
                    gang.compute(value)
            taken = gang.only_active(gang.vector(block.condition))
            not_taken = gang.only_active(ir.binary("xor", taken, 1))
            for others, successor in zip((not_taken, taken), () if undecided else together, strict=False):
                with self._side_exit(ir.none(others)):
                    self._take_edge(successor)
            self._part(block, taken, not_taken)

    @contextmanager
    def _side_exit(self, condition: Operand) -> Iterator[None]:
        """If `condition` holds, run the `with` block, which must jump away."""
        with self._ir.side_exit(condition), self._gang.tentatively():
            yield

    def _branch(self, condition: Operand, block: Block) -> None:
        with self._side_exit(condition):
            self._take_edge(block.successors[0])
        self._take_edge(block.successors[1])

    def _take_edge(self, target: Block) -> None:
        """All the active lanes go to `target`."""
        gang, block = self._gang, self._gang.block
        if target.index <= block.index:
            self._heed_stop_request(block)
        if gang.whole and not self._plan.needs_masks(target):
            for phi, lanes in self._incoming(target, whole=True):
                self._storage.store(phi, lanes, None)
            self._ir.jump(f"whole.{target.index}")
        else:
            self._send({target: gang.active})

    def _go_whole(self, block: Block) -> None:
        if self._plan.needs_masks(block):
            self._schedule({block.index: self._gang.all_lanes}, 0, 0)
        else:
            self._ir.jump(f"whole.{block.index}")

    def _part(self, block: Block, taken: Operand, not_taken: Operand) -> None:
        self._send(dict(zip(block.successors, (taken, not_taken), strict=True)))

    def _incoming(self, target: Block, whole: bool) -> list[tuple[Value, Lanes]]:
        gang, shapes = self._gang, self._plan.shapes(whole)
        home = self._plan.sharing.get
        moves = [(phi, arg) for phi, arg in target.incoming(gang.block) if home(phi, phi) is not home(arg)]
        return [(phi, reshape(self._ir, gang.get(arg), shapes[phi])) for phi, arg in moves]

    def _heed_stop_request(self, latch: Block) -> None:
        gang, ir = self._gang, self._ir
        go_on = ir.binary("icmp eq", ir.load(setting(ir, "stop"), "i8", volatile=True), 0)
        ir.require(go_on, lambda: gang.fail(gang.tables.site(self._plan.landmark(latch), "loop")))

    # The masked copy.

    def _mask_slot(self, index: int) -> Operand:
        if index not in self._waiting:
            self._waiting[index] = self._ir.alloca("i1", self._gang.lanes)
        return self._waiting[index]

    def _waiting_at(self, index: int) -> Operand:
        return self._ir.load(self._mask_slot(index), "i1", self._gang.lanes)

    def _send(self, edges: dict[Block, Operand]) -> None:
        """Leave the current block: each mask of lanes waits at its target, and the earliest block goes next."""
        gang, plan, ir, index = self._gang, self._plan, self._ir, self._gang.block.index
        waiting = 0 if gang.whole else plan.frontiers[index]
        copies = [(target, pair) for target in edges for pair in self._incoming(target, whole=False)]
        through = 0
        for target in edges:
            through |= plan.live_in[target.index] & ~plan.set_of(target.phis)
        if gang.whole:
            self._convert(through)
        for target, (phi, lanes) in copies:
            mask = None if gang.whole and len(edges) == 1 else edges[target]
            self._storage.store(phi, lanes, mask, blend=bool(waiting >> target.index & 1))
        arriving = {
            target.index: ir.binary("or", self._waiting_at(target.index), mask) if waiting >> target.index & 1 else mask
            for target, mask in edges.items()
        }
        first = min(
            members(
                (plan.frontiers[index] if gang.whole and len(edges) > 1 else waiting) | sum(1 << n for n in arriving)
            )
        )
        self._schedule(arriving, waiting, first, surely=len(edges) == 1 and first in arriving)

    def _schedule(self, arriving: dict[int, Operand], waiting: int, first: int, surely: bool = True) -> None:
        """Go to block `first`, given the lanes that have just arrived anywhere and the blocks where others may wait."""
        for index, mask in arriving.items():
            self._ir.store(self._mask_slot(index), mask)
        occupied = waiting | sum(1 << index for index in arriving)
        self._clear((self._plan.frontiers[first] | 1 << first) & ~occupied, self._plan.live_in_any(occupied))
        self._ir.jump(f"{'masked' if surely else 'test'}.{first}")

    def _clear(self, blocks: int, defined: int) -> None:
        """Say that no lanes wait at these blocks, so that what they need is undefined unless it is in `defined`."""
        for index in members(blocks):
            self._ir.store(self._mask_slot(index), self._nobody)
        for value in self._plan.values_in(self._plan.live_in_any(blocks) & ~defined & ~self._plan.in_frame):
            self._storage.forget(value, self._plan.masked[value])

    def _skip(self, block: Block) -> None:
        """Go on with whoever is waiting, as no lanes come out of `block`."""
        waiting = self._plan.frontiers[block.index]
        if waiting:
            self._schedule({}, waiting, next(members(waiting)), surely=False)
        else:
            self._ir.jump(DONE)

    def _enter_masked(self, block: Block) -> None:
        gang, ir, plan = self._gang, self._ir, self._plan
        ir.start(f"test.{block.index}")
        if plan.surely_whole(block):
            ir.jump(f"masked.{block.index}")
            ir.start(f"masked.{block.index}")
            ir.jump(f"whole.{block.index}")
            return
        with self._side_exit(ir.none(self._waiting_at(block.index))):
            self._skip(block)
        ir.jump(f"masked.{block.index}")

        ir.start(f"masked.{block.index}")
        gang.enter(block, self._waiting_at(block.index))
        if plan.tries_whole(block):
            self._try_whole(block)
        ir.jump(f"body.{block.index}")

    def _emit_masked(self, block: Block) -> None:
        gang, ir, plan = self._gang, self._ir, self._plan
        ir.start(f"body.{block.index}")
        gang.enter(block, self._waiting_at(block.index))
        self.body.emit()
        if not block.successors:
            self._skip(block)
        elif block.condition is None:
            self._take_edge(block.successors[0])
        elif plan.splits(block, plan.masked):
            condition = gang.vector(block.condition)
            self._part(block, gang.only_active(condition), gang.only_active(ir.binary("xor", condition, 1)))
        else:
            self._branch(gang.get(block.condition).base, block)

    def _try_whole(self, block: Block) -> None:
        """Return to the whole copy if every lane is here, and each value still has the shape that it has there."""
        gang, ir, plan = self._gang, self._ir, self._plan
        with self._side_exit(ir.none(ir.binary("xor", gang.active, gang.all_lanes))):
            agreed, converted = literal("i1", 1), []
            for value in plan.reshaped(block):
                shape, lanes = plan.whole[value], gang.get(value)
                converted.append((value, guess := reshape(ir, lanes, shape)))
                bits = f"i{value.bits}"
                given, guessed = (ir.cast("bitcast", to_vector(ir, held), bits) for held in (lanes, guess))
                agreed = ir.all_of(agreed, ir.none(gang.only_active(ir.binary("icmp ne", given, guessed))))
                if shape and shape.known:
                    low_bits = ir.binary("and", ir.bitcast(guess.base, bits), (1 << shape.known) - 1)
                    agreed = ir.all_of(agreed, ir.binary("icmp eq", low_bits, shape.residue))
            with self._side_exit(agreed):
                for value, lanes in converted:
                    self._storage.store(value, lanes, None)
                ir.jump(f"whole.{block.index}")
            ir.jump(stay := ir.new_label("stay"))
        ir.jump(stay)
        ir.start(stay)

    # Stops.

    def _stop(self, at: Value, wait: str) -> None:
        gang, ir, plan, block = self._gang, self._ir, self._plan, self._gang.block
        if self._debugger:
            self._debugger.wait()
        site = gang.tables.site(at, at.detail if at.op == "poll" else "")
        resume = gang.tables.resume_point(site, self._storage.scalars_of(plan.live_after[at], gang.whole))
        flag, others = literal("i32", CONSTANTS[f"Wait{wait}"]), 0 if gang.whole else plan.others_matter(block)
        operands = [ir.load(self._storage.strand, "ptr"), literal("i32", resume), flag]
        if others:
            operands.append(ir.any(reduce(partial(ir.binary, "or"), map(self._waiting_at, members(others)))))
        if gang.variant.optimised and wait == "Barrier":
            _record_stop(gang, *operands)
        else:
            gang.outline("stop", operands, _record_stop)
        ir.store(self.waits, ir.binary("or", ir.load(self.waits, "i32"), flag))
        if not others:
            ir.jump(DONE)
        else:
            self._skip(block)

        self.resume_labels.append(ir.new_label("resume"))
        ir.start(self.resume_labels[-1])
        if self._debugger:
            self._debugger.resume()
        if gang.whole:
            gang.enter(block, None)
            return
        self._clear(plan.frontiers[block.index], 0)
        bits = ir.load(
            field_at(ir, ir.load(self._storage.strand, "ptr"), "Strand", "mask"), f"i{max(gang.lanes, 64)}", 0, "engine"
        )
        gang.enter(block, ir.bitcast(ir.resize(bits, f"i{gang.lanes}"), "i1", gang.lanes))
