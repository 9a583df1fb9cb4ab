"""Moves, and conversions between state spaces (PTX ISA 9.7.9)."""

from __future__ import annotations

from cudaemu.compiler import ops
from cudaemu.compiler.abi import CONSTANTS, SPACE_BASES, SPACE_SIZE
from cudaemu.compiler.instructions.operation import STORAGE, Operation
from cudaemu.compiler.instructions.special import cluster_rank
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.ssa import BITS, Value

SPACES = "global|const|local|param|param::entry|shared|shared::cta|shared::cluster"
RANK_SHIFT = CONSTANTS["RankShift"]


@instruction("mov pred|b16|b32|b64|b128|u16|u32|u64|s16|s32|s64|f32|f64")
def move(op: Operation) -> None:
    destinations, sources = op.items(0), op.items(1)
    count = max(len(destinations), len(sources))
    width = BITS[STORAGE[op.type]] // count
    if count not in (1, 2, 4) or not (destinations and sources) or (count > 1 and width < 8):
        raise op.invalid("expected two or four elements")
    if count == 1:
        op.write(op.read(1))
    elif len(sources) > 1:
        op.write(ops.pack([op.read(source, f"b{width}") for source in sources]))
    else:
        for destination, part in zip(destinations, ops.unpack(op.read(1), f"i{width}"), strict=True):
            op.write(part, destination)


@instruction("mov v2|v4 b16|b32|b64|u16|u32|u64|s16|s32|s64|f32|f64")
def move_vector(op: Operation) -> None:
    count = 2 if op.has("v2") else 4
    values = [op.read(source) for source in op.items(1, count)]
    for destination, value in zip(op.items(0, count), values, strict=True):
        op.write(value, destination)


def _space(op: Operation) -> str:
    return op.choice(*SPACES.split("|")).partition("::")[0]


def untraceable(address: Value) -> Value:
    """Hide where an address came from, so that it is looked up when it is used."""
    return Value("pointer", "i64", (address,), False)


@instruction(f"cvta [to] {SPACES} u32|u64")
def convert_address(op: Operation) -> None:
    space, address = _space(op), ops.resize(op.read(1), "i64")
    if space in ("global", "const"):
        address = Value("pointer", "i64", (address,), True)
    elif op.has("to"):
        address = ops.sub(address, SPACE_BASES[space])
    elif space == "param" and not op.scope.function.is_kernel:
        address = op.scope.to_generic("local", address)
    else:
        address = op.scope.to_generic(space, address)
    op.write(untraceable(address) if op.has("shared::cluster") else address)


def is_in_space(address: Value, space: str) -> Value:
    if space == "global":
        windows = ops.icmp("uge", ops.sub(address, SPACE_BASES["shared"]), len(SPACE_BASES) * SPACE_SIZE)
        return ops.or_(windows, is_in_space(address, "param"))
    return ops.icmp("ult", ops.sub(address, SPACE_BASES[space]), SPACE_SIZE)


def _rank_of(address: Value) -> Value:
    tag = ops.lshr(ops.resize(address, "i32"), RANK_SHIFT)
    return ops.select(ops.icmp("eq", tag, 0), cluster_rank(), ops.sub(tag, 1))


@instruction(f"isspacep {SPACES}")
def test_space(op: Operation) -> None:
    address = op.read(1, "u64")
    inside = is_in_space(address, _space(op))
    if op.choice("shared", "shared::cta"):
        inside = ops.and_(inside, ops.icmp("eq", _rank_of(address), cluster_rank()))
    op.write(inside)


def in_block(address: Value, rank: Value) -> Value:
    """The same place in the shared memory of another block of the cluster."""
    tag = ops.select(ops.icmp("eq", rank, cluster_rank()), 0, ops.shl(ops.add(rank, 1), RANK_SHIFT))
    return untraceable(ops.or_(ops.and_(address, ~(SPACE_SIZE - (1 << RANK_SHIFT))), ops.resize(tag, "i64")))


@instruction("mapa [shared::cluster] u32|u64")
def map_to_block(op: Operation) -> None:
    op.write(in_block(ops.resize(op.read(1), "i64"), op.read(2, "u32")))


@instruction("getctarank [shared::cluster] u32|u64")
def rank_of_address(op: Operation) -> None:
    op.write(_rank_of(op.read(1)))
