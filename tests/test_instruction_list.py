"""The manual's instruction list is generated from the tables. Run this file to write it again."""

from itertools import groupby
from pathlib import Path

from cudaemu.compiler.instructions.table import FAMILIES, all_rows

PAGE = Path(__file__).parent.parent / "docs" / "instructions.md"
INTRODUCTION = """# Instructions

These are the PTX instructions that cudaemu runs. Any other form fails by name when the kernel that holds it is
launched, and the module's other kernels still work. [Arithmetic](arithmetic.md) says how results compare with a GPU's.

A line gives opcodes, then their modifiers and types. `a|b` is a choice, and `[a]` may be left out. So
`add|sub [ftz] f32` stands for `add.f32`, `add.ftz.f32`, `sub.f32` and `sub.ftz.f32`.

`python tests/test_instruction_list.py` writes this page from the compiler's tables.
"""


def family_lines(rows):
    """Opcodes that take the same modifiers share a line."""
    opcodes = {}
    for row in sorted(rows, key=lambda row: row.opcode):
        words = [f"[{'|'.join(slot.choices)}]" if slot.optional else "|".join(slot.choices) for slot in row.slots]
        opcodes.setdefault((row.emit, " ".join(words)), {})[row.opcode] = None
    return sorted({f"{'|'.join(names)} {modifiers}".strip() for (_, modifiers), names in opcodes.items()})


def page():
    sections = [INTRODUCTION]
    for family, rows in groupby(sorted(all_rows(), key=lambda row: row.family), lambda row: row.family):
        lines = "\n".join(family_lines(rows))
        sections.append(f"## {family.replace('_', ' ').capitalize()}\n\n```text\n{lines}\n```\n")
    return "\n".join(sections)


def test_every_family_has_rows():
    assert {row.family for row in all_rows()} == set(FAMILIES)


def test_the_instruction_list_is_current():
    assert PAGE.read_text() == page(), "run `python tests/test_instruction_list.py`"


if __name__ == "__main__":
    PAGE.write_text(page())
