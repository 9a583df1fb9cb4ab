"""Loads and stores at addresses that follow a constant pattern: runs of whole vectors, and shuffles."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from cudaemu.compiler.llvm import Builder, Operand, literal, literals
from cudaemu.compiler.ssa import BITS

MAX_SPREAD = 4  # A run may be this many times longer than what is wanted from it.

Row = tuple[int, ...]  # A lane's place along each stride. Lanes of one row are a constant distance apart.
Place = tuple[Row, int] | None  # A row, and an offset in elements; None for an unused lane.


class Run(NamedTuple):
    """`picks[i]` is where element `start + i` lies among the `length` elements from `first` on; -1 if nowhere."""

    start: int
    row: Row
    first: int
    length: int
    picks: tuple[int, ...]

    @property
    def width(self) -> int:
        return 1 << (self.length - 1).bit_length()


@cache
def find_runs(places: tuple[Place, ...], native: int, distinct: bool) -> tuple[Run, ...]:
    """Halve until each piece is one dense run. With `distinct`, no two elements of a run are in one place."""

    def split(start: int, count: int) -> Iterator[Run]:
        piece = places[start : start + count]
        used = [place for place in piece if place]
        if not used:
            yield Run(start, (), 0, 0, (-1,) * count)
            return
        offsets = [offset for _, offset in used]
        first, length = min(offsets), max(offsets) - min(offsets) + 1
        picks = tuple([place[1] - first if place else -1 for place in piece])
        simple = length == 1 or picks == tuple(range(count))
        dense = count <= native and length <= MAX_SPREAD * count
        if (
            len({row for row, _ in used}) == 1
            and (simple or dense)
            and not (distinct and len(set(offsets)) < len(used))
        ):
            yield Run(start, used[0][0], first, length, picks)
        else:
            yield from split(start, count // 2)
            yield from split(start + count // 2, count // 2)

    return tuple(split(0, len(places)))


def load_run(ir: Builder, pointer: Operand, element: str, length: int, alias: str) -> Operand:
    """`length` elements, at the start of a power of two. The bytes after them may not be readable."""
    width = 1 << (length - 1).bit_length()
    if length == width:
        return ir.load(pointer, element, length, alias)
    half, overlap = width // 2, width - length
    front, back = (ir.load(ir.offset(pointer, skip, element), element, half, alias) for skip in (0, length - half))
    return ir.shuffle(front, [*range(half), *range(half + overlap, width), *[-1] * overlap], back)


def deinterleave(ir: Builder, vectors: list[Operand]) -> list[Operand]:
    """A power of two of vectors hold records of that many elements. Gives a vector for each element."""
    if len(vectors) == 1:
        return vectors
    pairs, both = list(zip(vectors[::2], vectors[1::2], strict=True)), 2 * vectors[0].lanes
    even, odd = (deinterleave(ir, [ir.shuffle(a, range(k, both, 2), b) for a, b in pairs]) for k in (0, 1))
    return [vector for pair in zip(even, odd, strict=True) for vector in pair]


def interleave(ir: Builder, columns: list[Operand]) -> list[Operand]:
    """The inverse of `deinterleave`."""
    if len(columns) == 1:
        return columns
    lanes = columns[0].lanes
    picks = [position // 2 + position % 2 * lanes for position in range(2 * lanes)]
    pairs = zip(interleave(ir, columns[::2]), interleave(ir, columns[1::2]), strict=True)
    return [ir.shuffle(a, half, b) for a, b in pairs for half in (picks[:lanes], picks[lanes:])]


@cache
def _folds(places: tuple[Place, ...], native: int) -> int:
    """Into how many parts the lanes divide, each one element past the part before: a transposed tile does."""

    def follows(place: Place, before: Place) -> bool:
        return bool(place and before and place == (before[0], before[1] + 1))

    for folds in (16, 8, 4, 2):
        lanes = len(places) // folds
        if lanes >= native and all(map(follows, places[lanes:], places)):
            return folds
    return 1


class Pattern:
    """`count` elements for each lane, at `places`. `locate(row)` points to offset 0 of a row."""

    def __init__(self, ir: Builder, element: str, count: int, places: tuple[Place, ...]) -> None:
        self._ir = ir
        self._element = element
        self._native = ir.target.vector_bits // BITS[element]
        is_sparse = count == 1 and len(find_runs(places, self._native, False)) > 2 * len(places) // self._native
        self._folds = _folds(places, self._native) if is_sparse else 1
        self._count = count * self._folds
        self._lanes = len(places) // self._folds
        self._places = places[: self._lanes]

    def _runs(self, start: int, lanes: int, storing: bool) -> tuple[Run, ...]:
        lane_places = self._places[start : start + lanes]
        count, width = self._count, 1 << (self._count - 1).bit_length()
        elements = tuple([(p[0], p[1] + k) if p and k < count else None for p in lane_places for k in range(width)])
        return find_runs(elements, self._native, storing)

    def _chunks(self) -> list[tuple[int, int]]:
        """Elements of a lane are separated one machine vector of lanes at a time, which keeps the shuffles small."""
        step = self._lanes if self._count == 1 else min(self._lanes, self._native)
        return [(start, step) for start in range(0, self._lanes, step)]

    def pieces(self, storing: bool) -> int:
        return sum(run.length > 0 for start, lanes in self._chunks() for run in self._runs(start, lanes, storing))

    def load(self, locate: Callable[[Row], Operand], alias: str) -> list[Operand]:
        """Every place must be readable, whether its lane is active or not."""
        ir, count = self._ir, self._count

        @cache
        def fetch(row: Row, first: int, length: int) -> Operand:
            pointer = ir.offset(locate(row), first, self._element)
            if length == 1:
                return ir.load(pointer, self._element, 0, alias)
            return load_run(ir, pointer, self._element, length, alias)

        def read(run: Run) -> Operand:
            if run.length == 0:
                return literal(self._element, 0, len(run.picks))
            loaded = fetch(run.row, run.first, run.length)
            if run.length == 1:
                return ir.splat(loaded, len(run.picks))
            return ir.shuffle(loaded, [max(pick, 0) for pick in run.picks])

        chunks = []
        for start, lanes in self._chunks():
            place = self._places[start]
            if place and count > 1 and set(self._places[start : start + lanes]) == {place}:
                chunks.append([read(Run(0, place[0], place[1] + k, 1, (0,) * lanes)) for k in range(count)])
            else:
                records = _join(ir, [read(run) for run in self._runs(start, lanes, storing=False)])
                chunks.append(deinterleave(ir, [ir.slice(records, at, lanes) for at in range(0, records.lanes, lanes)]))
        parts = [ir.concat([chunk[k] for chunk in chunks]) for k in range(count)]
        return [ir.concat(parts)] if self._folds > 1 else parts

    def store(self, locate: Callable[[Row], Operand], parts: list[Operand], mask: Operand | None, alias: str) -> None:
        """Later lanes go first, so that the lowest lane wins where rows overlap, as on a GPU."""
        ir, width = self._ir, 1 << (self._count - 1).bit_length()
        fold_size = self._lanes if self._folds > 1 else 0
        if fold_size:
            parts = [ir.slice(parts[0], at, fold_size) for at in range(0, parts[0].lanes, fold_size)]
        for start, lanes in reversed(self._chunks()):
            columns = [ir.slice(parts[min(k, self._count - 1)], start, lanes) for k in range(width)]
            records = ir.concat(interleave(ir, columns))
            for run in reversed(self._runs(start, lanes, storing=True)):
                if run.length == 0:
                    continue
                element_at = {pick: run.start + index for index, pick in enumerate(run.picks)}
                elements = [element_at.get(index, -1) for index in range(run.width)]
                if mask:
                    owners = [mask.lanes if e < 0 else start + e // width + e % width * fold_size for e in elements]
                    written = ir.shuffle(mask, owners, literal("i1", 0, mask.lanes))
                else:
                    written = literals("i1", [e >= 0 for e in elements])
                pointer = ir.offset(locate(run.row), run.first, self._element)
                ir.store(pointer, ir.shuffle(records, elements), alias, written if mask or -1 in elements else None)


def _join(ir: Builder, vectors: list[Operand]) -> Operand:
    """Concatenate the results of halving."""
    stack: list[Operand] = []
    for vector in vectors:
        while stack and stack[-1].lanes == vector.lanes:
            vector = ir.concat([stack.pop(), vector])
        stack.append(vector)
    return stack[0]
