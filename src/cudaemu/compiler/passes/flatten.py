"""If-conversion: short arms with no effects become selects, so that lanes need not part for them."""

from __future__ import annotations

from cudaemu.compiler import ops
from cudaemu.compiler.passes.simplify import merge_blocks
from cudaemu.compiler.passes.structure import order_blocks, remove_predecessor
from cudaemu.compiler.ssa import Block, Graph

MAX_ARM_LENGTH = 12
_COSTLY = frozenset({"udiv", "sdiv", "urem", "srem", "fdiv", "macro"})


def flatten_branches(graph: Graph) -> None:
    while True:
        latches = {loop.latch for loop in graph.loops}
        flattened = [_flatten(block, latches) for block in reversed(graph.blocks) if block.condition]
        if not any(flattened):
            return
        order_blocks(graph)
        merge_blocks(graph)
        order_blocks(graph)


def _is_short_arm(block: Block, latches: set[Block]) -> bool:
    return (
        len(block.predecessors) == len(block.successors) == 1
        and block not in latches
        and not block.phis
        and len(block.body) <= MAX_ARM_LENGTH
        and not any(value.site or value.op in _COSTLY for value in block.body)
    )


def _flatten(block: Block, latches: set[Block]) -> bool:
    assert block.condition
    arms = [successor if _is_short_arm(successor, latches) else None for successor in block.successors]
    ends = [arm.successors[0] if arm else successor for arm, successor in zip(arms, block.successors, strict=True)]
    if ends[0] is not ends[1]:
        return False
    join, sources = ends[0], [arm or block for arm in arms]
    for arm in filter(None, arms):
        for value in arm.body:
            value.block = block
        block.body += arm.body
    positions = [join.predecessors.index(source) for source in sources]
    for phi in join.phis:
        phi.args += (block.place(ops.select(block.condition, *(phi.args[position] for position in positions))),)
    join.predecessors.append(block)
    for source in sources:
        remove_predecessor(join, source)
    block.condition, block.successors = None, [join]
    return True
