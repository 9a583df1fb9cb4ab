"""Puts blocks in the order in which divergent lanes will run them, and gives every cycle the form of a Loop."""

from __future__ import annotations

import heapq

from cudaemu.compiler import ops
from cudaemu.compiler.folding import constant
from cudaemu.compiler.graphs import strong_components
from cudaemu.compiler.ssa import Block, Graph, Loop, Value


def order_blocks(graph: Graph) -> None:
    """Drop unreachable blocks. Order the rest topologically, back edges aside, with each loop's blocks together.

    Loops gain a single entry and a single latch. That takes variables, so it first runs before SSA construction.
    """
    for index, block in enumerate(graph.blocks):
        block.index = index
    components = strong_components(graph.blocks[:1], lambda block: block.successors)
    reached = {block for component in components for block in component}
    for block in reached:
        for predecessor in [predecessor for predecessor in block.predecessors if predecessor not in reached]:
            remove_predecessor(block, predecessor)
    graph.blocks, graph.loops = [], []
    _arrange(graph, components, None)
    for index, block in enumerate(graph.blocks):
        block.index = index


def remove_predecessor(block: Block, predecessor: Block) -> None:
    position = block.predecessors.index(predecessor)
    del block.predecessors[position]
    for phi in block.phis:
        phi.args = phi.args[:position] + phi.args[position + 1 :]


def dominators(graph: Graph) -> list[int]:
    """For each block, the set of those that dominate it, a bit for each index."""
    found: list[int] = []
    for block in graph.blocks:
        common = -1 if block.index else 0
        for predecessor in block.predecessors:
            if predecessor.index < block.index:
                common &= found[predecessor.index]
        found.append(common | 1 << block.index)
    return found


def _arrange(graph: Graph, components: list[list[Block]], loop: Loop | None) -> None:
    for component in _in_source_order(components, loop):
        first = component[0]
        if len(component) == 1 and first not in first.successors:
            first.loop = loop
            graph.blocks.append(first)
            continue
        members = dict.fromkeys(component)
        header, approaches = _single_entry(members, len(graph.loops))
        for block in approaches:
            block.loop = loop
        graph.blocks += approaches
        inner = Loop(header, _single_latch(members, header), loop)
        graph.loops.append(inner)
        _arrange(graph, _without_back_edge(members, header), inner)


def _without_back_edge(members: dict[Block, None], header: Block) -> list[list[Block]]:
    return strong_components([header], lambda block: [s for s in block.successors if s in members and s is not header])


def _in_source_order(components: list[list[Block]], loop: Loop | None) -> list[list[Block]]:
    """Of all topological orders, the nearest to the source's, except that failures come as early as they can."""
    number = {block: index for index, component in enumerate(components) for block in component}
    header = loop and loop.header
    following = [
        [number[s] for b in component for s in b.successors if s is not header and number.get(s, index) != index]
        for index, component in enumerate(components)
    ]
    waiting_for = [0] * len(components)
    for targets in following:
        for target in targets:
            waiting_for[target] += 1

    def rank(component: list[Block]) -> int:
        body = component[0].body
        return -1 if body and body[-1].op == "fail" else min(block.index for block in component)

    ordered, ready = [], [(0, 0)]
    while ready:
        _, index = heapq.heappop(ready)
        ordered.append(components[index])
        for target in following[index]:
            waiting_for[target] -= 1
            if not waiting_for[target]:
                heapq.heappush(ready, (rank(components[target]), target))
    return ordered


def _new_block(near: Block) -> Block:
    block = Block()
    block.index = near.index
    return block


def _redirect(source: Block, old: Block, new: Block) -> None:
    assert not old.phis
    source.successors[source.successors.index(old)] = new
    old.predecessors.remove(source)
    new.predecessors.append(source)


def _single_entry(members: dict[Block, None], serial: int) -> tuple[Block, list[Block]]:
    """A cycle with several entries gets a new header, which sends each thread on to the one that it wanted.

    Returns the header, and the new blocks that lead to it from outside.
    """
    entries = [block for block in members if any(source not in members for source in block.predecessors)]
    if len(entries) == 1:
        return entries[0], []
    variable, header = f"$entry{serial}", _new_block(entries[0])
    approaches = []
    for number, entry in enumerate(entries):
        for source in list(entry.predecessors):
            chooser = _new_block(source)
            chooser.variables[variable] = constant("i32", number)
            _redirect(source, entry, chooser)
            chooser.jump(header)
            if source in members:
                members[chooser] = None
            else:
                approaches.append(chooser)
    test = header
    for number, entry in enumerate(entries[:-1]):
        following = _new_block(entry)
        test.jump(entry, following, condition=ops.icmp("eq", Value("get", "i32", (), variable), number))
        members[test] = None
        test = following
    test.jump(entries[-1])
    members[test] = None
    return header, approaches


def _single_latch(members: dict[Block, None], header: Block) -> Block:
    sources = [source for source in header.predecessors if source in members]
    if len(sources) == 1 and len(sources[0].successors) == 1 and sources[0] is not header:
        return sources[0]
    latch = _new_block(header)
    for source in sources:
        _redirect(source, header, latch)
    latch.jump(header)
    members[latch] = None
    return latch
