"""Special registers (PTX ISA, chapter 10)."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from cudaemu.compiler import ops
from cudaemu.compiler.abi import CONSTANTS, WARP_SIZE
from cudaemu.compiler.folding import constant
from cudaemu.compiler.ssa import Value

if TYPE_CHECKING:
    from cudaemu.compiler.instructions.operation import Operation

AXES = "xyz"
MAX_WARPS_PER_MULTIPROCESSOR = 64
GROUP_SCRATCH = 32  # Where cooperative groups may keep their state, within the reserved shared memory.


def lane() -> Value:
    return ops.and_(ops.special("thread"), WARP_SIZE - 1)


def _block_size(op: Operation, axis: str) -> Value:
    shape = op.scope.lowering.block_shape
    return constant("i32", shape[AXES.index(axis)]) if shape else ops.special(f"ntid.{axis}")


def _cluster_size(axis: str) -> Value:
    return ops.umax(ops.special(f"cluster.{axis}"), 1)


def _place_in_cluster(axis: str) -> Value:
    return ops.urem(ops.special(f"ctaid.{axis}"), _cluster_size(axis))


def cluster_rank() -> Value:
    x, y, z = map(_place_in_cluster, AXES)
    return ops.add(x, ops.mul(_cluster_size("x"), ops.add(y, ops.mul(_cluster_size("y"), z))))


def _multiprocessor() -> Value:
    x, y, z = (ops.special(f"ctaid.{axis}") for axis in AXES)
    rank = ops.add(x, ops.mul(ops.special("nctaid.x"), ops.add(y, ops.mul(ops.special("nctaid.y"), z))))
    return ops.urem(rank, ops.umax(ops.special("multiprocessors"), 1))


def _lanes_below(extra: int) -> Value:
    return ops.sub(ops.shl(constant("i32", 1 + extra), lane()), 1)


def _nanoseconds(op: Operation) -> Value:
    return op.effect("clock", "i64")


def _cycles(op: Operation) -> Value:
    return ops.shl(_nanoseconds(op), 1)  # A GPU's clock runs at about 2 GHz.


def _workspace(half: int) -> Value:
    return ops.unpack(ops.special("grid_workspace", "i64"), "i32")[half]


def _reserved_shared(op: Operation, offset: int) -> Value:
    op.scope.lowering.uses_reserved_shared = True
    return constant("i32", offset)


def _total_shared(op: Operation) -> Value:
    return ops.add(ops.special("dynamic_shared"), op.scope.lowering.shared.end - CONSTANTS["ReservedShared"])


_VECTORS: dict[str, Callable[[Operation, str], Value]] = {
    "%tid": lambda _, axis: ops.special(f"tid.{axis}"),
    "%ntid": _block_size,
    "%ctaid": lambda _, axis: ops.special(f"ctaid.{axis}"),
    "%nctaid": lambda _, axis: ops.special(f"nctaid.{axis}"),
    "%clusterid": lambda _, axis: ops.udiv(ops.special(f"ctaid.{axis}"), _cluster_size(axis)),
    "%nclusterid": lambda _, axis: ops.udiv(ops.special(f"nctaid.{axis}"), _cluster_size(axis)),
    "%cluster_ctaid": lambda _, axis: _place_in_cluster(axis),
    "%cluster_nctaid": lambda _, axis: _cluster_size(axis),
}

_SCALARS: dict[str, Callable[[Operation], Value]] = {
    "%laneid": lambda _: lane(),
    "%warpid": lambda _: ops.udiv(ops.special("thread"), WARP_SIZE),
    "%nwarpid": lambda _: constant("i32", MAX_WARPS_PER_MULTIPROCESSOR),
    "%smid": lambda _: _multiprocessor(),
    "%nsmid": lambda _: ops.special("multiprocessors"),
    "%gridid": lambda _: ops.special("grid_id", "i64"),
    "%lanemask_eq": lambda _: ops.shl(constant("i32", 1), lane()),
    "%lanemask_lt": lambda _: _lanes_below(0),
    "%lanemask_le": lambda _: _lanes_below(1),
    "%lanemask_ge": lambda _: ops.not_(_lanes_below(0)),
    "%lanemask_gt": lambda _: ops.not_(_lanes_below(1)),
    "%clock": _cycles,
    "%clock_hi": lambda op: ops.lshr(_cycles(op), 32),
    "%clock64": _cycles,
    "%globaltimer": _nanoseconds,
    "%globaltimer_lo": _nanoseconds,
    "%globaltimer_hi": lambda op: ops.lshr(_nanoseconds(op), 32),
    # The driver's other environment registers, and performance counters, mean nothing to a program.
    **dict.fromkeys((f"%envreg{index}" for index in range(32)), lambda _: constant("i32", 0)),
    **dict.fromkeys(
        (f"%pm{index}{width}" for index in range(8) for width in ("", "_64")), lambda _: constant("i64", 0)
    ),
    "%envreg1": lambda _: _workspace(1),
    "%envreg2": lambda _: _workspace(0),
    "%is_explicit_cluster": lambda _: ops.icmp("ne", ops.special("explicit_cluster"), 0),
    "%cluster_ctarank": lambda _: cluster_rank(),
    "%cluster_nctarank": lambda _: ops.mul(_cluster_size("x"), ops.mul(_cluster_size("y"), _cluster_size("z"))),
    "%dynamic_smem_size": lambda _: ops.special("dynamic_shared"),
    "%total_smem_size": _total_shared,
    "%aggr_smem_size": lambda op: ops.add(_total_shared(op), CONSTANTS["ReservedShared"]),
    "%reserved_smem_offset_begin": lambda op: _reserved_shared(op, 0),
    "%reserved_smem_offset_0": lambda op: _reserved_shared(op, 0),
    "%reserved_smem_offset_1": lambda op: _reserved_shared(op, GROUP_SCRATCH),
    "%reserved_smem_offset_end": lambda op: _reserved_shared(op, CONSTANTS["ReservedShared"]),
    "%reserved_smem_offset_cap": lambda op: _reserved_shared(op, CONSTANTS["ReservedShared"]),
}


def read_special(op: Operation, name: str) -> Value:
    stem, _, axis = name.partition(".")
    if stem in _VECTORS and axis:
        return _VECTORS[stem](op, axis) if axis in AXES else constant("i32", 0)
    if name not in _SCALARS:
        raise op.unsupported(f"the special register {name} is not supported")
    return _SCALARS[name](op)
