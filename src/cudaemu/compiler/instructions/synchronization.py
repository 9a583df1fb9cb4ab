"""Barriers and fences (PTX ISA 9.7.13)."""

from __future__ import annotations

from cudaemu.compiler import ops
from cudaemu.compiler.effects import Meeting
from cudaemu.compiler.folding import constant
from cudaemu.compiler.instructions.operation import Operation
from cudaemu.compiler.instructions.table import instruction
from cudaemu.compiler.ssa import Block, Value

ZERO = constant("i32", 0)


def _barrier(op: Operation, kind: str, number: Value = ZERO, threads: Value = ZERO, flag: Value = ZERO) -> Value:
    op.scope.cursor.enter(Block())
    result = op.effect(
        "barrier", "i32", (number, threads, flag), Meeting(kind, op.opcode == "bar" or op.has("aligned"))
    )
    op.scope.cursor.enter(Block())  # Before it and after, lanes that were apart may be together again.
    return result


@instruction("bar|barrier [cta] sync|arrive [aligned]")
def barrier(op: Operation) -> None:
    threads = op.read(1, "u32") if len(op.operands) > 1 else ZERO
    _barrier(op, op.choice("sync", "arrive"), op.read(0, "u32"), threads)


@instruction("bar|barrier [cta] red popc [aligned] u32", "bar|barrier [cta] red and|or [aligned] pred")
def reducing_barrier(op: Operation) -> None:
    threads = op.read(2, "u32") if len(op.operands) > 3 else ZERO
    flag = ops.resize(op.read(max(len(op.operands) - 1, 2), "pred"), "i32")
    kind = {"popc": "count", "and": "all", "or": "any"}[op.choice("popc", "and", "or")]
    op.write(_barrier(op, kind, op.read(1, "u32"), threads, flag))


@instruction("barrier cluster arrive [release|relaxed] [aligned]", "barrier cluster wait [acquire] [aligned]")
def cluster_barrier(op: Operation) -> None:
    _barrier(op, f"cluster_{op.choice('arrive', 'wait')}")


@instruction(
    "membar cta|gl|sys",
    "fence [sc|acq_rel|acquire|release] [sync_restrict::shared::cta|sync_restrict::shared::cluster|mbarrier_init]"
    " cta|cluster|gpu|sys",
)
def fence(op: Operation) -> None:
    op.effect("fence", "void", (), op.choice("cta", "cluster") or "gpu")


@instruction(
    "membar|fence proxy alias",
    "fence proxy async [global|shared::cta|shared::cluster]",
    "fence proxy tensormap::generic|async::generic acquire|release"
    " [sync_restrict::shared::cta|sync_restrict::shared::cluster] cta|cluster|gpu|sys",
)
def proxy_fence(op: Operation) -> None:
    """Every proxy sees the same memory here."""


@instruction("nanosleep u32|b32")
def sleep(op: Operation) -> None:
    """A sleep may be as short as zero. A loop that waits lets others run whether it sleeps or not."""
