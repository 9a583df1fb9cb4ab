"""Every stage as stable text. CUDAEMU_DUMP names a folder to write them to."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from cudaemu.compiler.plan import Plan
from cudaemu.compiler.shapes import Shape
from cudaemu.compiler.ssa import Graph, Value

MAX_NAME_LENGTH = 100


class Dump:
    """Writes FOLDER/KERNEL/VARIANT/NN-STAGE, if there is a folder."""

    def __init__(self, kernel: str, variant: str) -> None:
        root = os.environ.get("CUDAEMU_DUMP")
        self._folder = Path(root, kernel[:MAX_NAME_LENGTH], variant) if root else None
        self._stages = 0

    def __call__(self, stage: str, text: Callable[[], str]) -> None:
        if self._folder:
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / f"{self._stages:02}-{stage}").write_text(text())
            self._stages += 1


def _describe_shape(shape: Shape | None) -> str:
    if shape is None:
        return "varying"
    pattern = "uniform" if shape.is_uniform else f"{shape.offsets} {' '.join(map('* {}'.format, shape.strides))}"
    return f"{pattern.strip()}, {shape.residue} mod 2^{shape.known}" if shape.known else pattern.strip()


def _describe_detail(detail: object) -> str:
    if isinstance(detail, tuple):
        return f"({', '.join(map(_describe_detail, detail))})"
    return getattr(detail, "__name__", type(detail).__name__) if callable(detail) else str(detail)


def graph_text(graph: Graph, plan: Plan | None = None) -> str:
    numbers = {value: number for number, value in enumerate(graph.values())}
    labels = {block: f"b{number}" for number, block in enumerate(graph.blocks)}

    def name(value: Value) -> str:
        return f"{value.detail:#x}" if value.op == "const" else f"v{numbers[value]}"

    lines = []
    for block in graph.blocks:
        lines.append(f"{labels[block]}:  ; from {' '.join(labels[source] for source in block.predecessors)}")
        if plan:
            copies = ["whole"] * (block in plan.whole_blocks) + ["masked"] * (block in plan.masked_blocks)
            lines[-1] += f"; {' and '.join(copies)}"
        for value in (*block.phis, *block.body):
            detail = "" if value.detail is None else _describe_detail(value.detail)
            line = f"  {name(value)} = {value.op} {value.type} {', '.join(map(name, value.args))} {detail}".rstrip()
            shapes = dict.fromkeys(_describe_shape(copy[value]) for copy in (plan.whole, plan.masked)) if plan else ()
            lines.append(f"{line}  ; {'; masked: '.join(shapes)}" if shapes else line)
        lines += [f"  {variable} := {name(value)}" for variable, value in block.variables.items()]
        targets = " else ".join(labels[successor] for successor in block.successors) or "exit"
        lines.append(f"  if {name(block.condition)} {targets}" if block.condition else f"  {targets}")
    return "\n".join([*lines, ""])
