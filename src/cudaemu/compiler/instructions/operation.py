"""One instruction, as the function in its table row sees it."""

from __future__ import annotations

import math
import struct
from functools import cache
from typing import TYPE_CHECKING, Any

from cudaemu.compiler import ops
from cudaemu.compiler.effects import Access, Call, Collective, Failure
from cudaemu.compiler.folding import constant
from cudaemu.compiler.ssa import BITS, FLOATS, Site, Value
from cudaemu.ptx import syntax
from cudaemu.ptx.errors import InvalidPtx, UnsupportedPtx

if TYPE_CHECKING:
    from cudaemu.compiler.scope import Scope

# How a value of each PTX type is held. Only f32 and f64 are floats; the others are their bits.
STORAGE = {
    "pred": "i1",
    "f32": "float",
    "f64": "double",
    "b128": "i128",
    **{f"{kind}{bits}": f"i{bits}" for kind in "bsu" for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("f16", "bf16", "e4m3x2", "e5m2x2"), "i16"),
    **dict.fromkeys(("f16x2", "bf16x2", "tf32", "s16x2", "u16x2"), "i32"),
}

STACK = "$stack"  # The state that holds the first free local address.


@cache
def _types_among(modifiers: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(modifier for modifier in modifiers if modifier in STORAGE)


def _float_literal(literal: syntax.Float, type: str) -> Value:
    if type not in FLOATS or BITS[type] == literal.width:
        return constant(type, literal.bits)
    (value,) = struct.unpack("<f" if literal.width == 32 else "<d", literal.bits.to_bytes(literal.width // 8, "little"))
    try:
        return ops.number(type, value)
    except OverflowError:
        return ops.number(type, math.copysign(math.inf, value))


class Operation:
    """Operands are numbered from 0, the destination included. Types are PTX's; the default is the last one named."""

    def __init__(self, scope: Scope, instruction: syntax.Instruction) -> None:
        self.scope = scope
        self.instruction = instruction
        self.opcode = instruction.opcode
        self.modifiers = instruction.modifiers
        self.operands = instruction.operands
        self.types = _types_among(instruction.modifiers)

    @property
    def type(self) -> str:
        return self.types[-1]

    @property
    def signed(self) -> bool:
        return self.type[0] == "s"

    def has(self, modifier: str) -> bool:
        return modifier in self.modifiers

    def choice(self, *options: str) -> str:
        """The first modifier that is among `options`, or an empty string."""
        return next((modifier for modifier in self.modifiers if modifier in options), "")

    def invalid(self, why: str) -> InvalidPtx:
        return InvalidPtx(f"{self.instruction.name}: {why}", self.instruction.line)

    def unsupported(self, why: str) -> UnsupportedPtx:
        return UnsupportedPtx(f"{self.instruction.name}: {why}", self.instruction.line)

    # Operands.

    def operand(self, which: int | syntax.Operand) -> syntax.Operand:
        if not isinstance(which, int):
            return which
        if which >= len(self.operands):
            raise self.invalid("too few operands")
        return self.operands[which]

    def items(self, which: int | syntax.Operand, count: int | None = None) -> tuple[syntax.Operand, ...]:
        """The members of `{a, b}` or `a|b`. Any other operand is a group of one."""
        operand = self.operand(which)
        if isinstance(operand, syntax.Pair):
            return (operand.first, operand.second)
        items = operand.items if isinstance(operand, syntax.Group) else (operand,)
        if count is not None and len(items) != count:
            raise self.invalid(f"expected {count} elements, not {len(items)}")
        return items

    def read(self, which: int | syntax.Operand, type: str = "") -> Value:
        """A source. A wider register gives its low bits."""
        operand, storage = self.operand(which), STORAGE[type or self.type]
        if isinstance(operand, syntax.Register):
            value = ops.resize(self.scope.read_register(self, operand.name), storage)
            return ops.not_(value) if operand.negated else value
        if isinstance(operand, syntax.Integer):
            return constant(storage, operand.value != 0 if storage == "i1" else operand.value)
        if isinstance(operand, syntax.Float):
            return _float_literal(operand, storage)
        if isinstance(operand, syntax.Symbol):
            return ops.resize(ops.add(self.scope.address_of(self, operand.name)[1], operand.offset), storage)
        if isinstance(operand, syntax.Group) and len(operand.items) == 1:
            return self.read(operand.items[0], type)
        raise self.invalid("expected a register or a constant")

    def sources(self, count: int, type: str = "") -> list[Value]:
        """Operands 1 to `count`."""
        return [self.read(which, type) for which in range(1, count + 1)]

    def write(self, value: Value, which: int | syntax.Operand = 0, signed: bool = False) -> None:
        """Set a destination. A wider register is filled by extension. Read every source first."""
        operand = self.operand(which)
        if isinstance(operand, syntax.Register):
            self.scope.write_register(self, operand.name, value, signed)
        elif isinstance(operand, syntax.Group) and len(operand.items) == 1:
            self.write(value, operand.items[0], signed)
        elif not isinstance(operand, syntax.Sink):
            raise self.invalid("expected a register as the destination")

    def address(self, which: int | syntax.Operand, space: str) -> Value:
        """`[base + offset]` as an i64 address in `space`, which is as in Access."""
        operand = self.operand(which)
        if not isinstance(operand, syntax.Address):
            raise self.invalid("expected an address in brackets")
        base = operand.base
        if isinstance(base, syntax.Symbol):
            home, address = self.scope.address_of(self, base.name)
            address = ops.add(address, base.offset)
            address = self.scope.to_generic(home, address) if space == "generic" else address
        elif isinstance(base, syntax.Register):
            address = ops.as_integer(self.scope.read_register(self, base.name))
        else:
            address = constant("i64", base.value)
        return ops.resize(ops.add(address, operand.offset), "i64")

    # State that no operand names, such as the carry flag. It starts as zero.

    def read_state(self, name: str, type: str) -> Value:
        return self.scope.cursor.get(name, type)

    def write_state(self, name: str, value: Value) -> None:
        self.scope.cursor.set(name, value)

    # Effects; see `effects`.

    @property
    def site(self) -> Site:
        return self.scope.site(self.instruction)

    def effect(self, op: str, type: str, args: tuple[Value, ...] = (), detail: Any = None) -> Value:
        return self.scope.cursor.effect(self.site, op, type, args, detail)

    def load(self, access: Access, address: Value) -> list[Value]:
        return self.scope.cursor.parts(self.effect("load", "void", (address,), access), [access.type] * access.count)

    def store(self, access: Access, address: Value, values: list[Value]) -> None:
        self.effect("store", "void", (address, *values), access)

    def collective(self, collective: Collective, operands: list[Value]) -> list[Value]:
        return self.scope.cursor.parts(self.effect("collective", "void", tuple(operands), collective), collective.types)

    def call_runtime(self, name: str, arguments: list[Value], result_types: list[str]) -> list[Value]:
        """Call the runtime's DeviceCall `name` for each thread. Values lie in its buffers as in a C struct."""
        results = tuple(zip(_struct_offsets(result_types), result_types, strict=True))
        call = Call(name, _struct_offsets([argument.type for argument in arguments]), results)
        by_name = constant("i64", 0)
        return self.scope.cursor.parts(self.effect("call", "void", (by_name, *arguments), call), result_types)

    def fail_if(self, condition: Value, failure: Failure, value: Value | None = None) -> None:
        with self.scope.cursor.when(condition):
            self.scope.cursor.fail(self.site, failure, value)


def _struct_offsets(types: list[str]) -> tuple[int, ...]:
    offsets, end = [], 0
    for type in types:
        size = BITS[type] // 8
        offsets.append(end + -end % size)
        end = offsets[-1] + size
    return tuple(offsets)
