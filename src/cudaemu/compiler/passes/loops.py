"""What loops need so that lanes can leave them at different times, and wait in them."""

from __future__ import annotations

from cudaemu.compiler.effects import Meeting, address_args
from cudaemu.compiler.folding import constant
from cudaemu.compiler.passes.structure import dominators
from cudaemu.compiler.ssa import Block, Graph, Loop, Value, backward_slice


def _observes_others(value: Value) -> bool:
    return value.op in ("atomic", "clock", "call") or (value.op == "load" and bool(value.detail.order))


def _watchers(loop: Loop, effects: list[Value]) -> list[Value]:
    """The effects that may see what other threads do.

    Programs also poll with plain loads, which the compiler must repeat if they are inline PTX or beside a fence.
    """
    kinds = {effect.op for effect in effects}

    def rereads(effect: Value) -> bool:
        if effect.op != "load" or effect.detail.space == "local":
            return False
        sources = backward_slice(address_args(effect), through_effects=False)
        changing = (v for v in sources if v.op == "phi" or (v.site and v.op not in ("reload", "host")))
        return not any(v.block and v.block in loop for v in changing)

    may_repeat_loads = "fence" in kinds or not kinds & {"store", "barrier"}
    return [effect for effect in effects if _observes_others(effect) or (may_repeat_loads and rereads(effect))]


def mark_polling(graph: Graph) -> None:
    """A loop that branches on what other threads may change could be waiting for them. Let it make way."""
    for loop in graph.loops:
        blocks = graph.blocks[loop.header.index : loop.latch.index + 1]
        effects = [value for block in blocks for value in block.body if value.site]
        watchers = _watchers(loop, effects)
        if not watchers:
            continue
        deciding = backward_slice(block.condition for block in blocks if block.condition)
        # With a barrier in the loop, one thread may watch and tell the others through plain shared memory.
        relays = any(effect.op == "barrier" for effect in effects)
        if not relays and any(map(_observes_others, watchers)):  # Or a thread may tell its warp, or itself.
            written = {effect.detail.space for effect in effects if effect.op == "store"} - {"global"}
            relays = any(e.op == "load" and e in deciding and e.detail.space in written for e in effects)
        if watcher := next((value for value in watchers if relays or value in deciding), None):
            poll = Value("poll", "void", (), "loop")
            # With no state and nothing but shared loads, it goes round again until its cluster writes something.
            if not loop.header.phis and all(e.op == "load" and e.detail.space == "shared" for e in effects):
                entering = (constant("i1", source is not loop.latch) for source in loop.header.predecessors)
                poll = Value("poll", "void", (loop.header.add_phi("i1", entering),), "spin")
            poll.site = watcher.site
            loop.latch.place(poll)


def gather_warps(graph: Graph) -> None:
    """Lanes that have stopped apart wait for each other before work that needs the whole warp, as on a GPU."""
    if not any(value.op in ("poll", "warp") for value in graph.values()):
        return
    for block in graph.blocks:
        if work := next((value for value in block.body if value.op == "collective"), None):
            meeting = Value(
                "warp", "i32", (constant("i32", -1), constant("i1", 1), constant("i32", 0)), Meeting("ballot")
            )
            meeting.site, meeting.block = work.site, block
            block.body.insert(block.body.index(work), meeting)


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
