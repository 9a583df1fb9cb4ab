"""The wmma instructions (PTX ISA 9.7.14.4). The ISA hides their fragments' layouts; programs rely on an H100's."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from cudaemu.compiler import ops
from cudaemu.compiler.effects import Access
from cudaemu.compiler.instructions.fragments import (
    ELEMENT_BITS,
    GROUP,
    element_types,
    group,
    place_in_group,
    read_fragment,
    register_count,
    register_type,
    shape_of,
    write_fragment,
)
from cudaemu.compiler.instructions.matrix import narrow_pairs, option_of
from cudaemu.compiler.instructions.memory import locate, state_space
from cudaemu.compiler.instructions.operation import STORAGE, Operation
from cudaemu.compiler.instructions.rounding import MODES
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.instructions.tensor_core import Product
from cudaemu.compiler.ssa import Value

_SHAPES = "m16n16k16|m8n32k16|m32n8k16"
_PLACE = "sync [aligned] [global|shared|shared::cta]"
_ACCUMULATORS = (f"{_SHAPES} f16|f32|s32", "m16n16k8 f32", "m8n8k4 f64", "m8n8k32|m8n8k128 s32")
F16_OPERAND_REGISTERS = 8  # A smaller fragment is repeated.


class Fragment(NamedTuple):
    """A register starts at line `first + group`, and `position + step * place in group` along that line."""

    starts: list[tuple[int, int]]
    step: int
    lines_are_rows: bool


def _is_swapped(op: Operation) -> bool:
    """m8n32k16 is m32n8k16 transposed."""
    return op.has("m8n32k16")


def _fragment(op: Operation, matrix: str, element: str) -> Fragment:
    m, n, k = shape_of(op)
    m, n = (n, m) if _is_swapped(op) else (m, n)
    per_word, halves = max(32 // ELEMENT_BITS[element], 1), range(0, min(m, 16), 8)
    if matrix in "cd":
        columns = range(0, 2, per_word)
        starts = [(i + h, j + c) for i in range(0, m, 16) for j in range(0, n, 8) for h in halves for c in columns]
        return Fragment(starts, 2, not _is_swapped(op))
    along = range(0, k, GROUP * per_word)
    if (matrix == "a") != _is_swapped(op):
        starts = [(i + half, at) for i in range(0, m, 16) for at in along for half in halves]
    else:
        starts = [(j, at) for j in range(0, n, 8) for at in along]
    return Fragment(starts, per_word, matrix == "a")


def _pieces(op: Operation, which: int) -> Iterator[list[tuple[Access, Value]]]:
    """For each register, the accesses that make it up: one, unless its elements lie apart in memory."""
    (m, n, k), (element,), matrix = shape_of(op), element_types(op), op.choice("a", "b", "c", "d")
    fragment, bits = _fragment(op, matrix, element), ELEMENT_BITS[element]
    rows, columns = {"a": (m, k), "b": (k, n)}.get(matrix, (m, n))
    stride = op.read(2, "u32") if len(op.operands) > 2 else ops.number("i32", columns if op.has("row") else rows)
    pitch = ops.resize(ops.mul(stride, bits // 8) if bits >= 8 else ops.udiv(stride, 8 // bits), "i64")
    contiguous = fragment.lines_are_rows == op.has("row")
    space, address = locate(op, which, state_space(op))
    own_line, own_position = ops.resize(group(), "i64"), ops.resize(place_in_group(), "i64")
    whole = Access(space, STORAGE[register_type(element)])
    if contiguous:
        address = ops.add(address, ops.add(ops.mul(own_line, pitch), ops.mul(own_position, fragment.step * bits // 8)))
    else:
        address = ops.add(address, ops.mul(ops.mul(own_position, fragment.step), pitch))
        address = ops.add(address, ops.mul(own_line, bits // 8))
    for line, position in fragment.starts:
        if contiguous:
            yield [(whole, ops.add(ops.add(address, ops.mul(pitch, line)), position * bits // 8))]
        else:
            access = whole if bits >= 32 else Access(space, f"i{bits}")
            starts = (ops.add(address, ops.mul(pitch, position + at)) for at in range(max(32 // bits, 1)))
            yield [(access, ops.add(start, line * bits // 8)) for start in starts]


@instruction(
    f"wmma load a|b {_PLACE} row|col {_SHAPES} f16|bf16|s8|u8",
    f"wmma load a|b {_PLACE} row|col m16n16k8 tf32",
    f"wmma load a|b {_PLACE} row|col m8n8k4 f64",
    *(
        f"wmma load {operand} {_PLACE} {form}"
        for operand in ("a row", "b col")
        for form in ("m8n8k32 s4|u4", "m8n8k128 b1")
    ),
    *(f"wmma load c {_PLACE} row|col {form}" for form in _ACCUMULATORS),
)
def load(op: Operation) -> None:
    parts = [[op.load(*piece)[0] for piece in pieces] for pieces in list(_pieces(op, 1))]
    registers = [ops.pack(pieces) if len(pieces) > 1 else pieces[0] for pieces in parts]
    repeats = F16_OPERAND_REGISTERS // len(registers) if op.has("f16") and not op.has("c") else 1
    write_fragment(op, registers * repeats)


@instruction(*(f"wmma store d {_PLACE} row|col {form}" for form in _ACCUMULATORS))
def store(op: Operation) -> None:
    places = list(_pieces(op, 0))
    for pieces, register in zip(places, read_fragment(op, 1, len(places), *element_types(op)), strict=True):
        parts = ops.unpack(register, pieces[0][0].type) if len(pieces) > 1 else [register]
        for (access, address), part in zip(pieces, parts, strict=True):
            op.store(access, address, [part])


@instruction(
    f"wmma mma sync [aligned] row|col row|col {_SHAPES} f16|f32 f16|f32",
    f"wmma mma sync [aligned] row|col row|col {_SHAPES} f32 bf16 bf16 f32",
    f"wmma mma sync [aligned] row|col row|col {_SHAPES} s32 s8|u8 s8|u8 s32 [satfinite]",
    "wmma mma sync [aligned] row|col row|col m16n16k8 f32 tf32 tf32 f32",
    f"wmma mma sync [aligned] row|col row|col m8n8k4 [{MODES}] f64 f64 f64 f64",
    "wmma mma sync [aligned] row col m8n8k32 s32 s4|u4 s4|u4 s32 [satfinite]",
    "wmma mma and|xor popc sync [aligned] row col m8n8k128 s32 b1 b1 s32",
)
def multiply(op: Operation) -> None:
    (m, n, k), (d_type, *factors, c_type) = shape_of(op), element_types(op)
    a_type, b_type = factors or ("f16", "f16")

    def operand(which: int, elements: int, type: str) -> list[Value]:
        count = register_count(elements, type)
        return read_fragment(op, which, F16_OPERAND_REGISTERS if type == "f16" else count, type)[:count]

    a, b = operand(1, m * k, a_type), operand(2, k * n, b_type)
    c = read_fragment(op, 3, register_count(m * n, c_type), c_type)
    if _is_swapped(op):
        m, n, a, b, a_type, b_type = n, m, b, a, b_type, a_type
    sum_type = "f32" if c_type == "f32" else d_type
    form = Product(sum_type, a_type, b_type, c_type, len(b) * 8 // n, min(m, 16) // 8, n // 8, option_of(op))
    if a_type == "tf32":  # It goes in two steps along k.
        step = replace(form, depth=1)
        d = step.of(op, a[2:], b[1::2], step.of(op, a[:2], b[::2], c))
    elif m == 32:
        d = form.of(op, a[: len(a) // 2], b, c[: len(c) // 2]) + form.of(op, a[len(a) // 2 :], b, c[len(c) // 2 :])
    else:
        d = form.of(op, a, b, c)
    write_fragment(op, d if sum_type == d_type else narrow_pairs(d))
