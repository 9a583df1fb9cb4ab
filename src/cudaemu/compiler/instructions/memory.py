"""Loads, stores and the stack (PTX ISA 9.7.9 and 9.7.18)."""

from __future__ import annotations

from cudaemu.compiler import ops
from cudaemu.compiler.effects import Access, Failure
from cudaemu.compiler.folding import constant
from cudaemu.compiler.instructions.movement import SPACES, untraceable
from cudaemu.compiler.instructions.operation import STACK, STORAGE, Operation
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.layout import parameter_offsets
from cudaemu.compiler.ssa import BITS, Value
from cudaemu.ptx import syntax

TYPES = "b8|b16|b32|b64|b128|u8|u16|u32|u64|s8|s16|s32|s64|f32|f64"
SCOPES = "cta|cluster|gpu|sys"
ORDERS = ("volatile", "relaxed", "acquire", "release", "acq_rel")
MAX_ACCESS_BITS = 256
_EVICTION = "[L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate]"
_HINTS = f"{_EVICTION} [L2::evict_normal|L2::evict_first|L2::evict_last] [L2::cache_hint]"
_SHAPE = f"[{SPACES}|param::func] [v2|v4|v8] {TYPES}"


def locate(op: Operation, which: int | syntax.Operand, space: str) -> tuple[str, Value]:
    """The space, as Access names it, and the address of an operand in the PTX state space `space`."""
    if space == "shared::cluster":
        return "generic", untraceable(op.scope.to_generic("shared", op.address(which, "shared")))
    space = {"": "generic", "const": "global"}.get(space, space.partition("::")[0])
    address = op.address(which, space)
    if space != "param":
        return space, address
    return ("generic", op.scope.to_generic("param", address)) if op.scope.function.is_kernel else ("local", address)


def state_space(op: Operation) -> str:
    return op.choice(*SPACES.split("|"), "param::func")


def vector_length(op: Operation) -> int:
    count = int(op.choice("v2", "v4", "v8")[1:] or 1)
    if count * BITS[STORAGE[op.type]] > MAX_ACCESS_BITS:
        raise op.invalid("the vector is too wide")
    return count


def _named_parameter(op: Operation, which: int) -> tuple[str, int]:
    """The name and offset in `[name + offset]`, if this is the parameter space."""
    address = op.operand(which)
    if not (state_space(op).startswith("param") and isinstance(address, syntax.Address)):
        return "", 0
    base = address.base
    return (base.name, base.offset + address.offset) if isinstance(base, syntax.Symbol) else ("", 0)


def _load_parameter(op: Operation, type: str, count: int) -> list[Value] | None:
    name, start = _named_parameter(op, 1)
    scope, size = op.scope, BITS[type] // 8
    offsets = range(start, start + count * size, size)
    if variable := scope.call_parameter(name):
        return [scope.read_parameter(op, variable, offset, type) for offset in offsets]
    if (
        scope.function.is_kernel
        and name in scope.parameters
        and 0 <= start <= scope.parameters[name].size - count * size
    ):
        base = parameter_offsets(scope.function.parameters)[list(scope.parameters).index(name)]
        return [Value("parameter", type, (), base + offset) for offset in offsets]
    return None


@instruction(
    f"ld [weak|volatile|relaxed|acquire] [mmio] [{SCOPES}] [ca|cg|cs|lu|cv] [nc] {_HINTS}"
    f" [L2::64B|L2::128B|L2::256B] {_SHAPE}",
    f"ldu {_SHAPE}",
)
def load(op: Operation) -> None:
    type, count = STORAGE[op.type], vector_length(op)
    values = _load_parameter(op, type, count)
    if values is None:
        space, address = locate(op, 1, state_space(op))
        order = op.choice(*ORDERS) or ("volatile" if op.has("cv") else "")
        if type == "i128":
            halves = op.load(Access(space, "i64", 2 * count, order), address)
            values = [ops.pack(halves[at : at + 2]) for at in range(0, len(halves), 2)]
        else:
            values = op.load(Access(space, type, count, order), address)
    for destination, value in zip(op.items(0, count), values, strict=True):
        op.write(value, destination, op.signed)


@instruction(f"st [weak|volatile|relaxed|release] [mmio] [{SCOPES}] [wb|cg|cs|wt] {_HINTS} {_SHAPE}")
def store(op: Operation) -> None:
    values = [op.read(source) for source in op.items(1, vector_length(op))]
    name, offset = _named_parameter(op, 0)
    if variable := op.scope.call_parameter(name):
        for index, value in enumerate(values):
            op.scope.write_parameter(op, variable, offset + index * value.bits // 8, value)
        return
    if op.type == "b128":
        values = [half for value in values for half in ops.unpack(value, "i64")]
    space, address = locate(op, 0, state_space(op))
    op.store(Access(space, values[0].type, len(values), op.choice(*ORDERS)), address, values)


@instruction(
    "prefetch [global|local|const|param] [L1|L2|L2::evict_last|L2::evict_normal] [tensormap]",
    "prefetchu L1",
    "applypriority [global] L2::evict_normal",
    "discard [global] L2",
)
def cache_hint(op: Operation) -> None:
    """These only steer the GPU's caches."""


@instruction(
    "createpolicy range|fractional|cvt [global] [L2] [L2::evict_last|L2::evict_normal|L2::evict_first|"
    "L2::evict_unchanged] [L2::evict_first|L2::evict_unchanged] b64"
)
def create_policy(op: Operation) -> None:
    """A policy is opaque, and only a hint."""
    op.write(constant("i64", 0))


@instruction("alloca u32|u64")
def allocate(op: Operation) -> None:
    alignment = max(op.read(2).constant or 0 if len(op.operands) > 2 else 0, 16)
    lowering = op.scope.lowering
    lowering.stack_ratio = max(lowering.stack_ratio, 2)  # Twice, since our alignment is coarser than the GPU's.
    size = ops.resize(op.read(1), "i64")
    op.fail_if(ops.icmp("ugt", size, ops.resize(ops.special("stack_size"), "i64")), Failure("stack_overflow"))
    start = ops.and_(ops.add(ops.resize(op.read_state(STACK, "i32"), "i64"), alignment - 1), -alignment)
    op.write_state(STACK, ops.resize(ops.and_(ops.add(ops.add(start, size), 15), -16), "i32"))
    op.write(start)


@instruction("stacksave u32|u64")
def save_stack(op: Operation) -> None:
    op.write(op.read_state(STACK, "i32"))


@instruction("stackrestore u32|u64")
def restore_stack(op: Operation) -> None:
    op.write_state(STACK, op.read(0, "u32"))
