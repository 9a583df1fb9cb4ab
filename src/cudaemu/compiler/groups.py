"""Accesses that differ only in their constant offsets, and surely run together."""

from __future__ import annotations

from collections.abc import Iterator

from cudaemu.compiler.effects import MEMORY_OPS, address_args
from cudaemu.compiler.ssa import Graph, Value

MAX_BUNDLE_BYTES = 64
MAX_BUNDLE_ELEMENTS = 16

Groups = dict[Value, list[Value]]  # Each access, and the members of its group in program order.


def _key(access: Value) -> object:
    detail = access.detail
    may_read_only = access.op == "load" and detail.space != "shared"
    return address_args(access), detail.indices, detail.space, detail.size, detail.origin, detail.aligned, may_read_only


def find_groups(graph: Graph) -> Groups:
    """One bounds check serves a group."""
    groups = {}
    for block in graph.blocks:
        open_groups: dict[object, list[Value]] = {}
        for value in block.body:
            if value.op in MEMORY_OPS:
                groups[value] = open_groups.setdefault(_key(value), [])
                groups[value].append(value)
            elif value.site:
                open_groups = {}
    return groups


def find_bundles(graph: Graph, groups: Groups) -> Groups:
    """Loads, or stores, of a group that cover consecutive bytes and can be made at once: a struct's fields, say."""
    unbroken: list[list[Value]] = []
    for block in graph.blocks:
        open_runs: dict[Value, list[Value]] = {}  # By the first access of their group.
        for value in block.body:
            if value.op not in MEMORY_OPS:
                continue
            access, first = value.detail, groups[value][0]
            for other, run in list(open_runs.items()):
                if access.order or (other is not first and _must_keep_order(value, run[0])):
                    del open_runs[other]
            if access.order or access.space == "local":
                continue
            if any(
                (v.op, v.detail.element_size) != (value.op, access.element_size) for v in open_runs.get(first, [])[:1]
            ):
                del open_runs[first]
            if first not in open_runs:
                unbroken.append(open_runs.setdefault(first, []))
            open_runs[first].append(value)
    return {member: bundle for run in unbroken for bundle in _consecutive(run) if len(bundle) > 1 for member in bundle}


def _must_keep_order(a: Value, b: Value) -> bool:
    spaces = {a.detail.space, b.detail.space}
    return (len(spaces) == 1 or "generic" in spaces) and (a.op, b.op) != ("load", "load")


def _consecutive(run: list[Value]) -> Iterator[list[Value]]:
    if len({member.detail.offset for member in run}) < len(run):
        return
    bundle: set[Value] = set()
    end = 0
    for member in sorted(run, key=lambda member: member.detail.offset):
        access = member.detail
        room = min(MAX_BUNDLE_BYTES // access.size, MAX_BUNDLE_ELEMENTS // access.count)
        if bundle and (access.offset != end or len(bundle) == room):
            yield [member for member in run if member in bundle]
            bundle = set()
        bundle.add(member)
        end = access.offset + access.size
    yield [member for member in run if member in bundle]
