"""Let the processor flush subnormals, in kernels that flush them everywhere, as --use_fast_math makes them do.

In software, .ftz costs up to five instructions beside each operation. x86 has a mode that flushes exactly as an H100
does, for nothing. But the mode holds for the whole kernel, so nothing else in it may depend on subnormals.
"""

from __future__ import annotations

from cudaemu.compiler.instructions.approximate import tanh
from cudaemu.compiler.instructions.deferred import Numeric, options_of
from cudaemu.compiler.instructions.float_rules import (
    always,
    canonical,
    constant_magnitude,
    flushed,
    flushed_by_processor,
    flushed_result,
    is_never_subnormal,
    operation_of,
)
from cudaemu.compiler.llvm import Target
from cudaemu.compiler.ssa import Graph, Value

_ROUNDED = frozenset({"add", "sub", "mul", "div", "fma"})
_UNAFFECTED = frozenset(
    {"phi", "select", "bitcast", "store", "part", "warp", "fneg", "fabs", "copysign", "arithmetic.fence", "fcmp uno"}
    | {"sitofp", "uitofp", "fptosi", "fptoui", "trunc", "roundeven"}
)
_IDENTITIES = (0, 0x3F800000)  # LLVM removes an operation with one of these, and its flush would go with it.


def flush_in_processor(graph: Graph, target: Target) -> None:
    marks = {value for block in graph.blocks for value in block.body if _is_flush(value)}
    if not marks or not target.is_x86:
        return
    users = graph.users()
    if not all(_allows_mode(value, users) for value in graph.values()):
        return
    graph.flushes_subnormals = True
    for value in graph.values():
        if _reads_subnormals_as_zero(value):
            value.args = tuple([arg.args[0] if flushed.made(arg) else arg for arg in value.args])
    for mark in marks:
        (result,) = mark.args
        if operation_of(result) in _ROUNDED and _survives_folding(result):
            mark.detail = flushed_by_processor(result).detail


def _is_flush(value: Value) -> bool:
    return flushed.made(value) or flushed_result.made(value)


def _survives_folding(value: Value) -> bool:
    variables = [arg for arg in value.args if arg.op != "const"]
    if operation_of(value) == "fma":
        return any(factor.op != "const" and factor is not value.args[2] for factor in value.args[:2])
    candidates = value.args[1:] if operation_of(value) == "div" else value.args
    return bool(variables) and all(constant_magnitude(arg) not in _IDENTITIES for arg in candidates)


def _reads_subnormals_as_zero(value: Value) -> bool:
    if operation_of(value) in _ROUNDED or operation_of(value) == "sqrt":
        return _survives_folding(value)
    return value.op == "deferred" and options_of(value).get("ftz", False)


def _allows_mode(value: Value, users: dict[Value, list[Value]]) -> bool:
    """Whether the value is the same in the flushing mode as outside it."""
    if value.op == "collective":
        return False
    if value.op == "call":
        return bool(value.detail.name == "__assertfail")
    if value.op == "atomic":
        access = value.detail
        return bool(access.space == "global" if access.type == "float" else access.update.name)
    if value.op == "deferred":
        options = options_of(value)
        if not isinstance(value.detail[0], Numeric) or _is_flush(value) or tanh.made(value):
            return canonical.made(value) or value.type != "double"
        if "type" in options:  # A subnormal f16 is a normal f32. A bf16 is not, but widening it is only a shift.
            return not options["type"].startswith("bf16") or value.type == "float"
        if options.get("ftz"):
            return True
    floats = [arg for arg in value.args if arg.type in ("float", "double")]
    if not floats or value.op in _UNAFFECTED or operation_of(value) in _UNAFFECTED or value.type == "half":
        return True
    if any(arg.type == "double" for arg in floats):
        return False
    if operation_of(value) in _ROUNDED and not all(map(_is_flush, users.get(value, ()))):
        return False
    return all(always(arg, is_never_subnormal) for arg in floats)
