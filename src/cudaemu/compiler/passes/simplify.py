"""Folding, common subexpressions, dead code and needless blocks."""

from __future__ import annotations

from typing import Any

from cudaemu.compiler import ops
from cudaemu.compiler.folding import fold
from cudaemu.compiler.passes.structure import dominators, order_blocks, remove_predecessor
from cudaemu.compiler.ssa import FLOATS, Block, Graph, Value, backward_slice

_REMOVABLE_EFFECTS = frozenset({"active", "clock", "collective"})


def simplify(graph: Graph) -> None:
    while _fold_values(graph) | _simplify_branches(graph):
        pass
    remove_dead_values(graph)


def remove_dead_values(graph: Graph) -> None:
    """Loads stay: a bad one must fault even if its result is unused."""
    effects = [value for value in graph.values() if value.site and value.op not in _REMOVABLE_EFFECTS]
    live = backward_slice([*effects, *(block.condition for block in graph.blocks if block.condition)])
    for block in graph.blocks:
        block.phis = [phi for phi in block.phis if phi in live]
        block.body = [value for value in block.body if value in live]


def _sole_input(phi: Value) -> Value | None:
    inputs = {arg for arg in phi.args if arg is not phi}
    return inputs.pop() if len(inputs) == 1 else None


def _fold_values(graph: Graph) -> bool:
    """One sweep in block order. Says whether it left more to do, which only a back edge can cause."""
    dominated_by = dominators(graph)
    replacements: dict[Value, Value] = {}
    seen: dict[tuple[Any, ...], list[Value]] = {}
    current = replacements.get

    def settle(value: Value, block: Block) -> Value:
        """`value` itself, appended to the block, or an equal value that is already there."""
        if value.site is None:
            equals = seen.setdefault((value.op, value.type, value.args, value.detail), [])
            for other in reversed(equals):
                if other.block and dominated_by[block.index] >> other.block.index & 1:
                    return other
            equals.append(value)
        value.block = block
        block.body.append(value)
        return value

    def settle_new(value: Value, block: Block) -> Value:
        if value.block or value.op == "const":
            return value
        value.args = tuple([settle_new(arg, block) for arg in value.args])
        return settle(value, block)

    for block in graph.blocks:
        for phi in block.phis:
            phi.args = tuple([current(arg, arg) for arg in phi.args])
            if sole := _sole_input(phi):
                replacements[phi] = sole
        body, block.body = block.body, []
        for value in body:
            value.args = tuple([current(arg, arg) for arg in value.args])
            folded = fold(value.op, value.type, value.args) if value.args else None
            result = settle_new(folded, block) if folded else settle(value, block)
            if result is not value:
                replacements[value] = result
    graph.substitute(replacements)
    return any(_sole_input(phi) for loop in graph.loops for phi in loop.header.phis)


def _simplify_branches(graph: Graph) -> bool:
    """Says whether an edge went away, which may leave values to fold."""
    edges = sum(len(block.successors) for block in graph.blocks)
    for block in graph.blocks:
        if block.condition and block.condition.op == "const":
            remove_predecessor(block.successors.pop(1 if block.condition.detail else 0), block)
            block.condition = None
    pruned = edges != sum(len(block.successors) for block in graph.blocks)
    if pruned:
        order_blocks(graph)
    if merge_blocks(graph):
        order_blocks(graph)
    return pruned


def merge_blocks(graph: Graph) -> bool:
    """Join each block to its only successor, if nothing else leads there. Barriers and latches stay apart."""
    latches = {loop.latch for loop in graph.loops}
    replacements: dict[Value, Value] = {}
    merged: set[Block] = set()
    for block in graph.blocks:
        while block not in merged and len(block.successors) == 1:
            following = block.successors[0]
            if (
                len(following.predecessors) > 1
                or following in latches
                or _has_barrier(block)
                or _has_barrier(following)
            ):
                break
            replacements |= {phi: phi.args[0] for phi in following.phis}
            for value in following.body:
                value.block = block
            block.body += following.body
            block.condition, block.successors = following.condition, following.successors
            for successor in following.successors:
                successor.predecessors[successor.predecessors.index(following)] = block
            merged.add(following)
    graph.blocks = [block for block in graph.blocks if block not in merged]
    graph.substitute(replacements)
    return bool(merged)


def _has_barrier(block: Block) -> bool:
    """Nothing but its operands comes before a barrier."""
    return next((value.op for value in block.body if value.site), "") == "barrier"


def retype_phis(graph: Graph) -> None:
    """Some compilers keep floats in untyped registers. Make the phis that carry floats say so."""
    replacements: dict[Value, Value] = {}
    for block in graph.blocks:
        for phi in list(block.phis):
            casts = [cast for arg in phi.args if (cast := replacements.get(arg, arg)).op == "bitcast"]
            if phi.type not in FLOATS and casts and (type := casts[0].args[0].type) in FLOATS:
                args = [s.place(ops.bitcast(arg, type)) for s, arg in zip(block.predecessors, phi.args, strict=True)]
                cast = replacements[phi] = ops.bitcast(block.add_phi(type, args), phi.type)
                cast.block = block
                block.body.insert(0, cast)
    graph.substitute(replacements)
