"""Takes addresses apart, so that per-thread arithmetic stays in 32 bits.

A shared or local address is narrowed whole. Any other becomes a base, a constant offset, and the narrow indices that
were extended and scaled to make it. The emitter can then see that neighbouring lanes are contiguous, and guard
against the one thing that would make them not so: an index that wraps around within the gang.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from cudaemu.compiler import ops
from cudaemu.compiler.effects import MEMORY_OPS, Index
from cudaemu.compiler.folding import constant, make, signed
from cudaemu.compiler.ssa import Graph, Value, backward_slice

MAX_INDICES = 3
MAX_OFFSET = 1 << 24
_ZERO = constant("i64", 0)
_LOW_BITS_CLOSED = frozenset({"add", "sub", "mul", "and", "or", "xor", "select", "phi"})

Terms = tuple[tuple[Value, Index], ...]


def split_addresses(graph: Graph) -> None:
    accesses = [value for value in graph.values() if value.op in MEMORY_OPS]
    _narrow(graph, [access for access in accesses if access.detail.space in ("shared", "local")])
    _extract_indices(graph, [access for access in accesses if access.detail.space in ("global", "generic")])


def extract_offsets(graph: Graph) -> None:
    """Accesses that differ only in their constant offsets share one bounds check."""
    for access in graph.values():
        if access.op in MEMORY_OPS:
            base = access.args[0]
            if base.op == "const":
                rest, offset = constant(base.type, 0), signed(base.detail, base.bits)
            elif base.op == "add" and base.args[1].op == "const":
                rest, offset = base.args[0], signed(base.args[1].detail, base.bits)
            else:
                continue
            if abs(offset) < MAX_OFFSET and offset % access.detail.size == 0:
                access.args, access.detail = (rest, *access.args[1:]), access.detail._replace(offset=offset)


def _wide_slice(roots: Iterable[Value], follows: Callable[[Value], bool]) -> set[Value]:
    found = set(roots)
    pending = list(found)
    while pending:
        value = pending.pop()
        for arg in value.args if follows(value) else ():
            if arg.type == "i64" and arg not in found:
                found.add(arg)
                pending.append(arg)
    return found


def _add_twins(graph: Graph, wanted: set[Value], twin_of: Callable[[Value], Value]) -> None:
    """Place `twin_of(value)` just after each wanted value, in block order."""
    for block in graph.blocks:
        body, block.body = block.body, []
        for phi in [phi for phi in block.phis if phi in wanted]:
            block.place(twin_of(phi))
        for value in body:
            block.body.append(value)
            if value in wanted:
                block.place(twin_of(value))


def _narrow(graph: Graph, accesses: list[Value]) -> None:
    def closed(value: Value) -> bool:
        return value.op in _LOW_BITS_CLOSED or (value.op == "shl" and (value.args[1].constant or 32) < 32)

    wanted = _wide_slice((access.args[0] for access in accesses), closed)
    twins = {value: ops.resize(value, "i32") for value in wanted if value.op == "const"}

    def twin_of(value: Value) -> Value:
        if value.op == "phi" and value.block:
            twins[value] = value.block.add_phi("i32")
        elif closed(value):
            twins[value] = make(value.op, "i32", tuple(twins.get(arg, arg) for arg in value.args))
        else:
            twins[value] = ops.resize(value, "i32")
        return twins[value]

    _add_twins(graph, wanted, twin_of)
    for phi in wanted:
        if phi.op == "phi":
            twins[phi].args = tuple(twins[arg] for arg in phi.args)
    for access in accesses:
        access.args = (twins[access.args[0]], *access.args[1:])


def _thread_dependent(graph: Graph) -> set[Value]:
    users = graph.users()
    pending = [
        value
        for value in graph.values()
        if (value.op == "special" and value.detail.startswith(("tid", "thread")))
        or (value.site and (value.op != "load" or value.detail.space == "local"))
    ]
    found = set(pending)
    while pending:
        for user in users.get(pending.pop(), ()):
            if user not in found:
                found.add(user)
                pending.append(user)
    return found


def _scaled(terms: Terms, factor: int) -> Terms:
    return tuple((value, Index(index.signed, signed(index.scale * factor, 64))) for value, index in terms)


def _terms_of(value: Value, terms: dict[Value, Terms], varying: set[Value]) -> Terms:
    """The indices within `value`. A phi goes by the inputs seen so far."""
    op, args = value.op, value.args
    found: Terms = ()
    if op in ("zext", "sext") and args[0] in varying and args[0].type != "i1":
        found = ((args[0], Index(op == "sext", 1)),)
    elif op in ("add", "sub"):
        found = terms[args[0]] + _scaled(terms[args[1]], 1 if op == "add" else -1)
    elif op in ("mul", "shl") and args[1].op == "const":
        found = _scaled(terms[args[0]], args[1].detail if op == "mul" else 1 << args[1].detail % 64)
    elif op in ("phi", "select"):
        inputs = [terms[arg] for arg in args[op == "select" :] if arg in terms]
        found = inputs[0] if all(other == inputs[0] for other in inputs) else ()
    return found if len(found) <= MAX_INDICES else ()


def _extract_indices(graph: Graph, accesses: list[Value]) -> None:
    varying = _thread_dependent(graph)
    involved = backward_slice((access.args[0] for access in accesses), through_effects=False)
    values = [value for value in graph.values() if value in involved and value.type == "i64"]
    whole: set[Value] = set()  # Phis whose back edges turned out to disagree.
    while True:
        terms: dict[Value, Terms] = {value: () for value in involved if value.op == "const"}
        for value in values:
            terms[value] = () if value in whole else _terms_of(value, terms, varying)
        wrong = {v for v in values if v.op == "phi" and terms[v] and any(terms[arg] != terms[v] for arg in v.args)}
        if not wrong:
            break
        whole |= wrong

    rests: dict[Value, Value] = {}

    def rest_of(value: Value) -> Value:
        if value.op == "phi" and value.block:
            rests[value] = value.block.add_phi("i64")
        elif value.op in ("zext", "sext"):
            rests[value] = _ZERO
        else:
            rests[value] = make(value.op, "i64", tuple(rests.get(arg, arg) for arg in value.args))
        return rests[value]

    _add_twins(graph, {value for value in values if terms[value]}, rest_of)
    for phi, rest in rests.items():
        if phi.op == "phi":
            rest.args = tuple(rests[arg] for arg in phi.args)
    for access in accesses:
        if found := terms[access.args[0]]:
            access.args = (rests[access.args[0]], *(value for value, _ in found), *access.args[1:])
            access.detail = access.detail._replace(indices=tuple(index for _, index in found))
