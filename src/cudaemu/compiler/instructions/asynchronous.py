"""Asynchronous copies, stores and reductions, and tensor maps (PTX ISA 9.7.9.25 and 9.7.9.26).

Each is complete when it is issued, so there is nothing to wait for. The runtime does the bulk ones, thread by thread;
csrc/runtime/bulk/ defines the requests.
"""

from __future__ import annotations

from collections.abc import Callable

from cudaemu.compiler import ops
from cudaemu.compiler.effects import Access, Failure
from cudaemu.compiler.instructions.atomic import OPERATIONS, update
from cudaemu.compiler.instructions.mbarrier import complete_bytes
from cudaemu.compiler.instructions.memory import locate, state_space, vector_length
from cudaemu.compiler.instructions.movement import in_block
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.instructions.special import lane
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.ssa import Value
from cudaemu.ptx import syntax

_SIGNAL = "mbarrier::complete_tx::bytes"
_HINT = "[L2::cache_hint]"
_SHARED = "shared::cta|shared::cluster"
_RANKS = "1d|2d|3d|4d|5d"
_REDUCTIONS = "add|min|max|inc|dec|and|or|xor"
_MAX_RANK, _MAP_BYTES = 5, 128
# In the order of CUtensorMapDataType.
_TYPE_NUMBERS = {"u32": 2, "b32": 2, "s32": 3, "u64": 4, "b64": 4, "s64": 5, "f16": 6, "f32": 7, "f64": 8, "bf16": 9}
_MAP_FIELDS = (
    *("global_address", "rank", "box_dim", "global_dim", "global_stride", "element_stride"),
    *("elemtype", "interleave_layout", "swizzle_mode", "fill_mode"),
)


def _word(number: int) -> Value:
    return ops.number("i32", number)


def _source_size(op: Operation, size: int) -> Value:
    if len(op.operands) - op.has("L2::cache_hint") < 4:
        return _word(size)
    operand = op.operand(3)
    if isinstance(operand, syntax.Register) and op.scope.register_type(op, operand.name) == "i1":
        return ops.select(op.read(3, "pred"), _word(0), size)
    return op.read(3, "u32")


@instruction(f"cp async ca|cg shared|shared::cta global {_HINT} [L2::64B|L2::128B|L2::256B]")
def copy(op: Operation) -> None:
    """Only the source's bytes are read, and zeros follow them."""
    cursor, size = op.scope.cursor, op.read(2, "u32").constant
    if size not in (4, 8, 16):
        raise op.invalid("the size must be 4, 8 or 16")
    target, source = cursor.block.place(op.address(0, "shared")), cursor.block.place(op.address(1, "global"))
    available, words = cursor.block.place(_source_size(op, size)), Access("shared", "i32", size // 4)
    if available.constant == size:
        op.store(words, target, op.load(words._replace(space="global"), source))
        return
    with cursor.when(ops.icmp("uge", available, size)):
        op.store(words, target, op.load(words._replace(space="global"), source))
    with cursor.when(ops.icmp("ult", available, size)):
        op.store(words, target, [_word(0)] * words.count)
        op.write_state("$copied", _word(0))
        with cursor.loop_while(lambda: ops.icmp("ult", op.read_state("$copied", "i32"), available)):
            done = op.read_state("$copied", "i32")
            byte = op.load(Access("global", "i8"), ops.add(source, ops.resize(done, "i64")))
            op.store(Access("shared", "i8"), ops.add(target, ops.resize(done, "i64")), byte)
            op.write_state("$copied", ops.add(done, 1))


@instruction(
    "cp async commit_group|wait_group|wait_all",
    "cp async bulk commit_group",
    "cp async bulk wait_group [read]",
    f"cp async bulk prefetch L2 global {_HINT}",
    f"cp async bulk prefetch tensor {_RANKS} L2 global [tile|im2col] {_HINT}",
)
def wait_or_prefetch(op: Operation) -> None:
    """Copies are complete already, and there are no caches to fill."""


def _generic(op: Operation, which: int, space: str) -> Value:
    found, address = locate(op, which, space)
    return op.scope.to_generic(found, address)


def _deliver(op: Operation, barrier_operand: int, send: Callable[[Value], Value]) -> None:
    """`send(address)` gives a count of bytes, which the mbarrier is told of. A multicast does so for each block."""
    cursor, space = op.scope.cursor, op.choice(*_SHARED.split("|"))
    if not op.has("multicast::cluster"):
        complete_bytes(op, locate(op, barrier_operand, space), send(_generic(op, 0, space)))
        return
    op.write_state("$receivers", ops.resize(op.read(len(op.operands) - 1 - op.has("L2::cache_hint"), "b16"), "i32"))
    with cursor.loop_while(lambda: ops.icmp("ne", op.read_state("$receivers", "i32"), 0)):
        receivers = op.read_state("$receivers", "i32")
        rank = ops.intrinsic("cttz", receivers, flag=False)
        target, barrier = (in_block(_generic(op, which, space), rank) for which in (0, barrier_operand))
        complete_bytes(op, ("generic", barrier), send(target))
        op.write_state("$receivers", ops.and_(receivers, ops.sub(receivers, 1)))


def _reduction(op: Operation) -> Value:
    return _word(OPERATIONS.index(op.choice(*OPERATIONS)) + 1 if op.has("reduce") else 0)


@instruction(
    f"cp async bulk {_SHARED} global {_SIGNAL} [multicast::cluster] {_HINT}",
    f"cp async bulk shared::cluster shared::cta {_SIGNAL}",
    f"cp async bulk global shared::cta bulk_group {_HINT}",
    f"cp reduce async bulk shared::cluster shared::cta {_SIGNAL} {_REDUCTIONS} s32|u32|s64|u64|b32|b64",
    f"cp reduce async bulk global shared::cta bulk_group {_HINT} {_REDUCTIONS} s32|u32|s64|u64|b32|b64",
    f"cp reduce async bulk global shared::cta bulk_group {_HINT} add f32|f64",
    f"cp reduce async bulk global shared::cta bulk_group {_HINT} add|min|max [noftz] f16|bf16",
)
def copy_in_bulk(op: Operation) -> None:
    source_space = [modifier for modifier in op.modifiers if modifier.startswith(("global", "shared"))][1]

    def send(target: Value) -> Value:
        size, type = op.read(2, "u32"), _word(_TYPE_NUMBERS[op.type] if op.types else 0)
        op.call_runtime("cudaemu_copy_in_bulk", [target, _generic(op, 1, source_space), size, _reduction(op), type], [])
        return size

    if op.has("bulk_group"):
        send(_generic(op, 0, "global"))
    else:
        _deliver(op, 3, send)


def _copy_tensor(op: Operation, call: str, which: int, tile: Value) -> Value:
    """Gives the count of bytes in the box."""
    rank, tensor = int(op.choice(*_RANKS.split("|"))[0]), op.operand(which)
    if not isinstance(tensor, syntax.Address) or len(tensor.coordinates) != 1:
        raise op.invalid("expected a tensor map and its coordinates")
    start = [op.read(item, "s32") for item in op.items(tensor.coordinates[0], rank)]
    offsets = [ops.resize(op.read(item, "b16"), "i32") for item in op.items(3, rank - 2)] if op.has("im2col") else []
    is_im2col = bool(op.choice("im2col", "im2col_no_offs"))
    request = [op.address(which, "generic"), tile, _word(rank), _word(is_im2col), _reduction(op)]
    request += start + [_word(0)] * (_MAX_RANK - rank) + offsets + [_word(0)] * (_MAX_RANK - 2 - len(offsets))
    return op.call_runtime(call, request, ["i32"])[0]


@instruction(f"cp async bulk tensor {_RANKS} {_SHARED} global [tile|im2col] {_SIGNAL} [multicast::cluster] {_HINT}")
def load_tensor(op: Operation) -> None:
    _deliver(op, 2, lambda tile: _copy_tensor(op, "cudaemu_load_tensor", 1, tile))


@instruction(
    f"cp async bulk tensor {_RANKS} global shared::cta [tile|im2col_no_offs] bulk_group {_HINT}",
    f"cp reduce async bulk tensor {_RANKS} global shared::cta {_REDUCTIONS} [tile|im2col_no_offs] bulk_group {_HINT}",
)
def store_tensor(op: Operation) -> None:
    _copy_tensor(op, "cudaemu_store_tensor", 0, _generic(op, 1, "shared::cta"))


@instruction(f"tensormap replace tile {'|'.join(_MAP_FIELDS)} [global|shared::cta] b1024 b32|b64")
def replace_in_map(op: Operation) -> None:
    field = _word(_MAP_FIELDS.index(op.choice(*_MAP_FIELDS)))
    dimension = op.read(1, "u32") if len(op.operands) > 2 else _word(0)
    value = ops.resize(op.read(len(op.operands) - 1), "i64")
    op.call_runtime("cudaemu_replace_in_tensor_map", [_generic(op, 0, state_space(op)), value, field, dimension], [])


@instruction("tensormap cp_fenceproxy global shared::cta tensormap::generic release cta|cluster|gpu|sys sync aligned")
def publish_map(op: Operation) -> None:
    """Each lane copies a word."""
    own = ops.mul(ops.resize(lane(), "i64"), _MAP_BYTES // 32)
    word = op.load(Access("shared", "i32"), ops.add(op.address(1, "shared"), own))
    op.store(Access("global", "i32"), ops.add(op.address(0, "global"), own), word)
    op.effect("fence", "void", (), "gpu")


@instruction(f"st async [weak] [cluster] [shared::cluster] {_SIGNAL} [v2|v4] b32|b64|u32|u64|s32|s64|f32|f64")
def store_remotely(op: Operation) -> None:
    values = [op.read(item) for item in op.items(1, vector_length(op))]
    space, address = locate(op, 0, state_space(op))
    op.store(access := Access(space, values[0].type, len(values)), address, values)
    complete_bytes(op, locate(op, 2, state_space(op)), _word(access.size))


@instruction(f"red async relaxed cluster [shared::cluster] {_SIGNAL} {_REDUCTIONS} u32|s32|u64|s64|b32")
def reduce_remotely(op: Operation) -> None:
    value = op.read(1)
    update(op, op.choice(*OPERATIONS), op.type, locate(op, 0, state_space(op)), [value])
    complete_bytes(op, locate(op, 2, state_space(op)), _word(value.bits // 8))


@instruction(
    "multimem ld_reduce|st|red [weak|relaxed|acquire|release] [cta|cluster|gpu|sys] [global] [add|min|max|and|or|xor]"
    " [acc::f32] [v2|v4|v8] b32|b64|u32|u64|s32|s64|f16|f16x2|bf16|bf16x2|f32|f64"
)
def access_multicast_memory(op: Operation) -> None:
    """There are no multicast objects, so no address is good. A kernel that avoids these instructions still runs."""
    op.scope.cursor.fail(op.site, Failure("illegal_instruction", "an address that is not a multicast object's"))
