"""Make NaNs canonical only where their bits can be seen.

Arithmetic marks each result as `canonical`, which costs a comparison and a blend. Most results feed only more
arithmetic, to which all NaNs are alike. So the marks are taken off, and put back before the few uses that look at bits.
A phi or select may carry a result on one path and loaded bits on another: a flag beside it then says which.
"""

from __future__ import annotations

from cudaemu.compiler import ops
from cudaemu.compiler.instructions.deferred import Numeric, options_of
from cudaemu.compiler.instructions.float_rules import INFINITY, canonical, constant_magnitude, keeping_nan, operation_of
from cudaemu.compiler.ssa import Block, Graph, Value

_CARRIERS = frozenset({"phi", "select", "bitcast"})
_ARITHMETIC = frozenset({"fadd", "fsub", "fmul", "fdiv", "fneg", "fptosi", "fptoui", "fptrunc", "intrinsic"})


def canonicalize_nans(graph: Graph) -> None:
    deferred = [value for block in graph.blocks for value in block.body if value.op == "deferred"]
    if not deferred:
        return
    users = graph.users()
    for mark in filter(keeping_nan.made, deferred):
        for user in users.get(mark, ()):
            # The processor's fma negates its own operands, and leaves a NaN's sign alone too.
            if user.op.startswith("fcmp") or (operation_of(user), mark.args[0].op) == ("fma", "fneg"):
                user.args = tuple([mark.args[0] if arg is mark else arg for arg in user.args])
    marks = {value: value.args[0] for value in deferred if canonical.made(value)}
    types = _carried_types(marks, users)
    flags = _Flags(types)
    observers = {user for value, type in types.items() for user in users.get(value, ()) if _observes(user, type, types)}
    for observer in observers:
        if observer.op == "phi":
            assert observer.block
            for position, predecessor in enumerate(observer.block.predecessors):
                seen = predecessor.place(flags.as_seen(observer.args[position]))
                observer.args = (*observer.args[:position], seen, *observer.args[position + 1 :])
    for block in graph.blocks:
        body, block.body = block.body, []
        for value in body:
            if value in observers:
                value.args = tuple([block.place(flags.as_seen(arg)) for arg in value.args])
            block.body.append(value)
    flags.place()
    graph.substitute(marks)


def _carried_types(marks: dict[Value, Value], users: dict[Value, list[Value]]) -> dict[Value, str]:
    """The PTX type of the results that each mark or carrier may hold. A carrier of two types is left out."""
    mixed: set[Value] = set()
    while True:
        types = {mark: options_of(mark)["type"] for mark in marks}
        pending, known = list(types), len(mixed)
        while pending:
            value = pending.pop()
            for user in users.get(value, ()):
                if user.op in _CARRIERS and user not in mixed:
                    if user not in types:
                        types[user] = types[value]
                        pending.append(user)
                    elif types[user] != types[value]:
                        mixed.add(user)
        if len(mixed) == known:
            return types


def _observes(user: Value, type: str, types: dict[Value, str]) -> bool:
    if user in types:
        return types[user] != type
    if user.op == "deferred":
        return not isinstance(user.detail[0], Numeric) or options_of(user).get("type", "f32") != type
    return type != "f32" or user.args[0].type != "float" or not (user.op in _ARITHMETIC or user.op.startswith("fcmp"))


def _is_indifferent(value: Value, type: str) -> bool:
    """Whether making this canonical would not change it."""
    if type != "f32":
        return value.constant == 0
    magnitude = constant_magnitude(value)
    return value.op in ("sitofp", "uitofp") if magnitude is None else magnitude <= INFINITY["float"]


class _Flags:
    """For each carrier, an i1 that says whether it holds a result of arithmetic."""

    def __init__(self, types: dict[Value, str]) -> None:
        self._types = types
        self._flags: dict[Value, Value] = {}
        self._unfinished: list[Value] = []
        self._impure = self._find_impure()

    def _sources(self, carrier: Value) -> tuple[Value, ...]:
        return carrier.args[carrier.op == "select" :] if carrier.op in _CARRIERS else ()

    def _find_impure(self) -> set[Value]:
        """The carriers that may also hold bits which must be kept."""
        impure: set[Value] = set()
        takers: dict[Value, list[Value]] = {}
        for carrier in self._types:
            for source in self._sources(carrier):
                if source in self._types:
                    takers.setdefault(source, []).append(carrier)
                elif not _is_indifferent(source, self._types[carrier]):
                    impure.add(carrier)
        pending = list(impure)
        while pending:
            fresh = [taker for taker in takers.get(pending.pop(), ()) if taker not in impure]
            impure.update(fresh)
            pending += fresh
        return impure

    def _flag(self, value: Value) -> Value:
        while value.op == "bitcast" and value in self._impure:
            value = value.args[0]
        if value not in self._impure:
            return ops.number("i1", value in self._types)
        if value not in self._flags:
            self._flags[value] = Value(value.op, "i1")
            self._flags[value].block = value.block
            self._unfinished.append(value)
        return self._flags[value]

    def as_seen(self, value: Value) -> Value:
        """`value` with a canonical NaN, if it is a result of arithmetic."""
        if value not in self._types:
            return value
        type = self._types[value]
        seen = canonical(ops.bitcast(value, "float" if type == "f32" else f"i{value.bits}"), type=type)
        return ops.select(self._flag(value), ops.bitcast(seen, value.type), value)

    def place(self) -> None:
        """Give the flags their operands, and put each beside its carrier."""
        while self._unfinished:
            carrier = self._unfinished.pop()
            self._flags[carrier].args = carrier.args[: carrier.op == "select"] + tuple(
                map(self._flag, self._sources(carrier))
            )
        blocks: set[Block] = {carrier.block for carrier in self._flags if carrier.block}
        for block in blocks:
            block.phis += [self._flags[phi] for phi in block.phis if phi in self._flags]
            block.body = [each for value in block.body for each in (value, self._flags.get(value)) if each]
