"""Fuse multiplications into additions as ptxas does, where neither names a rounding mode.

Measured on an H100: a product is fused if all its uses are sums in the same basic block, and its factors are not both
constants. Products with one use go first, and a sum's first operand before its second. This runs before `simplify`,
since ptxas has not yet merged equal products either, and so that no tier's folding changes the outcome.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from cudaemu.compiler import ops
from cudaemu.compiler.instructions.deferred import options_of
from cudaemu.compiler.instructions.float_rules import FUSABLE, canonical, flushed, flushed_result, fma, keeping_nan
from cudaemu.compiler.instructions.half import half_arithmetic, negate_halves
from cudaemu.compiler.passes.simplify import remove_dead_values
from cudaemu.compiler.ssa import Block, Graph, Value


class _Use(NamedTuple):
    """A product, perhaps negated, as an operand."""

    user: Value
    position: int
    negated: bool


def fuse_multiply_adds(graph: Graph) -> None:
    products = [value for block in graph.blocks for value in block.body if _fusable_operation(value) == "mul"]
    if not products:
        return
    remove_dead_values(graph)
    users, runs = graph.users(), _straight_runs(graph)
    candidates = []
    for product in products:
        uses = list(_uses(product, users))
        local = all(runs[use.user.block] is runs[product.block] and _can_fuse(product, use.user) for use in uses)
        if uses and local and len({use.user for use in uses}) == len(uses) and not _is_constant(product):
            candidates.append((product, uses))
    fused: dict[Value, Value] = {}
    for product, uses in sorted(candidates, key=lambda each: (len(each[1]) > 1, each[1][0].position)):
        if not any(use.user in fused for use in uses):
            fused |= {use.user: _fuse(product, use) for use in uses}
    for block in graph.blocks:
        body, block.body = block.body, []
        for value in body:
            if value in fused:
                block.place(fused[value])
            else:
                block.body.append(value)
    graph.substitute(fused)


def _straight_runs(graph: Graph) -> dict[Block | None, Block]:
    """For each block, the first of those that lead to it with no branch in or out."""
    runs: dict[Block | None, Block] = {}
    for block in graph.blocks:
        continues = len(block.predecessors) == 1 and len(block.predecessors[0].successors) == 1
        runs[block] = runs[block.predecessors[0]] if continues else runs.get(block.leader, block)
    return runs


def _fusable_operation(value: Value) -> str:
    if value.op in ("fadd", "fsub", "fmul"):
        return value.op[1:] if value.detail in FUSABLE else ""
    if half_arithmetic.made(value) and (options := options_of(value))["fusable"]:
        return str(options["operation"])
    return ""


def _is_constant(product: Value) -> bool:
    return all(factor.op == "const" for factor in product.args)


def _uses(value: Value, users: dict[Value, list[Value]], negated: bool = False) -> Iterator[_Use]:
    for user in dict.fromkeys(users.get(value, ())):
        if user.op == "spill":  # A copy for the debugger must not change the result.
            continue
        if keeping_nan.made(user) or user.op == "reload":
            yield from _uses(user, users, negated) if user.args[0] is value else ()
        elif user.op in ("fneg", "bitcast") or canonical.made(user) or flushed.made(user) or flushed_result.made(user):
            yield from _uses(user, users, negated != (user.op == "fneg"))
        elif negate_halves.made(user):
            yield from _uses(user, users, not negated)
        else:
            yield from (_Use(user, position, negated) for position, arg in enumerate(user.args) if arg is value)


def _can_fuse(product: Value, total: Value) -> bool:
    if _fusable_operation(total) not in ("add", "sub") or product.type != total.type:
        return False
    if product.op != "deferred":
        return bool(product.detail == total.detail)
    ours, theirs = options_of(product), options_of(total)
    return not ours["clamp"] and all(ours[name] == theirs[name] for name in ("type", "ftz"))


def _fuse(product: Value, use: _Use) -> Value:
    total = use.user

    def signed(x: Value, negative: bool) -> Value:
        if not negative:
            return x
        if x.type == "double":  # Its NaN comes out as it went in, whether or not LLVM folds the negation away.
            return ops.select(ops.fcmp("uno", x, x), x, ops.fneg(x))
        return negate_halves(x, type=options_of(total)["type"]) if total.op == "deferred" else ops.fneg(x)

    subtracts = _fusable_operation(total) == "sub"
    a, b = product.args
    a = signed(a, use.negated != (subtracts and use.position == 1))
    addend = signed(total.args[1 - use.position], subtracts and use.position == 0)
    if total.op != "deferred":
        return fma(a, b, addend)
    return half_arithmetic(a, b, addend, **{**options_of(total), "operation": "fma", "fusable": False})
