"""A warpgroup's matrix multiplication (PTX ISA 9.7.15). Each warp does its 16 rows at once, so nothing is awaited."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from cudaemu.compiler import ops
from cudaemu.compiler.abi import WARP_SIZE
from cudaemu.compiler.instructions.fragments import (
    ELEMENT_BITS,
    element_types,
    expand_sparse,
    read_fragment,
    register_count,
    shape_of,
    write_fragment,
)
from cudaemu.compiler.instructions.matrix import FP8, ROWS, load_rows, option_of
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.instructions.special import lane
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.instructions.tensor_core import Product
from cudaemu.compiler.ssa import Value

CHUNK = 16  # Bytes in a row of a core matrix, which has 8 rows.
WARP_ROWS = 16
FP8_FRACTION_BITS = 13


class Descriptor(NamedTuple):
    """Where a matrix lies in shared memory. `span` is the log2 of the chunks that its swizzle permutes."""

    start: Value
    leading: Value
    stride: Value
    base_offset: Value
    span: Value

    @classmethod
    def read(cls, op: Operation, which: int) -> Descriptor:
        low, high = ops.unpack(op.read(which, "b64"), "i32")
        start, leading, stride = (ops.mul(ops.and_(bits, 0x3FFF), CHUNK) for bits in (low, ops.lshr(low, 16), high))
        return cls(start, leading, stride, ops.lshr(high, 17), ops.and_(ops.sub(0, ops.lshr(high, 30)), 3))

    def row_address(self, along_mn: Value, along_k: Value, transposed: bool) -> Value:
        """That of this lane's row, in the core matrix with these indices."""
        last_chunk, plain = ops.sub(ops.shl(ops.number("i32", 1), self.span), 1), ops.icmp("eq", self.span, 0)
        within, across = (along_mn, along_k) if transposed else (along_k, along_mn)
        within_step, across_step = self.leading, self.stride
        if transposed:
            within_step, across_step = (
                ops.select(plain, self.stride, self.leading),
                ops.select(plain, self.leading, self.stride),
            )
        chunk = ops.add(ops.shl(ops.urem(lane(), ROWS), self.span), ops.and_(within, last_chunk))
        address = ops.add(ops.add(self.start, ops.mul(chunk, CHUNK)), ops.mul(across, across_step))
        address = ops.add(address, ops.mul(ops.lshr(within, self.span), within_step))
        flipped = ops.and_(ops.sub(ops.lshr(address, 7), self.base_offset), last_chunk)
        return ops.resize(ops.xor(address, ops.mul(flipped, CHUNK)), "i64")


def _load_a(op: Operation, transposed: bool) -> list[Value]:
    matrix, warp = ops.udiv(lane(), ROWS), ops.urem(ops.udiv(ops.special("thread"), WARP_SIZE), 4)
    along_m = ops.add(ops.mul(warp, 2), ops.urem(matrix, 2))
    address = Descriptor.read(op, 1).row_address(along_m, ops.udiv(matrix, 2), transposed)
    return load_rows(op, "shared", address, 4, transposed)


def _load_b(op: Operation, tiles: int, depth: int, transposed: bool) -> list[Value]:
    """Four core matrices at a time, as ldmatrix does it."""
    descriptor, registers = Descriptor.read(op, 2), []
    for first in range(0, tiles * depth, 4):
        count = min(tiles * depth - first, 4)
        matrix = ops.urem(ops.udiv(lane(), ROWS), count)
        address = descriptor.row_address(
            ops.add(ops.udiv(matrix, depth), first // depth), ops.urem(matrix, depth), transposed
        )
        registers += load_rows(op, "shared", address, count, transposed)
    return registers


def _forms(k: int, types: str, integer: bool = False, sparse: str = "") -> str:
    widths = (n for n in range(8, 257, 8) if not integer or n < 32 or n % 16 == 0)
    return f"wgmma mma_async {sparse} sync aligned {'|'.join(f'm64n{n}k{k << bool(sparse)}' for n in widths)} {types}"


@instruction(
    *(
        _forms(k, types, "s32" in types, sparse)
        for sparse in ("", "sp")
        for k, types in (
            (16, "f16|f32 f16 f16"),
            (16, "f32 bf16 bf16"),
            (8, "f32 tf32 tf32"),
            (32, f"f16|f32 {FP8} {FP8}"),
            (32, "[satfinite] s32 s8|u8 s8|u8"),
        )
    ),
    _forms(256, "s32 b1 b1 and popc", integer=True),
)
def multiply(op: Operation) -> None:
    (_, n, k), (d_type, a_type, b_type) = shape_of(op), element_types(op)
    bits, a_in_registers = ELEMENT_BITS[a_type], len(op.items(1)) > 1
    scale_d = 5 if op.has("sp") else 3
    settings = [op.read(which, "s32").constant for which in range(scale_d + 1, len(op.operands))]
    if len(settings) != 2 * (d_type != "s32") + (2 - a_in_registers) * (bits == 16) or None in settings:
        raise op.invalid("expected constants for the scales and transpositions")

    depth = register_count(8 * k, b_type)
    a = read_fragment(op, 1, 4, a_type) if a_in_registers else _load_a(op, bits == 16 and bool(settings[2]))
    b = _load_b(op, n // 8, depth, bits == 16 and bool(settings[-1]))
    if settings and settings[0] != settings[1]:
        a = [ops.xor(word, sum(1 << sign for sign in range(bits - 1, 32, bits))) for word in a]
    if op.has("sp"):
        a = expand_sparse(op, a, a_type, metadata=3)
    accumulates = op.read(scale_d, "pred")
    c = [ops.select(accumulates, x, 0) for x in read_fragment(op, 0, register_count(WARP_ROWS * n, d_type), d_type)]
    form = Product(d_type, a_type, b_type, d_type, depth, 2, n // 8, option_of(op), op.has("sp"))
    if a_type in FP8.split("|"):
        form = replace(form, fraction_bits=FP8_FRACTION_BITS)
    write_fragment(op, form.of(op, a, b, c))


@instruction("wgmma fence|commit_group|wait_group sync aligned")
def synchronize(op: Operation) -> None:
    """Each multiplication is complete when it is issued."""
