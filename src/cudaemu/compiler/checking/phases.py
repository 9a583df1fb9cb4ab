"""What can happen between one __syncthreads and the next."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from cudaemu.compiler.effects import MEMORY_OPS, is_block_barrier
from cudaemu.compiler.graphs import members
from cudaemu.compiler.ssa import Block, Graph, Value


def _phase(start: Block, position: int) -> Iterator[Value]:
    """The values that a thread can come to from a place in a block, without passing a barrier."""
    pending, seen = [(start, position)], set()
    while pending:
        block, position = pending.pop()
        for value in block.body[position:]:
            if is_block_barrier(value):
                break
            yield value
        else:
            pending += [(successor, 0) for successor in block.successors if successor not in seen]
            seen.update(block.successors)


def _barriers(graph: Graph) -> Iterator[tuple[Block, int]]:
    for block in graph.blocks:
        yield from ((block, position) for position, value in enumerate(block.body) if is_block_barrier(value))


def _may_be_shared(value: Value) -> bool:
    return value.op in MEMORY_OPS and value.detail.space in ("shared", "generic") and not value.detail.origin


def race_free_loads(graph: Graph) -> set[Value]:
    """The loads of a shared variable that nothing can write until the next barrier, or since the last."""
    if any(value.op == "barrier" and value.detail.kind.startswith("cluster") for value in graph.values()):
        return set()
    free = {v for v in graph.values() if v.op == "load" and v.detail.space == "shared" and v.detail.variable}
    for block, position in [(graph.blocks[0], -1), *_barriers(graph)] if free else ():
        accesses = [value for value in _phase(block, position + 1) if _may_be_shared(value)]
        written = {value.detail.variable and value.detail.variable.address for value in accesses if value.op != "load"}
        free -= {load for load in accesses if load in free and written & {None, load.detail.variable.address}}
    return free


def _reachable(starts: Iterable[Block], backwards: bool = False) -> set[Block]:
    found = set(starts)
    pending = list(found)
    while pending:
        block = pending.pop()
        new = set(block.predecessors if backwards else block.successors) - found
        found |= new
        pending += new
    return found


def _post_dominators(graph: Graph) -> list[int]:
    found, changed = [-1] * len(graph.blocks), True
    while changed:
        changed = False
        for block in reversed(graph.blocks):
            common = -1 if block.successors else 0
            for successor in block.successors:
                common &= found[successor.index]
            changed |= found[block.index] != common | 1 << block.index
            found[block.index] = common | 1 << block.index
    return found


def tails(graph: Graph) -> dict[Value, int]:
    """A number shared by the last barriers of a kernel and the writes that follow where their paths join again.

    A thread that returns early is no longer waited for. One that gets to such a write has gone around the barrier.
    """
    barriers = list(_barriers(graph))
    if not barriers:
        return {}
    leading = _reachable((block for block, _ in barriers), backwards=True)
    followers, found = _post_dominators(graph), {}
    for block, position in barriers:
        joins = (graph.blocks[index] for index in members(max(followers[block.index], 0)))
        if join := next((join for join in joins if join not in leading), None):
            found[block.body[position]] = join.index
    for index in sorted(set(found.values())):
        for block in _reachable([graph.blocks[index]]):
            found |= {value: index for value in block.body if _is_write(value)}
    return found


def _is_write(value: Value) -> bool:
    return value.op in ("store", "atomic") and value.detail.space != "local"
