"""A load from one of two fixed places in a variable becomes two loads and a select, which beats a gather.

libdevice picks the coefficients of its f64 sine and cosine in this way. The extra load is inside the variable, so it
cannot fault.
"""

from __future__ import annotations

from cudaemu.compiler import ops
from cudaemu.compiler.folding import EVALUATE, constant, make
from cudaemu.compiler.ssa import Graph, Value
from cudaemu.ptx import syntax

_MAX_DEPTH = 8


def split_two_way_loads(graph: Graph, module: syntax.Module) -> None:
    sizes = {index: module.variables[name].size for name, index in module.symbols.items() if name in module.variables}
    if not sizes:
        return
    replacements: dict[Value, Value] = {}
    split: dict[Value, tuple[Value, list[Value]]] = {}
    for block in graph.blocks:
        body, block.body = block.body, []
        for value in body:
            if value.op == "load" and (choice := _two_places(value, sizes)):
                split[value] = (choice[0], [block.place(_load_like(value, address)) for address in choice[1]])
            elif value.op == "part" and value.args[0] in split:
                condition, loads = split[value.args[0]]
                parts = (Value("part", value.type, (load,), value.detail) for load in loads)
                replacements[value] = block.place(ops.select(condition, *parts))
            else:
                block.body.append(value)
    graph.substitute(replacements)


def _load_like(load: Value, address: Value) -> Value:
    copy = Value("load", load.type, (address,), load.detail)
    copy.site = load.site
    return copy


def _two_places(load: Value, sizes: dict[int, int]) -> tuple[Value, list[Value]] | None:
    """A condition, and the address when it holds and when it does not."""
    access, path, bases = load.detail, [load.args[0]], []
    if access.space != "global" or access.order:
        return None
    while not (outcomes := _outcomes(path[-1])):
        inputs = [arg for arg in path[-1].args if arg.op not in ("const", "symbol")]
        if path[-1].op not in EVALUATE or len(inputs) != 1 or len(path) > _MAX_DEPTH:
            return None
        bases += [(path[-1], arg) for arg in path[-1].args if arg.op == "symbol"]
        path += inputs
    if len(bases) != 1 or any(step.op != "add" for step in path[: path.index(bases[0][0]) + 1]):
        return None
    symbol, condition, *choices = bases[0][1], *outcomes
    offsets = [_offset(path, choice) for choice in choices]
    if any(offset % access.size or offset + access.size > sizes.get(symbol.detail, 0) for offset in offsets):
        return None
    return condition, [ops.add(symbol, offset) for offset in offsets]


def _outcomes(value: Value) -> tuple[Value, Value, Value] | None:
    """`value` as a condition and two constants, if it can be no other."""
    if value.op == "select" and value.args[1].op == value.args[2].op == "const":
        return value.args[0], value.args[1], value.args[2]
    if value.op == "and" and (value.args[1].constant or 0).bit_count() == 1:
        return ops.icmp("ne", value, 0), value.args[1], constant(value.type, 0)
    return None


def _offset(path: list[Value], result: Value) -> int:
    """Evaluate the path from its end, given what is there, with the variable at address zero."""
    for step in reversed(path[:-1]):
        known = {"symbol": constant("i64", 0)}
        result = make(step.op, step.type, tuple(a if a.op == "const" else known.get(a.op, result) for a in step.args))
    return int(result.detail)
