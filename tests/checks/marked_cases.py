"""Reads a source file in which each case starts with `// case: WORDS`, and `<-- here` marks the lines at fault."""

from pathlib import Path
from typing import NamedTuple


class Case(NamedTuple):
    words: list[str]
    marked: set[int]


def read_cases(path: Path) -> dict[str, Case]:
    cases = {}
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if line.startswith("// case:"):
            name, *words = line.split()[2:]
            cases[name] = Case(words, set())
        elif line.endswith("// <-- here"):
            cases[name].marked.add(number)
    return cases


def lines_named(parties: list[dict], path: Path) -> set[int]:
    return {frame["line"] for party in parties for frame in party["stack"] if Path(frame["file"]).name == path.name}
