"""What a kernel does, as far as that decides how it may be compiled and which ways are worth timing."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from cudaemu.compiler.abi import WARP_SIZE
from cudaemu.compiler.effects import MEMORY_OPS
from cudaemu.compiler.ssa import Graph
from cudaemu.compiler.variant import Variant


class Traits(NamedTuple):
    uses_warps: bool  # Its lanes can tell that they run in step.
    needs_whole_warps: bool
    uses_barriers: bool
    independent: bool  # Its threads have no way to work together.
    polls: bool
    has_loops: bool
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
        return cls(
            uses_warps, "collective" in ops, "barrier" in ops, independent, "poll" in ops, bool(graph.loops), size
        )

    def allow(self, variant: Variant) -> Variant:
        """The nearest variant that runs this kernel correctly."""
        if variant.lanes < WARP_SIZE and (self.needs_whole_warps or (self.uses_warps and variant.optimised)):
            variant = replace(variant, lanes=WARP_SIZE)
        if variant.across:
            blocks, rest = divmod(variant.lanes, variant.block[0])
            variant = replace(variant, across=self.independent and blocks > 1 and not rest)
        return variant

    def candidates(self) -> list[str]:
        return ["w64-prefetch"]
