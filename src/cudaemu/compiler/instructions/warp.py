"""Shuffles, votes and the other meetings of a warp's lanes (PTX ISA 9.7.9.6 and 9.7.13)."""

from __future__ import annotations

from cudaemu.compiler import ops
from cudaemu.compiler.abi import WARP_SIZE
from cudaemu.compiler.effects import Meeting
from cudaemu.compiler.folding import constant
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.instructions.special import lane
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.ssa import Value

TRUE = constant("i1", 1)


def meet(op: Operation, kind: str, members: Value, value: Value, source: Value | None = None) -> Value:
    return op.effect("warp", "i32", (members, value, source or constant("i32", 0)), Meeting(kind))


def _members(op: Operation, which: int) -> Value:
    return op.read(which, "b32") if op.has("sync") else op.effect("active", "i32")


def _write_pair(op: Operation, value: Value, flag: Value) -> None:
    for destination, result in zip(op.items(0), (value, flag), strict=False):
        op.write(result, destination)


@instruction("shfl [sync] up|down|bfly|idx b32")
def shuffle(op: Operation) -> None:
    value, b, c = op.sources(3)
    b, clamp, segment = (ops.and_(field, WARP_SIZE - 1) for field in (b, c, ops.lshr(c, 8)))
    own = lane()
    first = ops.and_(own, segment)
    bound = ops.or_(first, ops.and_(clamp, ops.not_(segment)))
    source = {
        "up": ops.sub(own, b),
        "down": ops.add(own, b),
        "bfly": ops.xor(own, b),
        "idx": ops.or_(first, ops.and_(b, ops.not_(segment))),
    }[op.choice("up", "down", "bfly", "idx")]
    valid = TRUE if op.has("idx") and clamp.constant == WARP_SIZE - 1 else None
    valid = valid or ops.icmp("sge" if op.has("up") else "sle", source, bound)
    _write_pair(op, meet(op, "shuffle", _members(op, 4), value, ops.select(valid, source, own)), valid)


@instruction("vote [sync] ballot b32")
def ballot(op: Operation) -> None:
    op.write(meet(op, "ballot", _members(op, 2), op.read(1, "pred")))


@instruction("vote [sync] all|any|uni pred")
def vote(op: Operation) -> None:
    flag, members = op.read(1), _members(op, 2)

    def nobody(voted: Value) -> Value:
        return ops.icmp("eq", meet(op, "ballot", members, voted), 0)

    if op.has("any"):
        op.write(ops.not_(nobody(flag)))
    elif op.has("all"):
        op.write(nobody(ops.not_(flag)))
    else:
        op.write(ops.or_(nobody(flag), nobody(ops.not_(flag))))


@instruction("bar warp sync")
def synchronize(op: Operation) -> None:
    meet(op, "ballot", op.read(0, "b32"), TRUE)


@instruction("activemask b32")
def active_mask(op: Operation) -> None:
    op.write(op.effect("active", "i32"))


@instruction("match any|all sync b32|b64")
def match(op: Operation) -> None:
    members = _members(op, 2)
    equal = meet(op, "match", members, op.read(1))
    if op.has("any"):
        op.write(equal)
    else:
        same = ops.icmp("eq", equal, meet(op, "ballot", members, TRUE))
        _write_pair(op, ops.select(same, equal, 0), same)


@instruction("redux sync add|min|max u32|s32", "redux sync and|or|xor b32")
def reduce(op: Operation) -> None:
    name = op.choice("add", "min", "max", "and", "or", "xor")
    kind = name if name == "add" else op.type[0] + name if name in ("min", "max") else f"bit_{name}"
    op.write(meet(op, kind, _members(op, 2), op.read(1)))


@instruction("elect sync")
def elect(op: Operation) -> None:
    leader = ops.intrinsic("cttz", meet(op, "ballot", _members(op, 1), TRUE), flag=False)
    _write_pair(op, leader, ops.icmp("eq", leader, lane()))
