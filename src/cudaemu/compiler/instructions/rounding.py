"""Arithmetic and narrowing in all four rounding modes: rn (nearest), rz (to zero), rm (down) and rp (up)."""

from __future__ import annotations

import struct
from collections.abc import Callable
from dataclasses import dataclass

from cudaemu.compiler import ops
from cudaemu.compiler.instructions import avx512
from cudaemu.compiler.instructions.deferred import Numeric
from cudaemu.compiler.instructions.float_rules import fabs, fma, is_never_subnormal, saturate, sqrt
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.llvm import Builder, Operand, Target
from cudaemu.compiler.ssa import Value

MODES = "rn|rz|rm|rp"
_LLVM_MODES = {"rz": 0, "rn": 1, "rp": 2, "rm": 3}
_NEAREST: dict[str, Callable[..., Value]] = {
    "add": ops.fadd,
    "sub": ops.fsub,
    "mul": ops.fmul,
    "div": ops.fdiv,
    "fma": fma,
    "sqrt": sqrt,
}


def mode_of(op: Operation) -> str:
    return op.choice("rz", "rm", "rp") or "rn"


def rounded(operation: str, mode: str, *operands: Value) -> Value:
    """add, sub, mul, div, fma or sqrt."""
    if mode == "rn":
        return _NEAREST[operation](*operands)
    return _directed(*operands, operation=operation, mode=mode, flushing=all(map(is_never_subnormal, operands)))


@dataclass(frozen=True)
class _InRoundingMode:
    """Calls a function that sets the processor's rounding mode for one operation, which LLVM cannot then move."""

    operation: str
    mode: str

    def __call__(self, builder: Builder, *operands: Operand) -> Operand:
        first, declarations = operands[0], builder.unit.declarations
        name = f"{self.operation}.{self.mode}.{first.mangled}"
        llvm_name = self.operation if self.operation in ("fma", "sqrt") else f"f{self.operation}"
        strict = f"llvm.experimental.constrained.{llvm_name}.{first.mangled}"
        parameters = ", ".join(f"{first.type} %x{index}" for index in range(len(operands)))
        declarations["llvm.set.rounding"] = "declare void @llvm.set.rounding(i32)"
        declarations[strict] = f"declare {first.type} @{strict}({parameters}, metadata, metadata)"
        declarations[name] = f"""define internal {first.type} @{name}({parameters}) noinline nounwind strictfp {{
call void @llvm.set.rounding(i32 {_LLVM_MODES[self.mode]}) strictfp
%result = call {first.type} @{strict}({parameters}, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
call void @llvm.set.rounding(i32 {_LLVM_MODES["rn"]}) strictfp
ret {first.type} %result
}}"""
        return builder.call(name, first.element, first.lanes, *operands)


def _float(constant: Value) -> float:
    return float(struct.unpack("<f", struct.pack("<I", constant.constant))[0])


def _is_small_step(a: Value, b: Value, c: Value) -> bool:
    """Whether a * b + c is sure to lie within a factor of two of c, with no underflow in its error, as in expf."""
    if a.type != "float" or not saturate.made(a) or b.op != "const" or c.op != "const":
        return False
    return _float(b).is_integer() and 0 < 2 * abs(_float(b)) <= abs(_float(c)) < 2.0**126


def _small_step(a: Value, b: Value, c: Value, mode: str) -> Value:
    nearest, positive = fma(a, b, c), _float(c) > 0
    upwards = mode == "rp" or (mode == "rz" and not positive)
    wrong_side = ops.fcmp("ogt" if upwards else "olt", fma(a, b, ops.fsub(c, nearest)), 0)
    bits = ops.add(ops.as_integer(nearest), ops.resize(wrong_side, "i32", signed=upwards != positive))
    return ops.bitcast(bits, "float")


def _add_towards_zero(a: Value, b: Value) -> Value:
    """Taking the larger operand from the sum is exact, and taking the smaller cannot err to the other side."""
    total = ops.fadd(a, b)
    left = ((ops.fsub(total, a), b), (ops.fsub(total, b), a))
    above, below = (ops.or_(*(ops.fcmp(predicate, *pair) for pair in left)) for predicate in ("ogt", "olt"))
    beyond = ops.select(ops.fcmp("olt", total, 0), below, above)
    return ops.bitcast(ops.add(ops.as_integer(total), ops.resize(beyond, f"i{a.bits}", signed=True)), a.type)


@Numeric
def _directed(target: Target, *operands: Value, operation: str, mode: str, flushing: bool) -> Value:
    """Changing the processor's mode is slow, so the uses in expf and round have their own ways."""
    if avx512.available(target):
        return avx512.rounded(operation, mode, *operands)
    if operation == "fma" and _is_small_step(*operands):
        return _small_step(operands[0], operands[1], operands[2], mode)
    if (operation, mode) == ("add", "rz") and not flushing:  # A processor that flushes would lose the differences.
        return _add_towards_zero(*operands)
    return ops.native(_InRoundingMode(operation, mode), operands[0].type, *operands)


def _step(bits: Value, mode: str, beyond: Value, short: Value) -> Value:
    """Correct a result that was rounded to nearest, and so lies `beyond` the exact one or `short` of it."""
    truncated = ops.add(bits, ops.resize(beyond, bits.type, signed=True))
    if mode == "rz":
        return truncated
    if mode == "odd":
        return ops.or_(truncated, ops.resize(ops.or_(beyond, short), bits.type))
    outwards = ops.icmp("slt" if mode == "rm" else "sge", bits, 0)
    return ops.select(outwards, ops.add(bits, ops.resize(short, bits.type)), truncated)


def narrow(x: Value, type: str, mode: str) -> Value:
    """A double as a float, or a float as a half. Mode `odd` keeps what a later, coarser rounding needs to be right."""
    nearest = ops.cast("fptrunc", x, type)
    if mode == "rn":
        return nearest
    got, exact = fabs(ops.cast("fpext", nearest, x.type)), fabs(x)
    bits = _step(ops.as_integer(nearest), mode, ops.fcmp("ogt", got, exact), ops.fcmp("olt", got, exact))
    return ops.bitcast(bits, type)


def fma_to_odd(target: Target, a: Value, b: Value, c: Value, product_fits: bool) -> Value:
    """An f32 a * b + c in mode `odd`, for factors of 12 bits or fewer. Their product may be beyond an f32's range."""
    if avx512.available(target):
        down, up = (avx512.rounded("fma", mode, a, b, c) for mode in ("rm", "rp"))
        return ops.select(ops.icmp("ne", ops.and_(ops.as_integer(down), 1), 0), down, up)
    if not product_fits:
        a, b, c = (ops.cast("fpext", x, "double") for x in (a, b, c))
    product = ops.fmul(a, b)
    total = ops.fadd(product, c)
    c_part = ops.fsub(total, product)  # Knuth's two-sum gives the error exactly.
    error = ops.fadd(ops.fsub(product, ops.fsub(total, c_part)), ops.fsub(c, c_part))
    outwards = ops.select(ops.fcmp("olt", total, 0), ops.fneg(error), error)
    bits = _step(ops.as_integer(total), "odd", ops.fcmp("olt", outwards, 0), ops.fcmp("ogt", outwards, 0))
    return ops.bitcast(bits, "float") if product_fits else narrow(ops.bitcast(bits, "double"), "float", "odd")


def round_off(bits: Value, count: int, mode: str) -> Value:
    """Round a float's bits so that the low `count` can be dropped."""
    if mode == "rn":
        return ops.add(ops.add(bits, ops.and_(ops.lshr(bits, count), 1)), (1 << (count - 1)) - 1)
    if mode == "rz":
        return bits
    return ops.select(ops.icmp("slt" if mode == "rm" else "sge", bits, 0), ops.add(bits, (1 << count) - 1), bits)
