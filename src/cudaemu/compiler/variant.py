"""The ways to compile a kernel, and how each maps threads to lanes.

A variant is written as words with dashes between: a tier, then any of the others.

    quick, full   Quick code serves any block shape. Full code needs one.
    debug         Quick code for gdb: one lane, with the lines and variables of a -G build.
    checked       Tell the checker of accesses and meetings.
    16x16x1       The block shape.
    w64           The gang width: a power of two, up to 256.
    first         Let the compiler choose the width and the options below, and name other choices.
    across        A gang is one row of several neighbouring blocks, not several rows of one.
    rows          A gang holds whole rows of its block, even if that leaves lanes unused.
    prefetch      Fetch ahead of contiguous accesses.
    plain         Make no bets on the shapes of addresses.
    avx2, arm     Compile for that target instead of this machine.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from cudaemu.compiler.abi import WARP_SIZE

TIERS = ("quick", "full", "debug")
FOREIGN_TARGETS = ("avx2", "arm")
_FLAGS = ("across", "rows", "prefetch", "checked")


class Coordinate(NamedTuple):
    """A coordinate of a thread. Lane 0 has `first // divisor % modulus`, where `first` is its rank in the block."""

    divisor: int
    modulus: int
    offsets: tuple[int, ...]  # What each lane adds to that.
    multiple: int  # Lane 0's coordinate is a multiple of this; 0 if it is always zero.


@dataclass(frozen=True)
class Variant:
    tier: str = "quick"
    block: tuple[int, ...] = ()
    lanes: int = WARP_SIZE
    across: bool = False
    rows: bool = False
    prefetch: bool = False
    bets: bool = True
    target: str = ""
    checked: bool = False

    @classmethod
    def parse(cls, text: str) -> Variant:
        variant = cls()
        for word in text.split("-"):
            if word in TIERS:
                variant = replace(variant, tier=word, lanes=1 if word == "debug" else variant.lanes)
            elif word in FOREIGN_TARGETS:
                variant = replace(variant, target=word)
            elif word in _FLAGS:
                flag: dict[str, Any] = {word: True}
                variant = replace(variant, **flag)
            elif word == "first":
                variant = replace(variant, lanes=0)
            elif word == "plain":
                variant = replace(variant, bets=False)
            elif word[:1] == "w" and word[1:] in {str(1 << power) for power in range(9)}:
                variant = replace(variant, lanes=int(word[1:]))
            elif word.count("x") == 2 and word.replace("x", "").isdigit():
                variant = replace(variant, block=tuple(map(int, word.split("x"))))
            else:
                raise ValueError(f"unknown word {word!r} in the variant {text!r}")
        return variant if variant.optimised else replace(variant, block=(), across=False, rows=False)

    @property
    def options(self) -> str:
        """The words for what the tuner may vary."""
        flags = {"across": self.across, "rows": self.rows, "prefetch": self.prefetch, "plain": not self.bets}
        return "-".join([f"w{self.lanes}", *(word for word, given in flags.items() if given)])

    @property
    def optimised(self) -> bool:
        return self.tier == "full"

    @property
    def debug(self) -> bool:
        return self.tier == "debug"

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    @cached_property
    def lanes_per_block(self) -> int:
        if self.across:
            return self.block[0]
        if not self.rows:
            return self.lanes
        width, height, depth = self.block
        most = self.lanes // width
        dividing = max(rows for rows in range(1, most + 1) if height % rows == 0)
        return width * (dividing if depth > 1 or 2 * dividing > most else min(most, height))

    @property
    def blocks_per_gang(self) -> int:
        return self.lanes // self.lanes_per_block if self.across else 1

    @property
    def gangs(self) -> int:
        """How many a block has; 0 if the block shape is not known."""
        return -(-self.threads // self.lanes_per_block) if self.block else 0

    @property
    def used_lanes(self) -> int:
        """The lanes of a whole gang."""
        return self.threads if self.gangs == 1 and not self.across else self.blocks_per_gang * self.lanes_per_block

    @property
    def always_whole(self) -> bool:
        """Whether every gang starts with all its lanes."""
        return bool(self.block) and not self.across and self.threads % self.used_lanes == 0

    @cached_property
    def coordinates(self) -> dict[str, Coordinate]:
        """Those of `thread` and `tid.x`, `.y` and `.z` that follow one pattern in every gang."""
        span = self.lanes_per_block
        ranks = tuple(lane % span for lane in range(self.lanes))
        found = {"thread": Coordinate(1, 0, ranks, 0 if self.gangs == 1 else span)}
        divisor = 1
        for axis, size in zip("xyz", self.block, strict=False):
            period = divisor * size
            never_wraps = period == self.threads or period % span == 0
            if size == 1 or self.gangs == 1 or span % period == 0:
                found[f"tid.{axis}"] = Coordinate(1, 1, tuple(rank // divisor % size for rank in ranks), 0)
            elif divisor % span == 0:
                found[f"tid.{axis}"] = Coordinate(divisor, size, (0,) * self.lanes, 1)
            elif span % divisor == 0 and never_wraps:
                found[f"tid.{axis}"] = Coordinate(divisor, size, tuple(r // divisor for r in ranks), span // divisor)
            divisor = period
        return found
