"""The table of instructions. Each family's module adds its rows with `@instruction`."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from cudaemu.compiler.instructions.operation import Operation

Emit = Callable[["Operation"], None]

# The commonest come first: a family is imported only when those before it lack a form.
FAMILIES = (
    *("movement", "memory", "integer", "control", "comparison", "logic", "conversion", "floating", "synchronization"),
    *("approximate", "atomic", "warp", "half", "video"),
    *("asynchronous", "mbarrier", "matrix", "wmma", "wgmma", "texture"),
)


class Slot(NamedTuple):
    choices: tuple[str, ...]
    optional: bool


class Row(NamedTuple):
    opcode: str
    slots: tuple[Slot, ...]
    emit: Emit

    @property
    def family(self) -> str:
        return self.emit.__module__.rpartition(".")[2]

    def accepts(self, modifiers: tuple[str, ...]) -> bool:
        """As in ptxas, modifiers come in any order. Each takes the first free slot that offers it."""
        free = list(self.slots)
        for modifier in modifiers:
            slot = next((slot for slot in free if modifier in slot.choices), None)
            if slot is None:
                return False
            free.remove(slot)
        return all(slot.optional for slot in free)

    def forms(self) -> Iterator[str]:
        """Every spelling that the row accepts, such as `add.sat.s32`."""
        for picks in product(*(("",) * slot.optional + slot.choices for slot in self.slots)):
            yield ".".join(filter(None, (self.opcode, *picks)))


_rows: dict[str, list[Row]] = {}


def instruction(*patterns: str) -> Callable[[Emit], Emit]:
    """Add a row for each pattern, such as `"mad hi|lo [cc] s32|u32"`: an opcode, then its modifiers and types."""

    def add_rows(emit: Emit) -> Emit:
        for pattern in patterns:
            opcodes, *words = pattern.split()
            slots = tuple(Slot(tuple(word.strip("[]").split("|")), word[0] == "[") for word in words)
            for opcode in opcodes.split("|"):
                _rows.setdefault(opcode, []).append(Row(opcode, slots, emit))
        return emit

    return add_rows


@cache
def find_row(opcode: str, modifiers: tuple[str, ...]) -> Row | None:
    for family in FAMILIES:
        importlib.import_module(f"{__package__}.{family}")
        for row in _rows.get(opcode, ()):
            if row.accepts(modifiers):
                return row
    return None


def all_rows() -> list[Row]:
    for family in FAMILIES:
        importlib.import_module(f"{__package__}.{family}")
    return [row for rows in _rows.values() for row in rows]
