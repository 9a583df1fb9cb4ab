"""What loops need so that lanes can leave them at different times, and wait in them."""

from __future__ import annotations

from cudaemu.compiler.passes.structure import dominators
from cudaemu.compiler.ssa import Block, Graph, Loop, Value, backward_slice


def _observes_others(value: Value) -> bool:
    return value.op in ("atomic", "clock", "call") or (value.op == "load" and bool(value.detail.order))


def mark_polling(graph: Graph) -> None:
    """A loop that branches on what other threads may change could be waiting for them. Let it make way."""
    observers = [value for value in graph.values() if _observes_others(value)]
    for loop in graph.loops:
        inside = [value for value in observers if value.block and value.block in loop]
        if not inside:
            continue
        blocks = graph.blocks[loop.header.index : loop.latch.index + 1]
        deciding = backward_slice(block.condition for block in blocks if block.condition)
        # With a barrier in the loop, one thread may watch and tell the others through plain shared memory.
        relays = any(value.op == "barrier" for block in blocks for value in block.body)
        if watcher := next((value for value in inside if relays or value in deciding), None):
            poll = Value("poll", "void")
            poll.site = watcher.site
            loop.latch.place(poll)


def close_loops(graph: Graph) -> None:
    """Pass each value that outlives its loop through a phi at the exit, where each lane keeps its own last one."""
    dominated_by = dominators(graph)
    for loop in reversed(graph.loops):
        _close(graph, loop, dominated_by)


def _close(graph: Graph, loop: Loop, dominated_by: list[int]) -> None:
    reaching: dict[tuple[Value, Block], Value] = {}
    unfilled: list[tuple[Value, Value, Block]] = []

    def escapes(value: Value) -> bool:
        return value.block is not None and value.block in loop

    def at(value: Value, block: Block) -> Value:
        """What stands for `value` in `block`: a phi at the exit, or where the paths from several exits meet."""
        while block not in loop and (value, block) not in reaching:
            above = graph.blocks[(dominated_by[block.index] ^ 1 << block.index).bit_length() - 1]
            if above in loop:
                reaching[value, block] = block.add_phi(value.type)
                unfilled.append((reaching[value, block], value, block))
            else:
                block = above
        return reaching.get((value, block), value)

    for block in graph.blocks[loop.latch.index + 1 :]:
        for value in block.body:
            if any(map(escapes, value.args)):
                value.args = tuple([at(arg, block) if escapes(arg) else arg for arg in value.args])
        if block.condition and escapes(block.condition):
            block.condition = at(block.condition, block)
        for successor in block.successors:
            position = successor.predecessors.index(block)
            for phi in [phi for phi in successor.phis if phi.args and escapes(phi.args[position])]:
                phi.args = (*phi.args[:position], at(phi.args[position], block), *phi.args[position + 1 :])
    while unfilled:
        phi, value, block = unfilled.pop()
        phi.args = tuple([at(value, source) for source in block.predecessors])
