"""The operations that are not pure, and what their `detail` holds.

op          arguments                 detail      result
load        address                   Access      `count` parts
store       address, *values          Access
atomic      address, *operands        Access      the old value
call        function or 0, *arguments Call        a part for each result
barrier     number, threads, flag     Meeting     the reduction, if any
warp        members, value, source    Meeting     an i32
collective  *operands                 Collective  parts
active                                            the mask of the warp's lanes that are running together
clock                                             an i64 count of nanoseconds
fence                                 scope
poll                                  "loop"      lets other threads run, every so often
poll        first time round          "spin"      lets them run at once: only they can end this loop
fail        value                     Failure     never returns

Code for a debugger has more: see `debugging`.

A `part` picks one of several results, by the index in its detail. After the address pass, the first arguments of a
memory operation are a base and its indices.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from cudaemu.compiler.ssa import BITS, Value

if TYPE_CHECKING:
    from cudaemu.compiler.llvm import Operand

MEMORY_OPS = frozenset({"load", "store", "atomic"})


class Update(NamedTuple):
    """What an atomic does: `combine(old, *operands)`. `name` is LLVM's for it, if `atomicrmw` or `cmpxchg` can."""

    combine: Callable[..., Value]
    name: str = ""


class Index(NamedTuple):
    """How a narrow index adds to an address: it is extended, then multiplied."""

    signed: bool
    scale: int


class Origin(NamedTuple):
    """The pointer that an address was derived from: a parameter by its offset, or a symbol by its index."""

    kind: str
    number: int


class Variable(NamedTuple):
    """A shared or local variable, by its address in its space. Dynamic shared memory has no size."""

    space: str
    address: int
    size: int


class Access(NamedTuple):
    space: str  # global (constants too), shared, local, param or generic.
    type: str
    count: int = 1  # type: ignore[assignment]  # It hides tuple.count.
    order: str = ""  # Empty for a plain access; else volatile, relaxed, acquire, release or acq_rel.
    update: Update | None = None
    offset: int = 0
    indices: tuple[Index, ...] = ()
    origin: Origin | None = None
    aligned: bool = False  # Whenever its origin is.
    variable: Variable | None = None  # Only checked code knows it.

    @property
    def element_size(self) -> int:
        return BITS[self.type] // 8

    @property
    def size(self) -> int:
        return self.element_size * self.count


class Call(NamedTuple):
    """A call, thread by thread, to the runtime's DeviceCall of this name. Offsets are into its two buffers."""

    name: str
    argument_offsets: tuple[int, ...]
    results: tuple[tuple[int, str], ...]  # The offset and type of each.


class Meeting(NamedTuple):
    """`kind` is one of the engine's SiteKind. Threads wait for each other even if `aligned` says they needn't."""

    kind: str
    aligned: bool = False


class Collective(NamedTuple):
    """Work that whole warps do together: `emit(builder, *vectors)` gives a vector for each of `types`.

    The vectors hold a whole number of warps. Those that are not running hold anything, so `emit` touches no memory.
    """

    emit: Callable[..., Sequence[Operand]]
    types: tuple[str, ...]


class Failure(NamedTuple):
    """`kind` is one of the engine's SiteKind."""

    kind: str
    text: str = ""


def address_args(value: Value) -> tuple[Value, ...]:
    return value.args[: 1 + len(value.detail.indices)]


def data_args(value: Value) -> tuple[Value, ...]:
    return value.args[1 + len(value.detail.indices) :]


def is_block_barrier(value: Value) -> bool:
    """Whether this is a plain __syncthreads."""
    return (
        value.op == "barrier" and value.detail.kind == "sync" and value.args[0].constant == value.args[1].constant == 0
    )
