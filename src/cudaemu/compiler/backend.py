"""From LLVM IR to a shared object."""

from __future__ import annotations

import subprocess
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm

from cudaemu.compiler.llvm import Target

_AVX2 = frozenset({"avx", "avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "popcnt", "cx16", "sse4.1", "sse4.2"})
_FOREIGN = {
    "avx2": Target("x86_64-unknown-linux-gnu", "x86-64-v3", _AVX2),
    "arm": Target("aarch64-unknown-linux-gnu", "generic", frozenset({"neon", "fp-armv8"})),
}

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
llvm.initialize_native_asmparser()


@cache
def find_target(name: str) -> Target:
    """One of variant.FOREIGN_TARGETS, or this machine."""
    if name:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        return _FOREIGN[name]
    features = llvm.get_host_cpu_features()
    present, missing = (frozenset(f for f, found in features.items() if found == wanted) for wanted in (True, False))
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), present, missing)


@cache
def _machine(target: Target, optimised: bool) -> llvm.TargetMachine:
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.feature_text, opt=2 if optimised else 0, reloc="pic", codemodel="small"
    )


def parse(text: str, target: Target, optimised: bool) -> llvm.ModuleRef:
    module = llvm.parse_assembly(text)
    module.data_layout = str(_machine(target, optimised).target_data)
    return module


def optimise(text: str, target: Target, optimised: bool) -> llvm.ModuleRef:
    """The emitter has done what LLVM's full pipeline would gain; these passes only tidy up after it."""
    machine, module = _machine(target, optimised), parse(text, target, optimised)
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    if optimised:
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=0)))
    return module


def assembly(module: llvm.ModuleRef, target: Target, optimised: bool) -> str:
    return str(_machine(target, optimised).emit_assembly(module.clone()))


def machine_code(module: llvm.ModuleRef, target: Target, optimised: bool) -> bytes:
    return bytes(_machine(target, optimised).emit_object(module))


def link(code: bytes, output: Path) -> None:
    output.with_suffix(".o").write_bytes(code)
    try:
        command = [
            "ld",
            "-shared",
            "--eh-frame-hdr",
            "-z",
            "noexecstack",
            "-o",
            str(output),
            str(output.with_suffix(".o")),
        ]
        subprocess.run(command, check=True)
    finally:
        output.with_suffix(".o").unlink()
