"""Replace each deferred operation with the primitives that it stands for on this target."""

from __future__ import annotations

from cudaemu.compiler.instructions.deferred import expansion
from cudaemu.compiler.llvm import Target
from cudaemu.compiler.ssa import Block, Graph, Value


def expand_deferred(graph: Graph, target: Target) -> None:
    """Nothing is substituted until the end, so that each expansion can recognise its operands."""
    replacements: dict[Value, Value] = {}

    def place(block: Block, value: Value) -> None:
        for arg in value.args:
            if arg.block is None and arg.op != "const":
                place(block, arg)
        value.block = block
        if value.op != "deferred":
            block.body.append(value)
            return
        result = replacements[value] = expansion(value, target)
        if result.block is None and result.op != "const":
            place(block, result)

    for block in graph.blocks:
        body, block.body = block.body, []
        for value in body:
            place(block, value)
    graph.substitute(replacements)
