"""mbarrier objects (PTX ISA 9.7.13.15).

The 64 bits are opaque. From the lowest, ours hold the pending count, the expected count, the phase's parity, and the
signed count of bytes that are awaited. So one addition makes any change, and an arrival's state is the old value.
"""

from __future__ import annotations

from cudaemu.compiler import ops
from cudaemu.compiler.effects import Access, Failure, Update
from cudaemu.compiler.instructions.memory import locate, state_space
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.ssa import Value

MAX_COUNT = (1 << 20) - 1
EXPECTED_SHIFT, PHASE_SHIFT, BYTES_SHIFT = 21, 42, 43
_LOCAL, _ANYWHERE = "[shared|shared::cta] b64", "[shared|shared::cta|shared::cluster] b64"

Place = tuple[str, Value]  # As from `locate`.


def _change(old: Value, difference: Value) -> Value:
    new = ops.add(old, difference)
    awaited = ops.and_(new, MAX_COUNT | -1 << BYTES_SHIFT)
    next_phase = ops.or_(ops.xor(new, 1 << PHASE_SHIFT), ops.and_(ops.lshr(new, EXPECTED_SHIFT), MAX_COUNT))
    return ops.select(ops.icmp("eq", awaited, 0), next_phase, new)


def _apply(op: Operation, barrier: Place, difference: Value) -> Value:
    space, address = barrier
    return op.effect("atomic", "i64", (address, difference), Access(space, "i64", 1, "acq_rel", Update(_change)))


def _in_field(count: Value, shift: int) -> Value:
    return ops.shl(ops.resize(count, "i64"), shift)


def complete_bytes(op: Operation, barrier: Place, count: Value) -> None:
    _apply(op, barrier, ops.sub(0, _in_field(count, BYTES_SHIFT)))


def _arrive(op: Operation, barrier: Place, count: Value, rest: Value) -> Value:
    count = ops.resize(count, "i64")
    old = _apply(op, barrier, ops.sub(rest, count))
    too_many = ops.icmp("ugt", count, ops.and_(old, MAX_COUNT))
    op.fail_if(too_many, Failure("trap", "more threads arrived at an mbarrier than its phase expects"))
    return old


@instruction(f"mbarrier init {_LOCAL}")
def initialize(op: Operation) -> None:
    space, address = locate(op, 0, state_space(op))
    count = ops.resize(ops.and_(op.read(1, "u32"), MAX_COUNT), "i64")
    op.store(Access(space, "i64", 1, "relaxed"), address, [ops.or_(count, ops.shl(count, EXPECTED_SHIFT))])


@instruction(f"mbarrier inval {_LOCAL}")
def invalidate(op: Operation) -> None:
    """The memory is ordinary memory again, and holds anything."""


@instruction(f"mbarrier expect_tx|complete_tx [relaxed] [cta|cluster] {_ANYWHERE}")
def count_bytes(op: Operation) -> None:
    count = op.read(1, "u32")
    complete_bytes(op, locate(op, 0, state_space(op)), ops.sub(0, count) if op.has("expect_tx") else count)


@instruction(f"mbarrier arrive|arrive_drop [expect_tx|noComplete] [release|relaxed] [cta|cluster] {_ANYWHERE}")
def arrive(op: Operation) -> None:
    count, rest = ops.number("i32", 1), ops.number("i64", 0)
    if op.has("expect_tx"):
        rest = _in_field(op.read(2, "u32"), BYTES_SHIFT)
    elif len(op.operands) > 2:
        count = op.read(2, "u32")
    if op.has("arrive_drop"):
        rest = ops.sub(rest, _in_field(count, EXPECTED_SHIFT))
    op.write(_arrive(op, locate(op, 1, state_space(op)), count, rest))


@instruction(f"cp async mbarrier arrive [noinc] {_LOCAL}")
def arrive_after_copies(op: Operation) -> None:
    """The copies are done already. Without .noinc, the arrival only takes back what it first adds."""
    if op.has("noinc"):
        _arrive(op, locate(op, 0, state_space(op)), ops.number("i32", 1), ops.number("i64", 0))


def _parity(state: Value) -> Value:
    return ops.resize(ops.lshr(state, PHASE_SHIFT), "i32")


@instruction(f"mbarrier test_wait|try_wait [parity] [acquire|relaxed] [cta|cluster] {_LOCAL}")
def test_phase(op: Operation) -> None:
    """try_wait may give up at once. The loop around it lets other threads run."""
    space, address = locate(op, 1, state_space(op))
    awaited = op.read(2, "u32") if op.has("parity") else _parity(op.read(2, "b64"))
    (state,) = op.load(Access(space, "i64", 1, "acquire"), address)
    op.write(ops.icmp("ne", ops.and_(ops.xor(_parity(state), awaited), 1), 0))


@instruction("mbarrier pending_count b64")
def pending_count(op: Operation) -> None:
    op.write(ops.resize(ops.and_(op.read(1), MAX_COUNT), "i32"))
