"""SSA construction: variables become values and phis."""

from __future__ import annotations

from collections.abc import Callable

from cudaemu.compiler.folding import constant
from cudaemu.compiler.graphs import members
from cudaemu.compiler.ssa import Block, Graph, Loop, Value


def live_variables(blocks: list[Block]) -> Callable[[Block], list[str]]:
    """Gives, for a block, the variables whose values on entry to it may yet be read."""
    numbers: dict[str, int] = {}
    live = dict.fromkeys(blocks, 0)
    for block in blocks:
        for value in block.body:
            if value.op == "get":
                live[block] |= 1 << numbers.setdefault(value.detail, len(numbers))
    kept = {block: ~sum(1 << numbers[name] for name in block.variables if name in numbers) for block in blocks}
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks):
            bits = live[block]
            for successor in block.successors:
                bits |= live.get(successor, 0) & kept[block]
            if bits != live[block]:
                live[block], changed = bits, True
    names = list(numbers)
    return lambda block: [names[number] for number in members(live[block])]


def _assigned_in(graph: Graph, loop: Loop) -> set[str]:
    return {name for block in graph.blocks[loop.header.index : loop.latch.index + 1] for name in block.variables}


def construct_ssa(graph: Graph) -> None:
    """A variable that is read before it is assigned is zero."""
    live = live_variables(graph.blocks)
    types = {value.detail: value.type for value in graph.values() if value.op == "get"}
    at_end: dict[Block, dict[str, Value]] = {}
    replacements: dict[Value, Value] = {}
    phis: list[tuple[Value, str, Block]] = []

    def value_of(name: str, known: dict[str, Value]) -> Value:
        return known.get(name) or constant(types[name], 0)

    for block in graph.blocks:
        earlier = [at_end[source] for source in block.predecessors if source.index < block.index]
        if len(block.predecessors) == 1 and len(earlier[0]) < 64:
            known = dict(earlier[0])
        else:
            known = {}
            carried = _assigned_in(graph, block.loop) if block.loop and block.loop.header is block else ()
            for name in live(block) if earlier else ():
                first = known[name] = value_of(name, earlier[0])
                if name in carried or any(value_of(name, other) is not first for other in earlier[1:]):
                    known[name] = block.add_phi(types[name])
                    phis.append((known[name], name, block))
        for value in block.body:
            if value.op == "get":
                replacements[value] = value_of(value.detail, known)
        known |= {name: replacements.get(value, value) for name, value in block.variables.items()}
        at_end[block] = known

    for phi, name, block in phis:
        phi.args = tuple([value_of(name, at_end[source]) for source in block.predecessors])
    for block in graph.blocks:
        block.variables = {}
    graph.substitute(replacements)
