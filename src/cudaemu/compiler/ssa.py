"""The compiler's one intermediate form: what a single thread does, as a graph of blocks of scalar values.

Types and pure operations are named as in LLVM. A pure operation must be harmless on any operands, because inactive
lanes run it too. The other operations are listed in `effects`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cudaemu.ptx.syntax import Location

BITS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "i128": 128, "half": 16, "float": 32, "double": 64}
FLOATS = frozenset({"half", "float", "double"})


class Site(NamedTuple):
    """The instruction that an effect came from, and the call that led there."""

    instruction: str
    line: int
    location: Location | None
    function: str
    caller: Site | None = None


class Value:
    """An operation and its result. Pure values have no block until something that is placed uses them."""

    __slots__ = ("args", "block", "detail", "op", "site", "type")

    def __init__(self, op: str, type: str, args: tuple[Value, ...] = (), detail: Any = None) -> None:
        self.op = op
        self.type = type
        self.args = args
        self.detail = detail
        self.block: Block | None = None
        self.site: Site | None = None  # Effects have one; pure values do not.

    @property
    def bits(self) -> int:
        return BITS[self.type]

    @property
    def constant(self) -> int | None:
        """The bits of a constant, unsigned."""
        return self.detail if self.op == "const" else None


class Block:
    """Ends by leaving the kernel (no successor), jumping (one), or going to the first of two if `condition` holds."""

    __slots__ = ("body", "condition", "index", "leader", "loop", "phis", "predecessors", "successors", "variables")

    def __init__(self) -> None:
        self.phis: list[Value] = []  # Their arguments are in the order of `predecessors`.
        self.body: list[Value] = []
        self.condition: Value | None = None
        self.successors: list[Block] = []
        self.predecessors: list[Block] = []
        self.variables: dict[str, Value] = {}  # Before SSA construction: what the block assigns.
        self.index = -1
        self.leader = self  # Where its basic block of PTX begins. A guard on a pure instruction does not end one.
        self.loop: Loop | None = None  # The innermost one.

    def place(self, value: Value) -> Value:
        """Append `value`, after whichever of its operands have no place yet."""
        if value.block is None and value.op != "const":
            for arg in value.args:
                if arg.block is None:
                    self.place(arg)
            value.block = self
            self.body.append(value)
        return value

    def add_phi(self, type: str, args: Iterable[Value] = ()) -> Value:
        phi = Value("phi", type, tuple(args))
        phi.block = self
        self.phis.append(phi)
        return phi

    def jump(self, *targets: Block, condition: Value | None = None) -> None:
        self.condition = condition and self.place(condition)
        self.successors = list(targets)
        for target in targets:
            target.predecessors.append(self)

    def incoming(self, predecessor: Block) -> list[tuple[Value, Value]]:
        """Each phi, with what it takes from `predecessor`."""
        if not self.phis:
            return []
        position = self.predecessors.index(predecessor)
        return [(phi, phi.args[position]) for phi in self.phis]


@dataclass(eq=False)
class Loop:
    """Its blocks are consecutive, from `header` to `latch`, which has the only edge back."""

    header: Block
    latch: Block
    parent: Loop | None

    def __contains__(self, block: Block) -> bool:
        return self.header.index <= block.index <= self.latch.index


@dataclass
class Graph:
    """A kernel and all that it calls. The first block is the entry."""

    name: str
    blocks: list[Block]
    loops: list[Loop] = field(default_factory=list)  # Outer loops come first.
    shared_begin: int = 0  # The lowest shared address that the kernel may use.
    shared_end: int = 0  # Where its dynamic shared memory starts.
    dynamic_shared: bool = False  # Whether it declares any.
    local_size: int = 0
    stack_ratio: int = 0  # Local bytes needed for each byte of cudaLimitStackSize; 0 if there is no stack.
    flushes_subnormals: bool = False  # Whether it must run with the processor flushing them.
    variables: str = ""  # In checked code, a line for each shared variable: its address, size and name.

    def values(self) -> Iterator[Value]:
        for block in self.blocks:
            yield from block.phis
            yield from block.body

    def users(self) -> dict[Value, list[Value]]:
        """The values that take each value as an operand. Branch conditions are not among them."""
        users: dict[Value, list[Value]] = {}
        for value in self.values():
            for arg in value.args:
                users.setdefault(arg, []).append(value)
        return users

    def substitute(self, replacements: Mapping[Value, Value]) -> None:
        """Make every use of a key a use of its replacement, following chains, and drop the keys."""

        def final(value: Value) -> Value:
            while value in replacements:
                value = replacements[value]
            return value

        if not replacements:
            return
        for block in self.blocks:
            block.phis = [phi for phi in block.phis if phi not in replacements]
            block.body = [value for value in block.body if value not in replacements]
            block.condition = block.condition and final(block.condition)
        for value in self.values():
            for arg in value.args:
                if arg in replacements:
                    value.args = tuple(map(final, value.args))
                    break


def backward_slice(roots: Iterable[Value], through_effects: bool = True, within: Block | None = None) -> set[Value]:
    """The roots, and every value that they are computed from."""
    found = set(roots)
    pending = list(found)
    while pending:
        value = pending.pop()
        if (through_effects or value.site is None) and (
            within is None or (value.block is within and value.op != "phi")
        ):
            for arg in value.args:
                if arg not in found:
                    found.add(arg)
                    pending.append(arg)
    return found
