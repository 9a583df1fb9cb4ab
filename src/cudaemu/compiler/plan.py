"""What to emit for a variant: which copies of each block can run, and where each value is kept between blocks."""

from __future__ import annotations

from collections.abc import Iterator

from cudaemu.compiler.abi import WARP_SIZE
from cudaemu.compiler.analysis import FULL_WARP, PER_THREAD, Divergence, Shapes
from cudaemu.compiler.coalescing import share_frame_slots
from cudaemu.compiler.effects import address_args, is_block_barrier
from cudaemu.compiler.graphs import members
from cudaemu.compiler.groups import find_bundles, find_groups
from cudaemu.compiler.shapes import Shape
from cudaemu.compiler.ssa import Block, Graph, Site, Value, backward_slice
from cudaemu.compiler.traits import Traits
from cudaemu.compiler.variant import Variant

_LEAVES = frozenset({"const", "special", "parameter", "symbol"})

# What is known of a gang on its way into the masked copy of a block.
ALL_ACCOUNTED_FOR, SOME_MISSING = 1, 2


class Plan(Divergence):
    def __init__(self, graph: Graph, traits: Traits, variant: Variant) -> None:
        super().__init__(graph, variant)
        self.graph = graph
        self.traits = traits
        self.variant = variant
        self.invariant = self._find_invariants()
        self._find_live_values()
        self._exits = sum(1 << block.index for block in graph.blocks if not block.successors and not block.body)
        self.whole_blocks: set[Block] = set()
        self.masked_blocks: set[Block] = set()  # Those whose body is emitted,
        self.masked_entries: dict[Block, int] = {}  # and those that the masked copy comes to at all.
        self.groups = find_groups(graph)
        self.bundles = find_bundles(graph, self.groups) if variant.optimised else {}
        self.guards = {block: guards for block in graph.blocks if (guards := self._find_guards(block))}
        self.hoisted = {value for block in self.guards for value in self._needed_by_guards(block)}
        self._guarded_loops = {loop.header for loop in graph.loops if any(block in loop for block in self.guards)}
        self._find_reachable_copies()
        self.in_frame = self._find_values_that_outlive_a_stop()
        self.sharing = share_frame_slots(self)
        self.used = {*self.masked.users, *(block.condition for block in graph.blocks)}

    def shapes(self, whole: bool) -> Shapes:
        return self.whole if whole else self.masked

    def landmark(self, latch: Block) -> Value:
        """An effect whose place in the source stands for a loop: the last in it, or else the kernel's first."""
        blocks = [*reversed(self.graph.blocks[: latch.index + 1]), *self.graph.blocks[latch.index :]]
        nowhere = Value("poll", "void")
        nowhere.site = Site("bra", 0, None, self.graph.name)
        return next((value for block in blocks for value in reversed(block.body) if value.site), nowhere)

    # Liveness. A set of values is an integer, with a bit for each of `self.stored`.

    def _find_invariants(self) -> set[Value]:
        """The values that are the same for the whole launch. They are computed once, and need no storage."""
        found: set[Value] = set()
        for block in self.graph.blocks:
            for value in block.body:
                varies = value.op == "special" and (value.detail in PER_THREAD or value.detail.startswith("ctaid"))
                if not (value.site or varies) and all(arg.op == "const" or arg in found for arg in value.args):
                    found.add(value)
        return found

    def _needs_storage(self, value: Value) -> bool:
        if value.op in _LEAVES or value in self.invariant or value.type == "void":
            return False
        shape = self.masked[value]
        return not (shape and shape.is_constant(value.bits))

    def _find_live_values(self) -> None:
        blocks = self.graph.blocks
        self.stored: list[Value] = []
        self.bit: dict[Value, int] = {}

        def use(value: Value) -> int:
            if value not in self.bit:
                self.bit[value] = 1 << len(self.stored) if self._needs_storage(value) else 0
                self.stored += [value] * bool(self.bit[value])
            return self.bit[value]

        # A phi counts as defined on the edges that lead to it.
        self.live_in, on_edges = [0] * len(blocks), [0] * len(blocks)
        for block in blocks:
            stops = any(value.op in ("barrier", "warp", "poll") for value in block.body)
            for arg in [arg for value in block.body for arg in value.args] + [*filter(None, [block.condition])]:
                if arg.block is not block or arg.op == "phi":
                    self.live_in[block.index] |= use(arg)
                elif stops:
                    use(arg)
            for successor in block.successors:
                for phi, arg in successor.incoming(block):
                    use(phi)
                    on_edges[block.index] |= use(arg)

        phis = [self.set_of(block.phis) for block in blocks]
        defined = [self.set_of(block.body) for block in blocks]
        self.live_out = on_edges
        changed = True
        while changed:
            changed = False
            for block in reversed(blocks):
                index = block.index
                for successor in block.successors:
                    self.live_out[index] |= self.live_in[successor.index] & ~phis[successor.index]
                if added := self.live_out[index] & ~defined[index] & ~self.live_in[index]:
                    self.live_in[index] |= added
                    changed = True

    def set_of(self, values: list[Value] | tuple[Value, ...]) -> int:
        bits = 0
        for value in values:
            bits |= self.bit.get(value, 0)
        return bits

    def values_in(self, bits: int) -> Iterator[Value]:
        return map(self.stored.__getitem__, members(bits))

    def live_in_any(self, blocks: int) -> int:
        bits = 0
        for index in members(blocks):
            bits |= self.live_in[index]
        return bits

    # Stops: the places where lanes may save their state and return to the engine.

    def needs_masks(self, block: Block) -> bool:
        """Whether the engine may let some of the lanes that stop in this block go on without the others."""
        return any(value.op in ("barrier", "warp") and not self._is_simple(value) for value in block.body)

    def _is_simple(self, meeting: Value) -> bool:
        return is_block_barrier(meeting) if meeting.op == "barrier" else self.has_vector_form(meeting)

    def has_vector_form(self, meeting: Value) -> bool:
        kind = meeting.detail.kind
        of_whole_warps = kind != "match" and meeting.args[0].constant == FULL_WARP
        vectorised = self.variant.lanes >= WARP_SIZE
        return vectorised and (kind in ("shuffle", "ballot") or of_whole_warps)

    def may_stop(self, value: Value, whole: bool) -> bool:
        if value.op == "barrier":
            return not (whole and self.variant.gangs == 1)
        return value.op == "poll" or (value.op == "warp" and not whole)

    def _find_values_that_outlive_a_stop(self) -> int:
        self.live_after: dict[Value, int] = {}
        outliving = 0
        for block in self.graph.blocks:
            copies = [True] * (block in self.whole_blocks) + [False] * (block in self.masked_blocks)
            stops = {value for value in block.body if value.site and any(self.may_stop(value, c) for c in copies)}
            live = self.live_out[block.index] | self.set_of((block.condition,) if block.condition else ())
            for value in reversed(block.body) if stops else ():
                live &= ~self.bit.get(value, 0)
                if value in stops:
                    self.live_after[value] = live
                    outliving |= live
                live |= self.set_of(value.args)
        return outliving

    # Moving between the copies.

    def others_matter(self, block: Block) -> int:
        """The block's frontier, less the places where lanes only wait to exit."""
        return self.frontiers[block.index] & ~self._exits

    def _find_guards(self, block: Block) -> list[Value]:
        """The bets, and the first accesses of groups, that the whole copy tests at its top.

        What follows is then free of checks and their slow paths.
        """

        def is_at_hand(value: Value) -> bool:
            return bool(self.whole[value]) and (value in self.early or value.block is not block or value.op == "phi")

        def is_testable(access: Value) -> bool:
            is_first = access.detail.space in ("global", "generic") and self.groups[access][0] is access
            return is_first and all(map(is_at_hand, address_args(access)))

        if not self.variant.optimised:
            return []
        return [v for v in block.body if v in self.whole.bets or (v.op in ("load", "store") and is_testable(v))]

    def _needed_by_guards(self, block: Block) -> set[Value]:
        roots = (arg for value in self.guards[block] for arg in (address_args(value) if value.site else value.args))
        return {value for value in backward_slice(roots, within=block) if value.block is block and value.op != "phi"}

    def reshaped(self, block: Block) -> list[Value]:
        """The live values that must be tested before the whole copy can take over at `block`."""
        if self.whole is self.masked:
            return []
        return [value for value in self.values_in(self.live_in[block.index]) if self.whole[value] != self.masked[value]]

    def tries_whole(self, block: Block) -> bool:
        """Whether the masked copy looks, on reaching this block, for all the lanes being there."""
        near_stop = any(value.op == "barrier" for value in block.body) or any(
            value.op in ("barrier", "warp") for source in block.predecessors for value in source.body
        )
        # Within a loop that would give the whole copy's loop a second entry, so it waits for the header.
        after_guard = any(s in self.guards and (s.loop is None or block not in s.loop) for s in block.predecessors)
        return (
            self.variant.optimised
            and (block in self.joins or near_stop or after_guard or block in self._guarded_loops)
            and not (self.others_matter(block) or self._exits >> block.index & 1 or self.needs_masks(block))
            and all(probe_lanes(self.whole[value]) is not None for value in self.reshaped(block))
        )

    def surely_whole(self, block: Block) -> bool:
        return (
            self.masked_entries[block] == ALL_ACCOUNTED_FOR
            and not self.frontiers[block.index]
            and not self.reshaped(block)
            and self.tries_whole(block)
        )

    def outcomes(self, block: Block) -> tuple[list[Block], bool]:
        """Where all lanes may go together from the whole copy of `block`, and whether they may part instead."""
        shape = block.condition and self.whole[block.condition]
        if shape and shape.is_constant(1):
            taken = set(shape.low_bits(1)[: self.variant.used_lanes])
            return ([], True) if len(taken) > 1 else ([block.successors[1 - taken.pop()]], False)
        return block.successors, self.splits(block, self.whole)

    def _find_reachable_copies(self) -> None:
        blocks, entries = self.graph.blocks, self.masked_entries

        def reach_masked(block: Block, state: int) -> None:
            entries[block] = max(entries.get(block, 0), state)

        def reach_whole(block: Block) -> None:
            if self.needs_masks(block):
                reach_masked(block, ALL_ACCOUNTED_FOR)
            else:
                self.whole_blocks.add(block)

        def leave_masked(block: Block, state: int, may_stop: bool) -> None:
            waiting, targets = self.frontiers[block.index], [1 << successor.index for successor in block.successors]
            for outcome in [0] * may_stop + ([sum(targets)] if self.splits(block, self.masked) else targets):
                if waiting | outcome:
                    reach_masked(blocks[next(members(waiting | outcome))], state)

        if self.variant.optimised:
            reach_whole(blocks[0])
        if not self.variant.always_whole:
            reach_masked(blocks[0], SOME_MISSING)
        before = None
        while before != (now := (len(self.whole_blocks), len(self.masked_blocks), sum(entries.values()))):
            before = now
            for block in blocks:
                if block in entries and self.tries_whole(block):
                    reach_whole(block)
                if block in self.whole_blocks and block in self.guards:
                    self.masked_blocks.add(block)
                if block in entries and not self.surely_whole(block):
                    self.masked_blocks.add(block)
                if block in self.masked_blocks:
                    stops = any(self.may_stop(value, whole=False) for value in block.body if value.site)
                    leave_masked(block, SOME_MISSING if stops else entries.get(block, ALL_ACCOUNTED_FOR), may_stop=True)
                if block in self.whole_blocks:
                    together, may_part = self.outcomes(block)
                    for successor in together:
                        reach_whole(successor)
                    if may_part:
                        leave_masked(block, ALL_ACCOUNTED_FOR, may_stop=False)


def probe_lanes(shape: Shape | None) -> list[int] | None:
    """For each stride, a lane that shows its coefficient alone; None if some stride has no such lane."""
    strides = shape.strides if shape else ()
    lanes = list(zip(*(stride.values for stride in strides), strict=True))
    wanted = [tuple(int(other is stride) for other in strides) for stride in strides]
    return [lanes.index(unit) for unit in wanted] if all(unit in lanes for unit in wanted) else None
