"""Which accesses are meant for synchronisation, and so cannot race with each other."""

from __future__ import annotations

from cudaemu.compiler.effects import MEMORY_OPS, data_args
from cudaemu.compiler.ssa import Graph, Value, backward_slice


def _loads_behind(values: list[Value]) -> set[Value]:
    parts = [value for value in backward_slice(values, through_effects=False) if value.op == "part"]
    sources = {part.args[0] for part in parts}
    return {source for source in sources if source.op == "load"}


def _expected_by_swaps(graph: Graph) -> set[Value]:
    """The first guess of a compare-and-swap loop: the swap fails if it was stale."""
    swaps = [value for value in graph.values() if value.op == "atomic" and value.detail.update.name == "cmpxchg"]
    return _loads_behind([data_args(swap)[0] for swap in swaps])


def _volatile_flags(graph: Graph) -> set[Value]:
    """Volatile accesses count beside a fence or a wait. Elsewhere they stand in for __syncwarp: a race."""
    volatile = [value for value in graph.values() if value.op in MEMORY_OPS and value.detail.order == "volatile"]
    if not volatile:
        return set()
    exits = [
        block.condition
        for block in graph.blocks
        if block.condition and block.loop and any(successor not in block.loop for successor in block.successors)
    ]
    awaited = backward_slice(exits).intersection(volatile)
    if not awaited and not any(value.op == "fence" for value in graph.values()):
        return set()
    tested = backward_slice(block.condition for block in graph.blocks if block.condition).intersection(volatile)
    flags = {load.detail.variable for load in tested if load.detail.space != "global"}
    return {v for v in volatile if v.detail.variable is None or None in flags or v.detail.variable in flags}


def strong_accesses(graph: Graph) -> set[Value]:
    atomic = {
        value for value in graph.values() if value.op in MEMORY_OPS and value.detail.order not in ("", "volatile")
    }
    return atomic | _volatile_flags(graph) | _expected_by_swaps(graph)
