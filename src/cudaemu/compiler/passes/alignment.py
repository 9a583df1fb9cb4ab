"""Proves that an access is aligned whenever the pointer that it derives from is.

The engine tests that pointer once, at the launch. If it is misaligned the access gets no window, and so goes to the
exact check.
"""

from __future__ import annotations

from cudaemu.compiler.effects import MEMORY_OPS, Origin
from cudaemu.compiler.shapes import trailing_zeros
from cudaemu.compiler.ssa import Graph, Value, backward_slice

PLENTY = 8  # Zero bits; more than any access needs.


def _zeros(value: Value, zeros: dict[Value, int], origin: Origin) -> int:
    """The low bits that are zero, if those of `origin` are."""
    op, known = value.op, [zeros.get(arg, PLENTY) for arg in value.args]
    if op in ("parameter", "symbol"):
        return PLENTY * (Origin(op, value.detail) == origin)
    if op in ("add", "sub", "or", "xor", "phi", "select"):
        return min(known[op == "select" :])
    if op in ("zext", "sext", "trunc", "and"):
        return max(known)
    if op == "mul":
        return min(sum(known), PLENTY)
    return min(known[0] + (value.args[1].constant or 0), PLENTY) if op == "shl" else 0


def prove_alignment(graph: Graph) -> None:
    by_origin: dict[Origin, list[Value]] = {}
    for access in graph.values():
        if access.op in MEMORY_OPS and access.detail.origin and access.detail.origin.kind != "parameters":
            by_origin.setdefault(access.detail.origin, []).append(access)
    position = {value: number for number, value in enumerate(graph.values())}
    for origin, accesses in by_origin.items():
        involved = backward_slice((access.args[0] for access in accesses), through_effects=False)
        zeros = {value: trailing_zeros(value.detail, PLENTY) for value in involved if value.op == "const"}
        values = sorted(involved - zeros.keys(), key=position.__getitem__)
        changed = True
        while changed:
            changed = False
            for value in values:
                if (found := _zeros(value, zeros, origin)) != zeros.get(value):
                    zeros[value], changed = found, True
        for access in accesses:
            access.detail = access.detail._replace(aligned=1 << zeros[access.args[0]] >= access.detail.size)
