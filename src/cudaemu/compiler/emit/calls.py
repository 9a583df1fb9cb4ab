"""Calls to the functions that the runtime defines, one thread at a time."""

from __future__ import annotations

from cudaemu.compiler.effects import Call
from cudaemu.compiler.emit.gang import Gang
from cudaemu.compiler.emit.lanes import Lanes, varying
from cudaemu.compiler.emit.services import BLOCK, call_service
from cudaemu.compiler.llvm import Operand, literal
from cudaemu.compiler.ssa import Value

MIN_BUFFER = 512  # A declaration with too few parameters must not make the runtime overrun a buffer.


def emit_call(gang: Gang, value: Value) -> list[Lanes]:
    ir, (function, *arguments) = gang.ir, value.args
    call: Call = value.detail
    size = MIN_BUFFER + max((*call.argument_offsets, *(offset for offset, _ in call.results)), default=0)
    given, taken = ir.buffer("arguments", size), ir.buffer("results", size)
    readers = [gang.spill(f"value {k}", gang.vector(argument)) for k, argument in enumerate(arguments)]
    site, address = literal("i32", gang.tables.site(value)), gang.get(function).base

    def one_thread(lane: Operand) -> list[Operand]:
        for offset, read in zip(call.argument_offsets, readers, strict=True):
            ir.store(ir.offset(given, offset), read(lane))
        call_service(ir, "call", "void", BLOCK, site, ir.resize(lane, "i32"), address, given, taken)
        return [ir.load(ir.offset(taken, offset), type) for offset, type in call.results]

    return [varying(vector) for vector in gang.collect([type for _, type in call.results], one_thread, unroll=False)]
