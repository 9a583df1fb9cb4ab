"""The compiler, stage by stage."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from cudaemu.compiler import backend
from cudaemu.compiler.checking.variables import trace_variables
from cudaemu.compiler.choices import first_choice, other_choices
from cudaemu.compiler.debugging.emit import DebugBuilder
from cudaemu.compiler.debugging.lowering import lower_for_debugger
from cudaemu.compiler.dump import Dump, graph_text
from cudaemu.compiler.emit.kernel import emit_kernel
from cudaemu.compiler.layout import call_graph, instructions
from cudaemu.compiler.llvm import Builder
from cudaemu.compiler.lowering import lower
from cudaemu.compiler.passes.addresses import extract_offsets, split_addresses
from cudaemu.compiler.passes.alignment import prove_alignment
from cudaemu.compiler.passes.construct import construct_ssa
from cudaemu.compiler.passes.expand import expand_deferred
from cudaemu.compiler.passes.flatten import flatten_branches
from cudaemu.compiler.passes.fuse import fuse_multiply_adds
from cudaemu.compiler.passes.loops import close_loops, gather_warps, mark_polling
from cudaemu.compiler.passes.nans import canonicalize_nans
from cudaemu.compiler.passes.origins import trace_origins
from cudaemu.compiler.passes.simplify import remove_dead_values, retype_phis, simplify
from cudaemu.compiler.passes.structure import order_blocks
from cudaemu.compiler.passes.subnormals import flush_in_processor
from cudaemu.compiler.passes.two_way_loads import split_two_way_loads
from cudaemu.compiler.plan import Plan
from cudaemu.compiler.ssa import Graph
from cudaemu.compiler.traits import Traits
from cudaemu.compiler.variant import Variant
from cudaemu.ptx import syntax


def passes(module: syntax.Module, variant: Variant) -> list[Callable[[Graph], None]]:
    """Each rewrites the graph in place. Every tier runs them all, so that all give the same bits."""

    def expand(graph: Graph) -> None:
        target = backend.find_target(variant.target)
        flush_in_processor(graph, target)
        expand_deferred(graph, target)

    def two_way_loads(graph: Graph) -> None:
        if variant.optimised:  # A checker must not see the extra loads.
            split_two_way_loads(graph, module)

    return [
        order_blocks,
        construct_ssa,
        *[trace_variables] * variant.checked,
        retype_phis,
        fuse_multiply_adds,
        simplify,
        canonicalize_nans,
        expand,
        flatten_branches,
        two_way_loads,
        trace_origins,
        *[prove_alignment] * variant.optimised,
        split_addresses,
        simplify,
        extract_offsets,
        remove_dead_values,
        mark_polling,
        gather_warps,
        close_loops,
    ]


def build_graph(module: syntax.Module, kernel: str, variant: Variant, after: Callable[[str, Graph], None]) -> Graph:
    graph = (
        lower_for_debugger(module, kernel) if variant.debug else lower(module, kernel, variant.block, variant.checked)
    )
    after("lower", graph)
    for run in passes(module, variant):
        run(graph)
        after(run.__name__, graph)
    return graph


def _chosen_cpu() -> str:
    name = os.environ.get("CUDAEMU_CPU", "")
    if name not in ("", "avx2"):
        raise ValueError(f"CUDAEMU_CPU is {name!r}; it may be avx2, or empty for this machine's own instructions")
    return name


def compile_object(module: syntax.Module, kernel: str, variant_text: str) -> bytes:
    dump, variant = Dump(kernel, variant_text), Variant.parse(variant_text)
    variant = replace(variant, target=variant.target or _chosen_cpu())
    functions = (module.functions[name] for name in call_graph(module, kernel))
    dump("ptx.txt", lambda: "".join(f"{line}\n" for function in functions for line in instructions(function)))
    graph = build_graph(module, kernel, variant, lambda name, graph: dump(f"{name}.txt", partial(graph_text, graph)))

    traits = Traits.of(graph)
    if variant.checked:  # The checker follows one block at a time.
        traits = traits._replace(independent=False)
    target = backend.find_target(variant.target)
    plan = Plan(graph, traits, traits.allow(variant) if variant.lanes else first_choice(traits, variant, target))
    dump("plan.txt", partial(graph_text, graph, plan))
    builder = partial(DebugBuilder, module=module, kernel=kernel) if variant.debug else Builder
    text = emit_kernel(plan, target, [] if variant.lanes else other_choices(plan), builder)
    dump("emitted.ll", lambda: text)
    llvm_module = (backend.parse if variant.debug else backend.optimise)(text, target, variant.optimised)
    dump("optimised.ll", lambda: str(llvm_module))
    dump("assembly.s", partial(backend.assembly, llvm_module, target, variant.optimised))
    return backend.machine_code(llvm_module, target, variant.optimised)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A graph is all cycles and all alive, so collecting while it grows only wastes time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def compile_kernel(module: syntax.Module, kernel: str, variant: str, output: Path) -> None:
    """Write the shared object for one variant of a kernel."""
    with _collector_paused():
        code = compile_object(module, kernel, variant)
    backend.link(code, output)
