"""A parsed PTX module. Types, state spaces and modifiers are spelled as in PTX, without the dot."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from cudaemu.ptx.debug_info import DebugInfo


class Location(NamedTuple):
    """A `.loc`: a place in the source, and the call that it was inlined into."""

    file: str
    line: int
    column: int = 0
    function: str = ""
    inlined_at: Location | None = None


@dataclass(frozen=True, slots=True)
class Register:
    """A declared register, or a special one such as `%tid.x`. `selector` is a suffix such as `b0` or `h1`."""

    name: str
    negated: bool = False
    selector: str = ""


@dataclass(frozen=True, slots=True)
class Integer:
    value: int


@dataclass(frozen=True, slots=True)
class Float:
    """An IEEE bit pattern: 32 bits wide for `0f...`, and 64 for `0d...` and decimal literals."""

    bits: int
    width: int


@dataclass(frozen=True, slots=True)
class Symbol:
    """A variable, parameter, function or label. `generic` marks `generic(name)` in an initialiser."""

    name: str
    offset: int = 0
    generic: bool = False


@dataclass(frozen=True, slots=True)
class Address:
    """`[base + offset]`. Texture and tensor instructions have more: `[base, *coordinates]`."""

    base: Register | Symbol | Integer
    offset: int = 0
    coordinates: tuple[Operand, ...] = ()


@dataclass(frozen=True, slots=True)
class Group:
    """`{a, b}`, or a call's `(a, b)`. A register declared `.v2` or `.v4` is parsed into one of these."""

    items: tuple[Operand, ...]


@dataclass(frozen=True, slots=True)
class Pair:
    """Two destinations: `a|b`."""

    first: Operand
    second: Operand


@dataclass(frozen=True, slots=True)
class Sink:
    """The discarded destination `_`."""


Operand = Register | Integer | Float | Symbol | Address | Group | Pair | Sink


class Instruction(NamedTuple):
    """`@guard opcode.modifiers operands;`. A `call` has a Group for its results only if it has any."""

    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[Operand, ...]
    guard: Register | None
    line: int
    location: Location | None

    @property
    def name(self) -> str:
        return ".".join((self.opcode, *self.modifiers))


class Label(NamedTuple):
    name: str


class Relocation(NamedTuple):
    """An address inside an initialiser: `size` bytes of it, starting with its byte `first_byte`, go at `offset`."""

    offset: int
    symbol: Symbol
    size: int = 8
    first_byte: int = 0


@dataclass(frozen=True)
class Variable:
    """Storage in any state space, parameters included. `count` is None for a scalar, and 0 for `[]`."""

    name: str
    space: str
    type: str
    count: int | None
    size: int
    alignment: int
    linkage: str = ""
    managed: bool = False
    initial: bytes = b""
    relocations: tuple[Relocation, ...] = ()


@dataclass(frozen=True)
class Prototype:
    """A `.callprototype`."""

    results: tuple[Variable, ...]
    parameters: tuple[Variable, ...]


@dataclass(frozen=True)
class Body:
    """A function's code, with nested scopes flattened: every name in it is unique."""

    statements: tuple[Instruction | Label, ...]
    registers: Mapping[str, str]  # The type of each register that the statements name.
    variables: Mapping[str, Variable]  # In the local, shared and param spaces.
    targets: Mapping[str, tuple[str, ...]]  # `.branchtargets` and `.calltargets`, by label.
    prototypes: Mapping[str, Prototype]


@dataclass(frozen=True)
class Function:
    """A kernel or device function. Its body is parsed on first use, as most of a large module never runs."""

    name: str
    is_kernel: bool
    linkage: str
    results: tuple[Variable, ...]
    parameters: tuple[Variable, ...]
    directives: Mapping[str, tuple[int, ...]]  # `maxntid`, `reqnctapercluster` and the like.
    parse_body: Callable[[], Body] | None = field(repr=False, compare=False)  # None for a declaration.
    debug_info: DebugInfo | None = field(default=None, repr=False, compare=False)  # That of its file.

    @cached_property
    def body(self) -> Body | None:
        return self.parse_body() if self.parse_body else None


@dataclass(frozen=True)
class Module:
    """One PTX file, or several linked together."""

    version: tuple[int, int]
    target: str
    debug: bool
    variables: Mapping[str, Variable]
    functions: Mapping[str, Function]
    address_taken: tuple[str, ...]  # The functions and kernels named other than by a direct call.

    @cached_property
    def symbols(self) -> Mapping[str, int]:
        """The index of everything whose address arrives at load: global and constant variables, then functions."""
        stored = [name for name, variable in self.variables.items() if variable.space in ("global", "const")]
        return {name: index for index, name in enumerate([*stored, *self.functions])}
