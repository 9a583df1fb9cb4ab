"""A warp's matrix instructions: mma, ldmatrix, stmatrix and movmatrix (PTX ISA 9.7.14.5 and 9.7.14.6)."""

from __future__ import annotations

from functools import partial

from cudaemu.compiler import ops
from cudaemu.compiler.effects import Access
from cudaemu.compiler.instructions.float_rules import canonical
from cudaemu.compiler.instructions.formats import from_float, to_float
from cudaemu.compiler.instructions.fragments import (
    GROUP,
    element_types,
    expand_sparse,
    read_fragment,
    rearrange,
    register_count,
    shape_of,
    write_fragment,
)
from cudaemu.compiler.instructions.half import add_f16
from cudaemu.compiler.instructions.memory import locate, state_space
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.instructions.rounding import MODES, rounded
from cudaemu.compiler.instructions.special import lane
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.instructions.tensor_core import Product
from cudaemu.compiler.ssa import Value

SPARSE = "sp|sp::ordered_metadata"
FP8 = "e4m3|e5m2"
ROWS = 8  # Of the matrices that ldmatrix moves, whose rows are 16 bytes long.


def option_of(op: Operation) -> str:
    return op.choice("satfinite", "and", "xor", *MODES.split("|"))


def narrow_pairs(floats: list[Value]) -> list[Value]:
    pairs = (ops.pack([from_float(x, "f16") for x in floats[i : i + 2]]) for i in range(0, len(floats), 2))
    return [canonical(pair, type="f16x2") for pair in pairs]


def _multiply_fp8(op: Operation, a: list[Value], b: list[Value], c: list[Value], sparse: bool) -> list[Value]:
    """An H100 widens to f16. It sums the products of each word's low half, then of its high half, and adds C last.

    In a sparse A, those halves have become the even and the odd words.
    """
    d, a_type, b_type, _ = element_types(op)

    def widen(words: list[Value], half: int, type: str) -> list[Value]:
        pairs = (ops.unpack(word, "i8")[2 * half : 2 * half + 2] for word in words)
        return [ops.pack([from_float(to_float(byte, type), "f16") for byte in pair]) for pair in pairs]

    sums = [ops.number(value.type, 0) for value in c]
    for half in range(2):
        wide_a, wide_b = widen(a, half, a_type), widen(b, half, b_type)
        if sparse:
            taken = ops.icmp("eq", ops.and_(lane(), 1), half)
            wide_a = [ops.select(taken, word, 0) for word in wide_a + widen(a, 1 - half, a_type)]
            wide_b += widen(b, 1 - half, b_type)
        sums = Product(d, "f16", "f16", d, len(wide_b), sparse=sparse).of(op, wide_a, wide_b, sums)
    if d == "f32":
        return [canonical(ops.fadd(x, y), type=d) for x, y in zip(sums, c, strict=True)]
    return [
        ops.pack(list(map(add_f16, ops.unpack(x, "i16"), ops.unpack(y, "i16")))) for x, y in zip(sums, c, strict=True)
    ]


@instruction(
    "mma sync aligned m16n8k8|m16n8k16 row col f16|f32 f16 f16 f16|f32",
    "mma sync aligned m16n8k8|m16n8k16 row col f32 bf16 bf16 f32",
    "mma sync aligned m16n8k4|m16n8k8 row col f32 tf32 tf32 f32",
    f"mma sync aligned m16n8k16|m16n8k32 row col f16 {FP8} {FP8} f16",
    f"mma sync aligned m16n8k16|m16n8k32 row col f32 {FP8} {FP8} f32",
    f"mma sync aligned m8n8k4|m16n8k4|m16n8k8|m16n8k16 row col [{MODES}] f64 f64 f64 f64",
    "mma sync aligned m8n8k16|m16n8k16|m16n8k32 row col [satfinite] s32 s8|u8 s8|u8 s32",
    "mma sync aligned m8n8k32|m16n8k32|m16n8k64 row col [satfinite] s32 s4|u4 s4|u4 s32",
    "mma sync aligned m8n8k128|m16n8k128|m16n8k256 row col s32 b1 b1 s32 and|xor popc",
    f"mma {SPARSE} sync aligned m16n8k16|m16n8k32 row col f16|f32 f16 f16 f16|f32",
    f"mma {SPARSE} sync aligned m16n8k16|m16n8k32 row col f32 bf16 bf16 f32",
    f"mma {SPARSE} sync aligned m16n8k8|m16n8k16 row col f32 tf32 tf32 f32",
    f"mma {SPARSE} sync aligned m16n8k64 row col f32 {FP8} {FP8} f32",
    f"mma {SPARSE} sync aligned m16n8k32|m16n8k64 row col [satfinite] s32 s8|u8 s8|u8 s32",
    f"mma {SPARSE} sync aligned m16n8k64|m16n8k128 row col [satfinite] s32 s4|u4 s4|u4 s32",
)
def multiply(op: Operation) -> None:
    (m, n, k), (d_type, a_type, b_type, c_type) = shape_of(op), element_types(op)
    sparse = bool(op.choice(*SPARSE.split("|")))
    a = read_fragment(op, 1, register_count(m * k >> sparse, a_type), a_type)
    b = read_fragment(op, 2, register_count(k * n, b_type), b_type)
    c = read_fragment(op, 3, register_count(m * n, c_type), c_type)
    if sparse:
        a = expand_sparse(op, a, a_type, metadata=4)
    if a_type in FP8.split("|"):
        write_fragment(op, _multiply_fp8(op, a, b, c, sparse))
    else:
        form = Product(d_type, a_type, b_type, c_type, len(b), m // 8, 1, option_of(op), sparse)
        write_fragment(op, form.of(op, a, b, c))


def _quad_pair_place(at: int, index: int, accumulator: str) -> tuple[int, int]:
    """The row and column of a lane's accumulator `index`."""
    if accumulator == "f16":
        return at % GROUP + at // 16 * 4, index
    return (at & 1) + (index & 2) + at // 16 * 4, (index & 5) + (at & 2)


@instruction("mma sync aligned m8n8k4 row|col row|col f16|f32 f16 f16 f16|f32")
def multiply_in_quad_pairs(op: Operation) -> None:
    """Groups g and g + 4 have a product of their own. An H100 finds it with f32 instructions."""
    d_type, *_, c_type = element_types(op)
    a_layout, b_layout = (modifier for modifier in op.modifiers if modifier in ("row", "col"))

    def floats(which: int, count: int, type: str) -> list[Value]:
        registers = read_fragment(op, which, count if type == "f32" else count // 2, type)
        return registers if type == "f32" else [to_float(x, type) for r in registers for x in ops.unpack(r, "i16")]

    def factor(index: int, k: int, axis: int, at: int) -> tuple[int, int]:
        line = _quad_pair_place(at, index, d_type)[axis]
        along_k = (a_layout == "row", b_layout == "col")[axis]
        register, place = (k, line % 4) if along_k else (line % 4, k)
        return register, line // 4 * 16 + (at & 12) + place

    def addend(index: int, at: int) -> tuple[int, int]:
        places = ((i, other) for i in range(8) for other in range(32) if other & 12 == at & 12)
        return next(p for p in places if _quad_pair_place(p[1], p[0], c_type) == _quad_pair_place(at, index, d_type))

    a, b, results = floats(1, 4, "f16"), floats(2, 4, "f16"), []
    for index, c in enumerate(rearrange(op, floats(3, 8, c_type), [partial(addend, index) for index in range(8)])):
        row, column = (
            rearrange(op, x, [partial(factor, index, k, axis) for k in range(4)]) for axis, x in enumerate((a, b))
        )
        total = ops.number("float", -0.0 if d_type == "f16" else 0.0)
        for x, y in zip(row, column, strict=True):
            total = rounded("fma", "rn", x, y, total)
        results.append(rounded("add", "rn", total, c))
    write_fragment(op, narrow_pairs(results) if d_type == "f16" else [canonical(x, type="f32") for x in results])


def _transposed(op: Operation, registers: list[Value]) -> list[Value]:
    def source(register: int, at: int) -> tuple[int, int]:
        return register, at % ROWS * ROWS + at // ROWS

    return rearrange(op, registers, [partial(source, register) for register in range(len(registers))], parts=2)


def _matrix_count(op: Operation) -> int:
    return int(op.choice("x1", "x2", "x4")[1])


def load_rows(op: Operation, space: str, address: Value, count: int, transposed: bool) -> list[Value]:
    """Each lane loads a row, and those of the first `count` matrices are then dealt out, a matrix to a register."""

    def source(matrix: int, at: int) -> tuple[int, int]:
        return at % GROUP, ROWS * matrix + at // GROUP

    matrices = rearrange(op, op.load(Access(space, "i32", 4), address), [partial(source, i) for i in range(count)])
    return _transposed(op, matrices) if transposed else matrices


@instruction("ldmatrix sync aligned m8n8 x1|x2|x4 [trans] [shared|shared::cta] b16")
def load_matrices(op: Operation) -> None:
    count, (space, address) = _matrix_count(op), locate(op, 1, state_space(op))
    if count < 4:  # The other lanes may hold any address.
        (address,) = rearrange(op, [address], [lambda at: (0, at % (ROWS * count))])
    write_fragment(op, load_rows(op, space, address, count, op.has("trans")))


@instruction("stmatrix sync aligned m8n8 x1|x2|x4 [trans] [shared|shared::cta] b16")
def store_matrices(op: Operation) -> None:
    count, cursor = _matrix_count(op), op.scope.cursor
    matrices = read_fragment(op, 1, count, "f16")

    def source(word: int, at: int) -> tuple[int, int]:
        return at // ROWS % count, at % ROWS * GROUP + word

    row = rearrange(
        op, _transposed(op, matrices) if op.has("trans") else matrices, [partial(source, w) for w in range(4)]
    )
    space, address = locate(op, 0, state_space(op))
    with cursor.when(ops.icmp("ult", lane(), ROWS * count) if count < 4 else ops.number("i1", 1)):
        op.store(Access(space, "i32", 4), address, row)


@instruction("movmatrix sync aligned m8n8 trans b16")
def transpose_matrix(op: Operation) -> None:
    write_fragment(op, _transposed(op, [op.read(1, "b32")]))
