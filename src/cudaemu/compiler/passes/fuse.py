"""Fuse a multiplication into the additions that use it, as ptxas does when neither names a rounding mode."""

from __future__ import annotations

from typing import NamedTuple

from cudaemu.compiler import ops
from cudaemu.compiler.instructions.deferred import options_of
from cudaemu.compiler.instructions.float_rules import FUSABLE, canonical, flushed, fma
from cudaemu.compiler.instructions.half import half_arithmetic
from cudaemu.compiler.ssa import Graph, Value


class _Term(NamedTuple):
    """An operand of a sum that is a product, perhaps negated."""

    product: Value
    negated: bool


def fuse_multiply_adds(graph: Graph) -> None:
    sums = [value for block in graph.blocks for value in block.body if _fusable_operation(value) in ("add", "sub")]
    if not sums:
        return
    users = graph.users()
    fused: dict[Value, Value] = {}
    for total in sums:
        for position, arg in enumerate(total.args):
            term = _term(arg)
            if term and _is_alike(term.product, total) and _only_summed(term.product, users):
                fused[total] = _fuse(total, position, term)
                break
    for block in graph.blocks:
        body, block.body = block.body, []
        for value in body:
            if value in fused:
                block.place(fused[value])
            block.body.append(value)
    graph.substitute(fused)


def _fusable_operation(value: Value) -> str:
    if value.detail is FUSABLE:
        return value.op[1:]
    if half_arithmetic.made(value) and (options := options_of(value))["fusable"]:
        return str(options["operation"])
    return ""


def _is_transparent(value: Value) -> bool:
    return value.op in ("fneg", "bitcast") or canonical.made(value) or flushed.made(value)


def _term(value: Value) -> _Term | None:
    negated = False
    while _is_transparent(value):
        negated ^= value.op == "fneg"
        value = value.args[0]
    return _Term(value, negated) if _fusable_operation(value) == "mul" else None


def _is_alike(product: Value, total: Value) -> bool:
    if product.type != total.type or (product.op == "deferred") != (total.op == "deferred"):
        return False
    if product.op != "deferred":
        return True
    ours, theirs = options_of(product), options_of(total)
    return not ours["clamp"] and all(ours[name] == theirs[name] for name in ("type", "ftz"))


def _only_summed(value: Value, users: dict[Value, list[Value]]) -> bool:
    return all(
        _only_summed(user, users) if _is_transparent(user) else _fusable_operation(user) in ("add", "sub")
        for user in users.get(value, ())
    )


def _fuse(total: Value, position: int, term: _Term) -> Value:
    def signed(x: Value, negative: bool) -> Value:
        if not negative:
            return x
        return ops.fneg(x) if total.op != "deferred" else ops.xor(x, 0x80008000)

    subtracts = _fusable_operation(total) == "sub"
    a, b = term.product.args
    a = signed(a, term.negated != (subtracts and position == 1))
    addend = signed(total.args[1 - position], subtracts and position == 0)
    if total.op != "deferred":
        return fma(a, b, addend)
    return half_arithmetic(a, b, addend, **{**options_of(total), "operation": "fma", "fusable": False})
