"""Places in the source, as a debugger sees them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from cudaemu.ptx.dwarf import Entry


class Home(NamedTuple):
    """A variable lies `offset` bytes into its routine's frame, or with `indirect` its host address does."""

    variable: Entry
    offset: int
    indirect: bool = False


@dataclass(eq=False)
class Level:
    """One run of a function, or of a block within one."""

    entry: Entry
    files: Mapping[int, str]
    in_kernel_frame: bool
    parent: Level | None = None  # What a block lies in.
    call: Position | None = None  # Where a function was called.
    homes: list[Home] = field(default_factory=list)


class Position(NamedTuple):
    level: Level
    file: str
    line: int
