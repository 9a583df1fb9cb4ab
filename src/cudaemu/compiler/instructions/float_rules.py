"""What all floating-point instructions share: canonical NaNs, .ftz and .sat."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from cudaemu.compiler import ops
from cudaemu.compiler.instructions.deferred import Deferred, Numeric, options_of
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.ssa import Value

if TYPE_CHECKING:
    from cudaemu.compiler.llvm import Target

INFINITY = {"float": 0x7F800000, "double": 0x7FF << 52}
# The details of an fmul, fadd or fsub whose instruction named no rounding mode: without .ftz, and with it.
FUSABLE = ("fusable", "fusable with ftz")
_NO_SUBNORMAL_RESULT = ("sqrt", "roundeven", "trunc", "floor", "ceil")
_SEARCH_LIMIT = 64


def fabs(x: Value) -> Value:
    return ops.intrinsic("fabs", x)


def fma(a: ops.Number, b: ops.Number, c: ops.Number) -> Value:
    return ops.intrinsic("fma", a, b, c)


def sqrt(x: Value) -> Value:
    """The fence stops LLVM from taking this NaN for the canonical one, and dropping the test for it."""
    return ops.intrinsic("arithmetic.fence", ops.intrinsic("sqrt", x))


def is_nan(x: Value) -> Value:
    return ops.fcmp("uno", x, x)


def sign_bit(bits: Value) -> Value:
    return ops.and_(bits, 1 << (bits.bits - 1))


def without_sign(bits: Value) -> Value:
    return ops.and_(bits, (1 << (bits.bits - 1)) - 1)


def constant_magnitude(x: Value) -> int | None:
    """The bits of a float constant, less its sign."""
    return None if x.constant is None else x.constant & ((1 << (x.bits - 1)) - 1)


def at_least(x: Value, bound: ops.Number) -> Value:
    """One instruction on x86. A NaN becomes the bound."""
    return ops.select(ops.fcmp("ogt", x, bound), x, bound)


def at_most(x: Value, bound: ops.Number) -> Value:
    return ops.select(ops.fcmp("olt", x, bound), x, bound)


def always(value: Value, holds: Callable[[Value], bool]) -> bool:
    """Whether `holds` for each value that can reach this one unchanged but for its sign."""
    seen, pending = {value}, [value]
    while pending and len(seen) < _SEARCH_LIMIT:
        value = pending.pop()
        if value.op in ("phi", "select", "fneg") or canonical.made(value):
            sources = set(value.args[value.op == "select" :]) - seen
            seen |= sources
            pending += sources
        elif not holds(value):
            return False
    return not pending


def _is_finite(x: Value) -> bool:
    if (magnitude := constant_magnitude(x)) is not None:
        return magnitude < INFINITY[x.type]
    return x.op in ("sitofp", "uitofp") or saturate.made(x)


def operation_of(x: Value) -> str:
    """`add`, `mul`, `div`, `fma` and so on, if `x` is such an f32 or f64 result in any rounding mode."""
    if x.op in ("fadd", "fsub", "fmul", "fdiv"):
        return x.op[1:]
    if x.op == "deferred" and x.type in INFINITY:
        return str(options_of(x).get("operation", ""))
    return str(x.detail[0]) if x.op == "intrinsic" else ""


def _is_never_nan(x: Value) -> bool:
    if flushed_by_processor.made(x):
        return _is_never_nan(x.args[0])
    if operation_of(x) in ("add", "sub", "mul", "fma"):
        return all(map(_is_finite, x.args))
    return _is_finite(x)


@Deferred
def canonical(_: Target, x: Value, type: str) -> Value:
    """An H100's arithmetic gives one NaN, with all bits set but the sign, in every type but f64.

    The `canonicalize_nans` pass moves this from where results are made to where their bits are seen.
    """
    if type == "f32":
        if always(x, _is_never_nan):
            return x
        # As integers: LLVM takes any float NaN to be as good as another.
        return ops.bitcast(ops.select(is_nan(x), 0x7FFFFFFF, ops.cast("bitcast", x, "i32")), "float")
    infinity = 0x7F80 if type.startswith("bf16") else 0x7C00
    return ops.pack([ops.select(ops.icmp("sgt", without_sign(h), infinity), 0x7FFF, h) for h in ops.unpack(x, "i16")])


@Deferred
def keeping_nan(_: Target, result: Value, source: Value) -> Value:
    """An H100 negates an f64 or takes its size by adding it to zero, which leaves a NaN's sign alone."""
    return ops.select(is_nan(source), ops.fadd(source, source), result)


def as_number(x: Value, type: str) -> Value:
    """`x`, for a use that cannot tell one NaN from another."""
    return x.args[0] if canonical.made(x) and x.detail[1][1] == type else x


def flush(x: Value) -> Value:
    """A subnormal f32 becomes a zero of the same sign."""
    bits = ops.as_integer(x)
    return ops.bitcast(ops.select(ops.icmp("eq", ops.and_(bits, INFINITY["float"]), 0), sign_bit(bits), bits), "float")


def is_never_subnormal(x: Value) -> bool:
    """Of an f32. A deferred operation with the option `ftz` flushes its own result."""
    if operation_of(x) in ("fabs", "arithmetic.fence"):
        return is_never_subnormal(x.args[0])
    if x.op == "deferred" and "type" in (options := options_of(x)):
        return bool(options["type"].startswith("f16"))
    if x.op == "deferred":
        return x.detail[0] in (flushed, flushed_result, flushed_by_processor) or options_of(x).get("ftz", False)
    if x.op == "const":
        return flush(x) is x
    return x.op in ("sitofp", "uitofp") or operation_of(x) in _NO_SUBNORMAL_RESULT


@Numeric
def flushed(_: Target, x: Value) -> Value:
    """`flush`, unless `x` has been flushed already."""
    return x if always(x, is_never_subnormal) else flush(x)


def flush_if_tiny(x: Value, doubled: Value) -> Value:
    """A result is flushed if it would be subnormal with no limit on the exponent, even if it was rounded up to normal.

    `doubled` is the result of the same operation scaled by two, which loses no bit near the limit.
    """
    bits = ops.as_integer(x)
    return ops.bitcast(ops.select(ops.fcmp("olt", fabs(doubled), 2.0**-125), sign_bit(bits), bits), "float")


@Numeric
def flushed_result(_: Target, x: Value) -> Value:
    """.ftz on a correctly rounded result. A sum that small is exact, so it needs no second look."""
    scaled = {"mul": (0,), "div": (0,), "fma": (0, 2)}.get(operation_of(x))
    if scaled is None:
        return flush(x)
    args = tuple(ops.fadd(arg, arg) if position in scaled else arg for position, arg in enumerate(x.args))
    return flush_if_tiny(x, Value(x.op, x.type, args, x.detail))


@Numeric
def flushed_by_processor(_: Target, x: Value) -> Value:
    """What the `flush_in_processor` pass leaves in place of a flush, so that later ones can still be dropped."""
    return x


@Numeric
def saturate(_: Target, x: Value) -> Value:
    """Clamp to [0, 1]. NaN and -0 become +0."""
    return at_most(at_least(x, 0), 1)


def may_fuse(op: Operation) -> bool:
    """ptxas fuses nothing in a build for debugging."""
    return not op.has("rn") and not op.scope.lowering.module.debug


def read_float(op: Operation, which: int, type: str = "") -> Value:
    """An f32 or f64 source of arithmetic."""
    x = as_number(op.read(which, type), "f32")
    if x.type == "float" and op.has("ftz") and not is_never_subnormal(x):
        return flush(x) if x.op == "const" else flushed(x)
    return x


def read_floats(op: Operation, count: int) -> list[Value]:
    return [read_float(op, which) for which in range(1, count + 1)]


def write_float(op: Operation, x: Value, may_be_subnormal: bool = True) -> None:
    """An f32 or f64 result of arithmetic. .ftz leaves an f64 alone."""
    if may_be_subnormal and x.type == "float" and op.has("ftz"):
        x = flushed(x) if op.choice("approx", "full") else flushed_result(x)
    if op.has("sat"):
        x = saturate(x)
    elif x.type == "float":
        x = canonical(x, type="f32")
    op.write(x)
