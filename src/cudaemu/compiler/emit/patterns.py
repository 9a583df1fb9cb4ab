"""Loads and stores at addresses that follow a constant pattern: runs of whole vectors, and shuffles."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from cudaemu.compiler.llvm import Builder, Operand, literal, literals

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
        dense = count <= MAX_SPREAD * native and length <= MAX_SPREAD * min(native, count)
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


class Pattern:
    """`count` elements for each lane, at `places`. `locate(row)` points to offset 0 of a row."""

    def __init__(self, ir: Builder, element: str, element_bits: int, count: int, places: Sequence[Place]) -> None:
        self._ir = ir
        self._element = element
        self._count = count
        self._lanes = len(places)
        self._native = ir.target.vector_bits // element_bits
        self._places = tuple(places)

    def _runs(self, start: int, lanes: int, storing: bool) -> tuple[Run, ...]:
        lane_places = self._places[start : start + lanes]
        elements = tuple([place and (place[0], place[1] + k) for place in lane_places for k in range(self._count)])
        return find_runs(elements, self._native, storing)

    def _chunks(self) -> list[tuple[int, int]]:
        """Elements of a lane are separated one machine vector of lanes at a time, which keeps the shuffles small."""
        step = self._lanes if self._count == 1 else min(self._lanes, self._native)
        return [(start, step) for start in range(0, self._lanes, step)]

    def pieces(self, storing: bool) -> int:
        return sum(len(self._runs(start, lanes, storing)) for start, lanes in self._chunks())

    def load(self, locate: Callable[[Row], Operand], alias: str) -> list[Operand]:
        """Every place must be readable, whether its lane is active or not."""
        ir, count = self._ir, self._count
        loaded: dict[tuple[Row, int, int], Operand] = {}

        def read(run: Run) -> Operand:
            if run.length == 0:
                return literal(self._element, 0, len(run.picks))
            key = (run.row, run.first, run.length)
            if key not in loaded:
                pointer = ir.offset(locate(run.row), run.first, self._element)
                if run.length < run.width:
                    mask = literals("i1", [index < run.length for index in range(run.width)])
                    loaded[key] = ir.load_masked(pointer, self._element, mask)
                else:
                    loaded[key] = ir.load(pointer, self._element, run.length if run.length > 1 else 0, alias)
            if run.length == 1:
                return ir.splat(loaded[key], len(run.picks))
            return ir.shuffle(loaded[key], [max(pick, 0) for pick in run.picks])

        parts: list[list[Operand]] = [[] for _ in range(count)]
        for start, lanes in self._chunks():
            place = self._places[start]
            if place and count > 1 and set(self._places[start : start + lanes]) == {place}:
                for k, part in enumerate(parts):
                    part.append(read(Run(0, place[0], place[1] + k, 1, (0,) * lanes)))
                continue
            together = _join(ir, [read(run) for run in self._runs(start, lanes, storing=False)])
            for k, part in enumerate(parts):
                part.append(ir.shuffle(together, range(k, lanes * count, count)))
        return [ir.concat(part) for part in parts]

    def store(self, locate: Callable[[Row], Operand], parts: list[Operand], mask: Operand | None, alias: str) -> None:
        """Later lanes go first, so that the lowest lane wins where rows overlap, as on a GPU."""
        ir, count = self._ir, self._count
        for start, lanes in reversed(self._chunks()):
            together = ir.concat([ir.slice(part, start, lanes) for part in parts])
            for run in reversed(self._runs(start, lanes, storing=True)):
                if run.length == 0:
                    continue
                element_at = {pick: run.start + index for index, pick in enumerate(run.picks)}
                elements = [element_at.get(index, -1) for index in range(run.width)]
                data = ir.shuffle(together, [-1 if e < 0 else e % count * lanes + e // count for e in elements])
                if mask:
                    nobody = literal("i1", 0, mask.lanes)
                    written = ir.shuffle(mask, [mask.lanes if e < 0 else start + e // count for e in elements], nobody)
                else:
                    written = literals("i1", [e >= 0 for e in elements])
                pointer = ir.offset(locate(run.row), run.first, self._element)
                ir.store(pointer, data, alias, written if mask or -1 in elements else None)


def _join(ir: Builder, vectors: list[Operand]) -> Operand:
    """Concatenate the results of halving."""
    stack: list[Operand] = []
    for vector in vectors:
        while stack and stack[-1].lanes == vector.lanes:
            vector = ir.concat([stack.pop(), vector])
        stack.append(vector)
    return stack[0]
