"""Which values vary across a gang, where its lanes part, and where they wait for each other.

A kernel's code has two copies. In the *whole* copy every lane is running. Where a branch really splits them, control
moves to the *masked* copy, which runs the earliest block that has lanes waiting, until all are together again. Each
copy has its own shapes: lanes that have never parted keep theirs through a join.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Container, Iterator
from functools import cache

from cudaemu.compiler import shapes
from cudaemu.compiler.abi import WARP_SIZE
from cudaemu.compiler.bets import Bet, early_values, place_bet, worth_betting_on
from cudaemu.compiler.effects import address_args
from cudaemu.compiler.shapes import Shape
from cudaemu.compiler.ssa import BITS, Block, Graph, Value
from cudaemu.compiler.variant import Variant

FULL_WARP = (1 << WARP_SIZE) - 1
PER_THREAD = ("thread", "tid.x", "tid.y", "tid.z")


@cache
def _special_shape(name: str, variant: Variant) -> Shape | None:
    if name == "ctaid.x" and variant.across:
        return Shape(shapes.pattern(lane // variant.lanes_per_block for lane in range(variant.lanes)))
    if name not in PER_THREAD:
        return shapes.uniform(variant.lanes)
    coordinate = variant.coordinates.get(name)
    return coordinate and Shape(shapes.pattern(coordinate.offsets), (), shapes.trailing_zeros(coordinate.multiple, 32))


class Shapes:
    """The shape of every value, given the phis that take different inputs in different lanes."""

    def __init__(
        self, graph: Graph, variant: Variant, fallback: Shapes | None = None, open_to_bets: Container[Value] = ()
    ) -> None:
        self._variant = variant
        self._uniform = shapes.uniform(variant.lanes)
        self._fallback = fallback
        self._values = list(graph.values())
        self._position = {value: position for position, value in enumerate(self._values)}
        self.users: dict[Value, list[Value]] = fallback.users if fallback else graph.users()
        self._shapes: dict[Value, Shape | None] = {}
        self._open_to_bets = open_to_bets
        self.bets: dict[Value, Bet] = {}
        self.blended: set[Value] = set()

    def __getitem__(self, value: Value) -> Shape | None:
        if value.op == "const":
            return shapes.uniform(self._variant.lanes, value.bits, value.detail)
        return self._shapes[value]

    def is_uniform(self, value: Value) -> bool:
        shape = self[value]
        return shape is not None and shape.is_uniform

    def solve(self, blended: set[Value]) -> None:
        """Take in more blended phis, and propagate."""
        pending = sorted(map(self._position.__getitem__, blended if self._shapes else self._values))
        queued = set(pending)
        self.blended |= blended
        while pending:
            position = heapq.heappop(pending)
            queued.remove(position)
            value = self._values[position]
            shape = self._infer(value)
            if shape is None and self._variant.lanes == 1:
                shape = self._uniform
            elif shape is None and self._fallback:
                shape = self._fallback[value]
            if value in self._open_to_bets:
                shape = self._improve(value, shape)
            if self._shapes.get(value, False) != shape:
                self._shapes[value] = shape
                for user in self._dependents(value):
                    if (later := self._position[user]) not in queued:
                        queued.add(later)
                        heapq.heappush(pending, later)

    def _dependents(self, value: Value) -> Iterator[Value]:
        """A bet on a select looks through its condition, to what is compared."""
        for user in self.users.get(value, ()):
            yield user
            if self._open_to_bets and user.type == "i1" and user.op != "phi" and self._shapes.get(user, 0) is None:
                yield from self._dependents(user)

    def _improve(self, value: Value, proven: Shape | None) -> Shape | None:
        self.bets.pop(value, None)
        bet = place_bet(value, self.__getitem__)
        if bet and (proven is None or (bet.kind == "positive" and not proven.is_constant(value.bits))):
            self.bets[value] = bet
            return bet.shape
        return proven

    def _infer(self, value: Value) -> Shape | None:
        if value.op == "phi":
            if value in self.blended:
                return None
            inputs = [self[arg] for arg in (value, *value.args) if arg.op == "const" or arg in self._shapes]
            shape = inputs[0]
            for other in inputs[1:]:
                shape = shapes.join(shape, other)
            return shape
        if value.site:
            return self._uniform if self._gives_uniform(value) else None
        if value.op == "part":
            return self[value.args[0]]
        if not value.args:
            return _special_shape(value.detail, self._variant) if value.op == "special" else self._uniform
        operands = tuple([self[arg] for arg in value.args])
        if None in operands:
            return None
        return shapes.transfer(value.op, value.bits, tuple([BITS[arg.type] for arg in value.args]), operands)

    def _gives_uniform(self, effect: Value) -> bool:
        if effect.op == "load":
            # The same generic address may be a different word of local memory in each lane.
            is_shared_by_all = effect.detail.space in ("global", "shared") or effect.detail.origin is not None
            return is_shared_by_all and all(map(self.is_uniform, address_args(effect)))
        if effect.op == "warp" and self._variant.lanes == WARP_SIZE and effect.args[0].constant == FULL_WARP:
            return effect.detail.kind != "match" and self.is_uniform(effect.args[2])
        return effect.op == "clock" or (effect.op == "active" and self._variant.lanes == WARP_SIZE)


def find_frontiers(graph: Graph, diverges: Callable[[Block], bool]) -> list[int]:
    """For each block, the set of later blocks where other lanes may be waiting while it runs."""
    frontiers = [0] * len(graph.blocks)
    changed = True
    while changed:
        changed = False
        for block in graph.blocks:
            waiting, targets = frontiers[block.index], [1 << successor.index for successor in block.successors]
            # With no lanes to send on, because the block was skipped or they have stopped, only the frontier is left.
            for outcome in (0, *([sum(targets)] if diverges(block) else targets)):
                candidates = waiting | outcome
                if candidates:
                    following = (candidates & -candidates).bit_length() - 1
                    rest = candidates & (candidates - 1)
                    if rest & ~frontiers[following]:
                        frontiers[following] |= rest
                        changed |= following <= block.index
    return frontiers


class Divergence:
    def __init__(self, graph: Graph, variant: Variant) -> None:
        self.masked = Shapes(graph, variant)
        self.masked.solve(set())
        while True:
            self.frontiers = find_frontiers(graph, lambda block: self.splits(block, self.masked))
            self.joins = {
                successor
                for block in graph.blocks
                for successor in block.successors
                if self.frontiers[block.index] >> successor.index & 1
            }
            blended = {phi for block in self.joins for phi in block.phis}
            if blended <= self.masked.blended:
                break
            self.masked.solve(blended - self.masked.blended)

        self.whole = self.masked
        self.early: set[Value] = set()
        if variant.optimised and variant.lanes > 1:
            # A lost bet keeps lanes masked, so only addresses are worth it. The first is that lanes stay together.
            self.early, worthwhile = early_values(graph), worth_betting_on(graph)
            self.whole = Shapes(graph, variant, self.masked, worthwhile & self.early if variant.bets else ())
            self.whole.solve(blended - worthwhile)
        elif variant.optimised:
            self.early = early_values(graph)

    @staticmethod
    def splits(block: Block, copy: Shapes) -> bool:
        return block.condition is not None and not copy.is_uniform(block.condition)
