"""Checks the rules that every pass must keep."""

from __future__ import annotations

from cudaemu.compiler.passes.structure import dominators
from cudaemu.compiler.ssa import Block, Graph, Value


def verify(graph: Graph) -> None:
    dominated_by = dominators(graph)
    back_edges = {(loop.latch, loop.header) for loop in graph.loops}
    defined: set[Value] = set()

    def check_use(value: Value, block: Block) -> None:
        if value.op != "const":
            assert value in defined, f"block {block.index} uses a {value.op} that is not defined before it"
            assert value.block and dominated_by[block.index] >> value.block.index & 1, f"{value.op} does not dominate"

    for index, block in enumerate(graph.blocks):
        assert block.index == index
        assert len(block.successors) == 2 if block.condition else len(block.successors) < 2
        defined.update(block.phis)
        for value in (*block.phis, *block.body):
            assert value.block is block, f"a {value.op} does not know its block"
        for value in block.body:
            for arg in value.args:
                check_use(arg, block)
            defined.add(value)
        if block.condition:
            check_use(block.condition, block)
        for successor in block.successors:
            assert successor.index > index or (block, successor) in back_edges
            assert all(len(phi.args) == len(successor.predecessors) for phi in successor.phis)
            for phi, arg in successor.incoming(block):
                assert arg.type == phi.type
                check_use(arg, block)
