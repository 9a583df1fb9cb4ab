"""A small typed builder for LLVM IR as text, which is twenty times quicker than `llvmlite.ir`."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from itertools import count

from cudaemu.compiler.folding import signed
from cudaemu.compiler.ssa import BITS, FLOATS

_MANGLED = {"half": "f16", "float": "f32", "double": "f64", "ptr": "p0"}
_MIN_MAX = frozenset({"umin", "umax", "smin", "smax"})


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: frozenset[str]
    missing: frozenset[str] = frozenset()  # What this model of processor may have, but this machine lacks.

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def feature_text(self) -> str:
        return ",".join(sorted([*(f"+{name}" for name in self.features), *(f"-{name}" for name in self.missing)]))

    @property
    def vector_bits(self) -> int:
        return 512 if "avx512bw" in self.features else 256 if "avx2" in self.features else 128


class Operand:
    """An LLVM value. `lanes` is 0 for a scalar. In a format string it reads `type name`."""

    __slots__ = ("element", "lanes", "name", "type")

    def __init__(self, name: str, element: str, lanes: int = 0) -> None:
        self.name = name
        self.element = element
        self.lanes = lanes
        self.type = type_of(element, lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def is_invariant(self) -> bool:
        """Whether it is the same throughout its function."""
        return self.name[:2] not in ("%v", "%s")

    @property
    def mangled(self) -> str:
        """The type as it is spelled in the name of an intrinsic."""
        element = _MANGLED.get(self.element, self.element)
        return f"v{self.lanes}{element}" if self.lanes else element


def type_of(element: str, lanes: int) -> str:
    return f"<{lanes} x {element}>" if lanes else element


def _spell(element: str, bits: int) -> str:
    if element not in FLOATS:
        return str(signed(bits, int(element[1:])))
    bits &= (1 << BITS[element]) - 1
    if element == "half":
        return f"0xH{bits:04X}"
    if element == "float":  # Spelled as the double with the same value, or the same NaN payload.
        if bits & 0x7F800000 == 0x7F800000:
            bits = (bits >> 31) << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
        else:
            bits = int.from_bytes(struct.pack("<d", *struct.unpack("<f", bits.to_bytes(4, "little"))), "little")
    return f"0x{bits:016X}"


def literal(element: str, bits: int, lanes: int = 0) -> Operand:
    """A scalar constant, or the same in every lane. A float is given by its bit pattern."""
    text = _spell(element, bits)
    return Operand(f"splat ({element} {text})" if lanes else text, element, lanes)


def literals(element: str, values: Sequence[int]) -> Operand:
    return Operand(f"<{', '.join([f'{element} {_spell(element, bits)}' for bits in values])}>", element, len(values))


def poison(element: str, lanes: int) -> Operand:
    return Operand("poison", element, lanes)


class Unit:
    """An LLVM module."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.definitions: list[str] = []
        self.declarations: dict[str, str] = {}
        self._metadata: dict[str, str] = {}

    def metadata(self, text: str) -> str:
        return self._metadata.setdefault(text, f"!{len(self._metadata)}")

    def text(self) -> str:
        metadata = [f"{name} = {text}" for text, name in self._metadata.items()]
        header = f'target triple = "{self.target.triple}"'
        return "\n".join([header, *self.definitions, *self.declarations.values(), *metadata, ""])


class Builder:
    """One function.

    Equal pure instructions are shared until the next label that control can reach from elsewhere. Scalars that depend
    only on the function's arguments go in its prologue: they are named %i, while other values are %v, and allocas %s.
    """

    def __init__(self, unit: Unit, signature: str) -> None:
        self.unit = unit
        self.target = unit.target
        self.current = "entry"
        self._signature = signature
        self._allocas: list[str] = []
        self._buffers: dict[str, Operand] = {}
        self._splats: dict[str, Operand] = {}
        self._prologue: list[str] = []
        self._in_prologue = False
        self._hoisted: dict[str, Operand] = {}
        self._lines: list[str] = []
        self._shared: dict[str, Operand] = {}
        self._numbers = count()

    def finish(self) -> None:
        lines = [f"define {self._signature} {{", "entry:", *self._allocas, *self._prologue, *self._lines, "}"]
        self.unit.definitions.append("\n".join(lines))

    def statement(self, text: str) -> None:
        self._lines.append(text)

    def fresh(self, text: str, element: str, lanes: int = 0) -> Operand:
        name = f"%v{next(self._numbers)}"
        self.statement(f"{name} = {text}")
        return Operand(name, element, lanes)

    def pure(self, text: str, element: str, lanes: int = 0) -> Operand:
        result = self._shared.get(text) or self._hoisted.get(text)
        if result is not None:
            return result
        if self._in_prologue or not (lanes or "%v" in text or "%s" in text):
            result = self._hoisted[text] = Operand(f"%i{next(self._numbers)}", element, lanes)
            self._prologue.append(f"{result.name} = {text}")
        else:
            result = self._shared[text] = self.fresh(text, element, lanes)
        return result

    @contextmanager
    def prologue(self) -> Iterator[None]:
        """Put pure instructions in the prologue, vectors too."""
        before = self._in_prologue, self._shared
        self._in_prologue, self._shared = True, {}
        yield
        self._in_prologue, self._shared = before

    # Arithmetic. An int operand is a bit pattern of the other operand's type.

    def binary(self, op: str, a: Operand, b: Operand | int) -> Operand:
        if isinstance(b, int):
            if (b == 0 and op in ("add", "sub", "shl", "lshr", "or")) or (b == 1 and op == "mul"):
                return a
            b = literal(a.element, b, a.lanes)
        elif b.name == "0" and op in ("add", "sub"):
            return a
        if a.name == "0" and op in ("add", "mul"):
            return b if op == "add" else a
        if op in _MIN_MAX:
            return self.intrinsic(op, a, b)
        return self.pure(f"{op} {a.type} {a.name}, {b.name}", "i1" if op[1:4] == "cmp" else a.element, a.lanes)

    def all_of(self, *conditions: Operand) -> Operand:
        return reduce(partial(self.binary, "and"), conditions)

    def select(self, condition: Operand, a: Operand, b: Operand) -> Operand:
        return self.pure(f"select {condition}, {a}, {b}", a.element, a.lanes)

    def cast(self, op: str, a: Operand, element: str) -> Operand:
        return a if a.element == element else self.pure(f"{op} {a} to {type_of(element, a.lanes)}", element, a.lanes)

    def bitcast(self, a: Operand, element: str, lanes: int = 0) -> Operand:
        type = type_of(element, lanes)
        return a if a.type == type else self.pure(f"bitcast {a} to {type}", element, lanes)

    def resize(self, a: Operand, element: str, signed: bool = False) -> Operand:
        narrower = int(element[1:]) < int(a.element[1:])
        return self.cast("trunc" if narrower else "sext" if signed else "zext", a, element)

    def _declared_call(self, name: str, result: str, args: Sequence[Operand]) -> str:
        if name not in self.unit.declarations:
            self.unit.declarations[name] = f"declare {result} @{name}({', '.join(arg.type for arg in args)})"
        return f"call {result} @{name}({', '.join(map(str, args))})"

    def call(self, name: str, element: str, lanes: int, *args: Operand) -> Operand:
        """Call a pure intrinsic by its full name."""
        return self.pure(self._declared_call(name, type_of(element, lanes), args), element, lanes)

    def call_void(self, name: str, *args: Operand) -> None:
        self.statement(self._declared_call(name, "void", args))

    def intrinsic(self, name: str, first: Operand, *rest: Operand) -> Operand:
        """Call `llvm.NAME`, whose result has the type of its first operand."""
        return self.call(f"llvm.{name}.{first.mangled}", first.element, first.lanes, first, *rest)

    # Vectors.

    def extract(self, vector: Operand, lane: Operand | int) -> Operand:
        index = f"i32 {lane}" if isinstance(lane, int) else lane
        return self.pure(f"extractelement {vector}, {index}", vector.element)

    def insert(self, vector: Operand, scalar: Operand, lane: int) -> Operand:
        return self.pure(f"insertelement {vector}, {scalar}, i32 {lane}", vector.element, vector.lanes)

    def splat(self, scalar: Operand, lanes: int) -> Operand:
        if scalar.name[0] != "%":
            vector = Operand(f"splat ({scalar})", scalar.element, lanes)
        else:
            one = self.insert(poison(scalar.element, 1), scalar, 0)
            text = f"shufflevector {one}, {one.type} poison, <{lanes} x i32> zeroinitializer"
            vector = self.pure(text, one.element, lanes)
        self._splats[vector.name] = scalar
        return vector

    def splatted(self, vector: Operand) -> Operand | None:
        """The scalar that `vector` was made from by `splat`."""
        return self._splats.get(vector.name)

    def shuffle(self, a: Operand, picks: Sequence[int], b: Operand | None = None) -> Operand:
        """The lanes `picks` of `a` followed by `b`. A negative pick is poison."""
        if len(picks) == a.lanes and all(pick == lane for lane, pick in enumerate(picks)):
            return a
        indices = ", ".join([f"i32 {pick}" if pick >= 0 else "i32 poison" for pick in picks])
        text = f"shufflevector {a}, {b or poison(a.element, a.lanes)}, <{len(picks)} x i32> <{indices}>"
        return self.pure(text, a.element, len(picks))

    def slice(self, vector: Operand, start: int, lanes: int) -> Operand:
        return self.shuffle(vector, range(start, start + lanes))

    def concat(self, vectors: Sequence[Operand]) -> Operand:
        """Join a power of two of vectors of one type."""
        if len(vectors) == 1:
            return vectors[0]
        low, high = self.concat(vectors[: len(vectors) // 2]), self.concat(vectors[len(vectors) // 2 :])
        return self.shuffle(low, range(2 * low.lanes), high)

    def bits_of(self, mask: Operand) -> Operand:
        return self.bitcast(mask, f"i{mask.lanes}")

    def any(self, mask: Operand) -> Operand:
        return self.call(f"llvm.vector.reduce.or.{mask.mangled}", "i1", 0, mask)

    def none(self, mask: Operand) -> Operand:
        return self.binary("xor", self.any(mask), 1)

    def in_chunks(self, lanes: int, emit: Callable[..., Operand], *args: Operand) -> Operand:
        """Apply `emit`, which needs vectors of exactly `lanes` lanes, to scalars or to vectors of any length."""
        given = args[0].lanes
        if given == 0:
            return self.extract(emit(*(self.insert(literal(arg.element, 0, lanes), arg, 0) for arg in args)), 0)
        if given < lanes:
            return self.slice(emit(*(self.shuffle(arg, [i % given for i in range(lanes)]) for arg in args)), 0, given)
        return self.concat([emit(*(self.slice(arg, i, lanes) for arg in args)) for i in range(0, given, lanes)])

    # Memory. `alias` names a class of memory that no other class overlaps.

    def alloca(self, element: str, lanes: int = 0) -> Operand:
        name = f"%s{next(self._numbers)}"
        self._allocas.append(f"{name} = alloca {type_of(element, lanes)}, align {64 if lanes or '[' in element else 8}")
        return Operand(name, "ptr")

    def buffer(self, purpose: str, size: int) -> Operand:
        """Scratch bytes on the stack, shared by all who name the same purpose and size."""
        key = f"{purpose} {size}"
        if key not in self._buffers:
            self._buffers[key] = self.alloca(f"[{size // 64 + 1} x <64 x i8>]", 0)
        return self._buffers[key]

    def offset(self, pointer: Operand, index: Operand | int, element: str = "i8") -> Operand:
        if isinstance(index, int):
            return self.pure(f"getelementptr {element}, {pointer}, i64 {index}", "ptr") if index else pointer
        return self.pure(f"getelementptr {element}, {pointer}, {index}", "ptr", index.lanes)

    def _alias_tag(self, alias: str) -> str:
        if not alias:
            return ""
        node = self.unit.metadata
        root = node('!{!"memory"}')
        kind = node(f'!{{!"{alias}", {root}, i64 0}}')
        return f", !tbaa {node(f'!{{{kind}, {kind}, i64 0}}')}"

    def load(self, pointer: Operand, element: str, lanes: int = 0, alias: str = "", volatile: bool = False) -> Operand:
        text = f"load {'volatile ' * volatile}{type_of(element, lanes)}, {pointer}, align 1{self._alias_tag(alias)}"
        return self.fresh(text, element, lanes)

    def load_invariant(self, pointer: Operand, element: str, lanes: int = 0) -> Operand:
        text = f"load {type_of(element, lanes)}, {pointer}, align 1, !invariant.load {self.unit.metadata('!{}')}"
        return self.pure(text, element, lanes)

    def load_masked(self, pointer: Operand, element: str, mask: Operand) -> Operand:
        """Load consecutive elements, or gather through a vector of pointers. Other lanes are zero."""
        zero = literal(element, 0, mask.lanes)
        name = f"llvm.masked.{'gather' if pointer.lanes else 'load'}.{zero.mangled}.{pointer.mangled}"
        return self.fresh(self._declared_call(name, zero.type, (pointer, mask, zero)), element, mask.lanes)

    def store(self, pointer: Operand, value: Operand, alias: str = "", mask: Operand | None = None) -> None:
        if mask is None:
            self.statement(f"store {value}, {pointer}, align 1{self._alias_tag(alias)}")
        else:
            name = f"llvm.masked.{'scatter' if pointer.lanes else 'store'}.{value.mangled}.{pointer.mangled}"
            call = self._declared_call(name, "void", (value, pointer, mask))
            self.statement(call + self._alias_tag(alias))

    def prefetch(self, pointer: Operand) -> None:
        self.call_void("llvm.prefetch.p0", pointer, *(literal("i32", flag) for flag in (0, 3, 1)))  # Read, keep, data.

    # Control.

    def new_label(self, hint: str = "l") -> str:
        return f"{hint}.{next(self._numbers)}"

    def start(self, label: str, dominating: dict[str, Operand] | None = None) -> None:
        """Begin a basic block. `dominating` is a `checkpoint` from a place that control must pass to get here."""
        self._lines.append(f"{label}:")
        self.current = label
        self._shared = {} if dominating is None else dominating

    def checkpoint(self) -> dict[str, Operand]:
        """What is shared so far. Instructions from here to the next `start` are shared only among themselves."""
        shared, self._shared = self._shared, {}
        return shared

    def jump(self, label: str) -> None:
        self.statement(f"br label %{label}")

    def branch(self, condition: Operand, then: str, otherwise: str, likely: bool = False) -> None:
        weights = self.unit.metadata('!{!"branch_weights", i32 4000, i32 1}') if likely else ""
        self.statement(f"br {condition}, label %{then}, label %{otherwise}{weights and ', !prof '}{weights}")

    def choose(
        self,
        condition: Operand,
        then: Callable[[], Sequence[Operand] | None],
        otherwise: Callable[[], Sequence[Operand] | None],
        likely: bool = False,
    ) -> list[Operand]:
        """An if-else whose arms give the same number of results."""
        labels, end = (self.new_label(), self.new_label()), self.new_label()
        self.branch(condition, *labels, likely)
        shared = self.checkpoint()
        arms = []
        for label, emit in zip(labels, (then, otherwise), strict=True):
            self.start(label)
            arms.append([(result, self.current) for result in emit() or ()])
            self.jump(end)
        self.start(end, shared)
        return [
            self.fresh(f"phi {a.type} [{a.name}, %{from_a}], [{b.name}, %{from_b}]", a.element, a.lanes)
            for (a, from_a), (b, from_b) in zip(*arms, strict=True)
        ]

    @contextmanager
    def unless(self, condition: Operand, likely: bool = True) -> Iterator[None]:
        """What the `with` block emits runs only if `condition` fails."""
        body, end = self.new_label(), self.new_label()
        self.branch(condition, end, body, likely)
        shared = self.checkpoint()
        self.start(body)
        yield
        self.jump(end)
        self.start(end, shared)

    @contextmanager
    def repeat(self, times: int, step: int = 1) -> Iterator[Operand]:
        """A loop over `range(0, times, step)`, which runs at least once. Gives the i64 counter."""
        body, end, counter = self.new_label(), self.new_label(), self.alloca("i64")
        self.store(counter, literal("i64", 0))
        self.jump(body)
        self.start(body, self.checkpoint())
        index = self.load(counter, "i64")
        yield index
        following = self.binary("add", index, step)
        self.store(counter, following)
        self.branch(self.binary("icmp ult", following, times), body, end)
        self.start(end, self.checkpoint())

    @contextmanager
    def loop_while(self, test: Callable[[], Operand]) -> Iterator[None]:
        """State goes through allocas."""
        header, body, end = self.new_label(), self.new_label(), self.new_label()
        self.jump(header)
        shared = self.checkpoint()
        self.start(header)
        self.branch(test(), body, end)
        self.start(body)
        yield
        self.jump(header)
        self.start(end, shared)

    @contextmanager
    def side_exit(self, condition: Operand) -> Iterator[None]:
        """What the `with` block emits runs if `condition` holds, and must end its basic block."""
        leaving, staying = self.new_label(), self.new_label()
        self.branch(condition, leaving, staying)
        shared = self.checkpoint()
        self.start(leaving, dict(shared))
        yield
        self.start(staying, shared)

    def leave_unless(self, condition: Operand, label: str) -> None:
        passed = self.new_label()
        self.branch(condition, passed, label, likely=True)
        self.start(passed, self.checkpoint())

    @contextmanager
    def aside(self, label: str) -> Iterator[None]:
        """Emit the basic block `label`, which the `with` block must end, and then go on from here."""
        self.jump(back := self.new_label())
        shared = self.checkpoint()
        self.start(label)
        yield
        self.start(back, shared)

    def require(self, condition: Operand, otherwise: Callable[[], None]) -> None:
        """Go on if `condition` holds. `otherwise` must end its basic block."""
        self.leave_unless(condition, failed := self.new_label())
        with self.aside(failed):
            otherwise()
