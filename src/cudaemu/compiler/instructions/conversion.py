"""cvt, between any two numeric types. The first type named is the destination's."""

from __future__ import annotations

from cudaemu.compiler import ops
from cudaemu.compiler.instructions.float_rules import (
    INFINITY,
    at_least,
    at_most,
    canonical,
    flush,
    flush_if_tiny,
    is_nan,
    read_float,
    saturate,
    without_sign,
    write_float,
)
from cudaemu.compiler.instructions.formats import from_float, halves_to_floats, limit_to_finite, relu, to_float
from cudaemu.compiler.instructions.integer import clamp
from cudaemu.compiler.instructions.operation import STORAGE, Operation
from cudaemu.compiler.instructions.rounding import MODES, mode_of, narrow, rounded
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.ssa import BITS, Value

_INTEGERS = "u8|u16|u32|u64|s8|s16|s32|s64"
_TO_WHOLE = {"rni": "roundeven", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_WHOLE = "|".join(_TO_WHOLE)


@instruction(
    f"cvt {_INTEGERS} {_INTEGERS}",
    "cvt sat u8|s8 u16|u32|u64|s16|s32|s64",  # .sat is allowed only where the destination can be too narrow.
    "cvt sat u16|s16 u32|u64|s32|s64",
    "cvt sat u32|s32 u64|s64",
    *(f"cvt sat s{bits} u{bits}" for bits in (8, 16, 32, 64)),
    "cvt sat u8|u16|u32|u64 s8",
    "cvt sat u16|u32|u64 s16",
    "cvt sat u32|u64 s32",
    "cvt sat u64 s64",
)
def integer_to_integer(op: Operation) -> None:
    type, signed = STORAGE[op.types[0]], op.types[0][0] == "s"
    a = op.read(1)
    if op.has("sat"):
        a = clamp(a, BITS[type], signed, from_signed=op.signed)
    op.write(ops.resize(a, type, op.signed), signed=signed)


def _source(op: Operation) -> Value:
    """A floating-point source as an f32 or an f64, exactly."""
    if op.types == ("f16", "f32"):  # An H100 ignores .ftz here.
        return op.read(1)
    if op.type in ("f32", "f64"):
        return read_float(op, 1)
    return halves_to_floats(op.read(1), op.type)[0]


def _write_rounded(op: Operation, x: Value) -> None:
    """Write an f32 or an f64 in the destination's floating-point type."""
    type, mode = op.types[0], mode_of(op)
    if type == "f64":
        write_float(op, ops.cast("fpext", x, "double"))
    elif type == "f32" and x.type == "double":
        single = _narrow_double(x, type, mode, op.has("ftz"))
        op.write(saturate(single) if op.has("sat") else single)
    elif type == "f32":
        write_float(op, x)
    elif op.type == "f64" and not op.has("sat"):
        op.write(_narrow_double(x, type, mode, ftz=False))
    else:
        x = narrow(x, "float", "odd") if x.type == "double" else x
        op.write(canonical(_to_narrow_format(op, x, type), type=type))


def _narrow_double(x: Value, type: str, mode: str, ftz: bool) -> Value:
    """Unlike other instructions, conversions from f64 keep the top of a NaN's payload."""
    single = narrow(x, "float", mode if type == "f32" else "odd")
    if type == "f32":
        return flush_if_tiny(single, narrow(ops.fadd(x, x), "float", mode)) if ftz else single
    result = from_float(single, type, mode)
    return ops.select(is_nan(single), ops.unpack(single, "i16")[1], result) if type == "bf16" else result


def _to_narrow_format(op: Operation, x: Value, format: str) -> Value:
    x = saturate(x) if op.has("sat") else relu(x) if op.has("relu") else x
    return from_float(limit_to_finite(x, format) if op.has("satfinite") else x, format, mode_of(op))


def _keep_53_bits(a: Value, signed: bool) -> Value:
    """Round an i64 to odd, so that it converts to f64 exactly and then rounds to any narrower type as it would have."""
    large = ops.icmp("uge", ops.add(a, 1 << 52) if signed else a, 1 << 53)
    return ops.select(large, ops.and_(ops.or_(a, ops.add(ops.and_(a, 0x7FF), 0x7FF)), ~0x7FF), a)


@instruction(
    f"cvt {MODES} [ftz] [sat] f32 {_INTEGERS}",
    f"cvt {MODES} [sat] f16|f64 {_INTEGERS}",
    f"cvt {MODES} bf16 {_INTEGERS}",
)
def integer_to_float(op: Operation) -> None:
    a, type, mode = op.read(1), op.types[0], mode_of(op)
    convert = "sitofp" if op.signed else "uitofp"
    if type == "f64" and a.bits == 64 and mode != "rn":
        low, high = ops.unpack(a, "i32")
        x = rounded(
            "add", mode, ops.fmul(ops.cast(convert, high, "double"), 2.0**32), ops.cast("uitofp", low, "double")
        )
    elif type == "f64":
        x = ops.cast(convert, a, "double")
    elif a.bits <= 16 or type == "f16" or (type == "f32" and mode == "rn"):  # What f32 would round, f16 overflows.
        x = ops.cast(convert, a, "float")
    else:
        x = ops.cast(convert, _keep_53_bits(a, op.signed) if a.bits == 64 else a, "double")
    if x.type == STORAGE[type] and not op.has("sat"):
        op.write(x)
    else:
        _write_rounded(op, x)


def _to_whole(op: Operation, x: Value) -> Value:
    return ops.intrinsic(_TO_WHOLE[op.choice(*_TO_WHOLE)], x)


@instruction(
    f"cvt {_WHOLE} [ftz] [sat] {_INTEGERS} f32",
    f"cvt {_WHOLE} [sat] {_INTEGERS} f16|f64",
    f"cvt {_WHOLE} {_INTEGERS} bf16",
)
def float_to_integer(op: Operation) -> None:
    """It always saturates. NaN gives 0, but just the top bit from an f64 or to 64 bits."""
    type, signed = STORAGE[op.types[0]], op.types[0][0] == "s"
    end = 1 << (BITS[type] - signed)
    x = _source(op)
    x = x if op.has("rzi") else _to_whole(op, x)
    bounded = at_least(x, -end if signed else 0)
    if end <= 1 << (24 if x.type == "float" else 32):
        whole = ops.cast("fptoui" if end == 1 << 32 else "fptosi", at_most(bounded, end - 1), "i32")
        result = ops.resize(whole, type)
    else:
        result = ops.select(ops.fcmp("oge", x, end), end - 1, ops.cast("fptosi" if signed else "fptoui", bounded, type))
    nan_gives_top_bit = x.type == "double" or type == "i64"
    if nan_gives_top_bit != signed:  # Otherwise the lower bound was the right value.
        result = ops.select(is_nan(x), nan_gives_top_bit << (BITS[type] - 1), result)
    op.write(result, signed=signed)


@instruction(
    f"cvt [{_WHOLE}] [ftz] [sat] f32 f32",
    f"cvt [{_WHOLE}] [sat] f64 f64",
    f"cvt [{_WHOLE}] [sat] f16 f16",
    f"cvt [{_WHOLE}] bf16 bf16",
)
def round_to_whole(op: Operation) -> None:
    if op.modifiers in (("f32", "f32"), ("f64", "f64")):
        op.write(op.read(1))
    else:
        _write_rounded(op, _to_whole(op, _source(op)) if op.choice(*_TO_WHOLE) else _source(op))


@instruction("cvt [ftz] [sat] f64 f32", "cvt [sat] f64 f16", "cvt f64 bf16")
def float_to_double(op: Operation) -> None:
    """A NaN keeps its payload."""
    x = op.read(1) if op.type == "f32" else to_float(op.read(1), op.type)
    write_float(op, ops.cast("fpext", canonical(flush(x), type="f32") if op.has("ftz") else x, "double"))


@instruction("cvt f32 bf16")
def bfloat_to_float(op: Operation) -> None:
    op.write(to_float(op.read(1), "bf16"))


@instruction(
    "cvt [ftz] [sat] f32 f16",
    "cvt ftz f32 bf16",
    f"cvt {MODES} [ftz] [sat] f32 f64",
    f"cvt {MODES} [ftz] [sat] f16 f32",
    f"cvt {MODES} [sat] f16 f64",
    f"cvt {MODES} [ftz] bf16 f32",
    f"cvt {MODES} bf16 f64",
    f"cvt [{MODES}] bf16 f16",
    f"cvt [{MODES}] f16 bf16",
    "cvt rn|rz relu [satfinite] f16|bf16 f32",
    "cvt rn|rz satfinite f16|bf16 f32",
)
def float_to_float(op: Operation) -> None:
    _write_rounded(op, _source(op))


@instruction("cvt rna [satfinite] tf32 f32")
def float_to_tf32_with_ties_away(op: Operation) -> None:
    """ptxas does this on the bits, so a NaN is merely cut short, and .satfinite steps it down as it does infinity."""

    def is_finite(bits: Value) -> Value:
        return ops.icmp("slt", without_sign(bits), INFINITY["float"])

    bits = ops.as_integer(op.read(1))
    bits = ops.and_(ops.select(is_finite(bits), ops.add(bits, 1 << 12), bits), -1 << 13)
    op.write(ops.select(is_finite(bits), bits, ops.sub(bits, 1 << 13)) if op.has("satfinite") else bits)


@instruction("cvt rn|rz [relu] tf32 f32")
def float_to_tf32(op: Operation) -> None:
    op.write(_to_narrow_format(op, read_float(op, 1), "tf32"))


@instruction(
    "cvt rn|rz [relu] [satfinite] f16x2|bf16x2 f32",
    "cvt rn satfinite [relu] e4m3x2|e5m2x2 f32|f16x2",
    "cvt rn [relu] f16x2 e4m3x2|e5m2x2",
)
def convert_pair(op: Operation) -> None:
    if op.type == "f32":
        elements = [read_float(op, 2), read_float(op, 1)]
    elif op.type == "f16x2":
        elements = halves_to_floats(op.read(1), op.type)
    else:
        elements = [to_float(byte, op.type[:-2]) for byte in ops.unpack(op.read(1), "i8")]
    type = op.types[0]
    result = ops.pack([_to_narrow_format(op, x, type[:-2]) for x in elements])
    op.write(canonical(result, type=type) if type == "f16x2" else result)


@instruction("cvt pack sat u16|s16 s32", "cvt pack sat u2|s2|u4|s4|u8|s8 s32 b32")
def pack_integers(op: Operation) -> None:
    type = op.choice("u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16")
    bits = int(type[1:])
    high, low = (ops.and_(clamp(a, bits, type[0] == "s"), (1 << bits) - 1) for a in op.sources(2, "s32"))
    packed = ops.or_(ops.shl(high, bits), low)
    op.write(packed if bits == 16 else ops.or_(ops.shl(op.read(3), 2 * bits), packed))
