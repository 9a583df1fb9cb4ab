"""What a kernel does, as far as that decides how it may be compiled and which ways are worth timing."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from cudaemu.compiler.abi import WARP_SIZE
from cudaemu.compiler.effects import MEMORY_OPS
from cudaemu.compiler.folding import signed
from cudaemu.compiler.ssa import FLOATS, Graph, Loop, backward_slice
from cudaemu.compiler.variant import Variant


class Traits(NamedTuple):
    uses_warps: bool  # Its lanes can tell that they run in step.
    needs_whole_warps: bool
    uses_barriers: bool
    independent: bool  # Its threads have no way to work together.
    polls: bool
    has_loops: bool
    carried_words: int  # The most floating-point state that a loop carries, in 32-bit words.
    size: int

    @classmethod
    def of(cls, graph: Graph) -> Traits:
        effects = [value for value in graph.values() if value.site]
        ops = {value.op for value in effects}
        accesses = [value.detail for value in effects if value.op in MEMORY_OPS]
        in_step = any(access.order == "volatile" and access.space != "local" for access in accesses)
        uses_warps = in_step or bool(ops & {"warp", "active", "collective"})
        shares = graph.shared_end > graph.shared_begin or graph.dynamic_shared
        independent = not (uses_warps or shares or ops & {"barrier", "poll", "call"})
        size = sum(len(block.body) + 1 for block in graph.blocks)
        carried = (sum(phi.bits for phi in loop.header.phis if phi.type in FLOATS) // 32 for loop in graph.loops)
        return cls(
            uses_warps=uses_warps,
            needs_whole_warps="collective" in ops,
            uses_barriers="barrier" in ops,
            independent=independent,
            polls=any(value.op == "poll" and value.detail == "loop" for value in effects),
            has_loops=bool(graph.loops),
            carried_words=max(carried, default=0),
            size=size,
        )

    def allow(self, variant: Variant) -> Variant:
        """The nearest variant that runs this kernel correctly."""
        if variant.lanes < WARP_SIZE and (self.needs_whole_warps or (self.uses_warps and variant.optimised)):
            variant = replace(variant, lanes=WARP_SIZE)
        width = variant.block[0] if variant.block else variant.lanes
        across = variant.across and self.independent and 2 * width <= variant.lanes
        rows = (
            variant.rows
            and not (across or self.uses_warps)
            and width < variant.lanes
            and variant.threads > variant.lanes
        )
        return replace(variant, across=across, rows=rows and variant.lanes % width != 0)


class LoopBounds(NamedTuple):
    """What the ends of a kernel's loops are compared with. The engine guesses from it how long a block will take."""

    parameters: int  # A bit for each of the first 64 words.
    constant: int
    depth: int

    @classmethod
    def of(cls, graph: Graph) -> LoopBounds:
        tests = [
            b.condition for b in graph.blocks if b.condition and b.loop and not all(s in b.loop for s in b.successors)
        ]
        words = {
            value.detail // 4
            for value in backward_slice(tests, through_effects=False)
            if value.op == "parameter" and value.type in ("i32", "i64")
        }
        constants = [
            abs(signed(arg.detail, arg.bits))
            for test in tests
            for arg in test.args
            if arg.op == "const" and arg.type not in FLOATS
        ]
        depths: dict[Loop | None, int] = {None: 0}
        for loop in graph.loops:
            depths[loop] = depths[loop.parent] + 1
        return cls(
            sum(1 << word for word in words if word < 64), min(max(constants, default=0), 1 << 30), max(depths.values())
        )
