"""Finds the pointer that each address was derived from.

That turns most generic accesses into shared or local ones, and lets the others be checked against the allocation
that they were meant for, even if they land in a neighbour.
"""

from __future__ import annotations

from typing import NamedTuple

from cudaemu.compiler.abi import SPACE_BASES, SPACE_SIZE
from cudaemu.compiler.effects import MEMORY_OPS, Origin
from cudaemu.compiler.folding import signed
from cudaemu.compiler.ssa import Graph, Value, backward_slice

# How sure we are that a value is a pointer. In a sum, the surer operand is the base.
NUMBER, MAYBE, SURELY, MIXED = range(4)


class Fact(NamedTuple):
    certainty: int
    origin: Origin | None = None


_NUMBERS = frozenset({"zext", "sext", "mul", "shl", "lshr", "ashr", "udiv", "sdiv", "urem", "srem", "macro"})
_SPACE_ORIGINS = {"shared": Origin("shared", 0), "local": Origin("local", 0), "param": Origin("parameters", 0)}


def _of_constant(bits: int) -> Fact:
    for space, origin in _SPACE_ORIGINS.items():
        if 0 <= bits - SPACE_BASES[space] < SPACE_SIZE:
            return Fact(SURELY, origin)
    return Fact(NUMBER if abs(signed(bits, 64)) < SPACE_SIZE << 8 else MIXED)


def _of_sum(a: Fact, b: Fact) -> Fact:
    if a.certainty != b.certainty:
        return a if a.certainty > b.certainty else b
    return Fact(MIXED if a.certainty == SURELY else a.certainty)


def _either(a: Fact, b: Fact) -> Fact:
    if a == b:
        return a
    return Fact(a.certainty if a.certainty == b.certainty else MIXED)


def _infer(value: Value, facts: dict[Value, Fact]) -> Fact:
    op = value.op
    if op in ("phi", "select"):
        known = [facts[arg] for arg in value.args[op == "select" :] if arg in facts]
        fact = facts.get(value, known[0])
        for other in known:
            fact = _either(fact, other)
        return fact
    if op == "parameter":
        return Fact(MAYBE, Origin("parameter", value.detail))
    if op == "symbol":
        return Fact(SURELY, Origin("symbol", value.detail))
    if op == "pointer":
        origin = facts[value.args[0]].origin
        is_global = origin is not None and origin not in _SPACE_ORIGINS.values()
        return Fact(SURELY, origin if is_global else None) if value.detail else Fact(MIXED)
    if op in ("add", "or"):
        return _of_sum(facts[value.args[0]], facts[value.args[1]])
    if op in ("sub", "and", "xor"):
        a, b = facts[value.args[0]], facts[value.args[1]]
        aligns = op == "and" and (value.args[1].constant or 0) >> 63
        if b.certainty == NUMBER and (op == "sub" or aligns or a.certainty == NUMBER):
            return a
        return Fact(MIXED)
    return Fact(NUMBER if op in _NUMBERS else MAYBE)


def trace_origins(graph: Graph) -> None:
    accesses = [value for value in graph.values() if value.op in MEMORY_OPS]
    involved = backward_slice((access.args[0] for access in accesses), through_effects=False)
    facts = {value: _of_constant(value.detail) for value in involved if value.op == "const"}
    values = [value for value in graph.values() if value in involved and value.type == "i64"]
    changed = True
    while changed:
        changed = False
        for value in values:
            if (fact := _infer(value, facts)) != facts.get(value):
                facts[value], changed = fact, True

    for access in accesses:
        origin = facts[access.args[0]].origin
        if access.detail.space == "generic" and origin and origin.kind in ("shared", "local"):
            if access.op != "atomic" or origin.kind == "shared":
                access.detail = access.detail._replace(space=origin.kind)
        elif access.detail.space in ("global", "generic") and origin and origin.kind not in ("shared", "local"):
            access.detail = access.detail._replace(origin=origin)
    graph.substitute({value: value.args[0] for value in graph.values() if value.op == "pointer"})
