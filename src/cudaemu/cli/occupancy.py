"""Show what each kernel of a CUDA or PTX file needs, how much of a GPU it can fill, and what holds it back."""

from __future__ import annotations

import argparse
import dataclasses
import importlib.util
import json
from collections.abc import Callable, Sequence
from pathlib import Path

import cudaemu
from cudaemu.api import CudaError, Kernel, Limiter, Module, OccupancyReport
from cudaemu.cli.table import format_table
from cudaemu.toolchain import nvcc_flags

_LIMITERS = {
    Limiter.warps: "warp slots",
    Limiter.blocks: "block slots",
    Limiter.registers: "registers",
    Limiter.shared: "shared memory",
    Limiter.barriers: "barriers",
}
_UNITS = {Limiter.registers: "register", Limiter.shared: "shared byte", Limiter.barriers: "barrier"}


def main(arguments: list[str]) -> int:
    parser = _parser()
    options, rest = parser.parse_known_args(["--help" if word == "-h" else word for word in arguments])
    files = [flag.value for flag in nvcc_flags.parse(rest) if flag.name == nvcc_flags.INPUT]
    if len(files) != 1:
        parser.error("name one CUDA or PTX file")
    if options.plot and not importlib.util.find_spec("matplotlib"):
        raise ValueError("--plot needs matplotlib: pip install 'cudaemu[plot]'")
    rest.remove(files[0])
    try:
        by_kernel = _survey(Path(files[0]), rest, options)
    except (CudaError, KeyError) as error:
        raise ValueError(getattr(error, "explanation", "") or str(error)) from None

    if options.json:
        print(json.dumps([dataclasses.asdict(report) for reports in by_kernel for report in reports], indent=2))
    else:
        print("\n\n".join(map(_describe, by_kernel)))
    if options.plot:
        from cudaemu.cli.occupancy_plot import plot

        plot(by_kernel, options.plot)
    return 0


def _parser() -> argparse.ArgumentParser:
    usage = "%(prog)s FILE [options] [nvcc flags]"
    parser = argparse.ArgumentParser("cudaemu occupancy", usage, __doc__, allow_abbrev=False, add_help=False)
    add = parser.add_argument
    add("--help", action="help", help="show this help")
    add("--kernel", metavar="NAME", action="append", help="only this kernel, with its overloads; may be repeated")
    add("--device", metavar="NAME", action="append", help="a GPU, several with commas, or all; may be repeated")
    add("--block-size", metavar="THREADS", type=_between(1, 1024), help="instead of each kernel's best size")
    add("--dynamic-shared", metavar="BYTES", type=_between(0, 1 << 30), default=0, help="for each block")
    add("--plot", metavar="FILE", type=Path, help="draw occupancy against block size, registers and shared memory")
    add("--json", action="store_true", help="print a record for each kernel and GPU")
    return parser


def _between(low: int, high: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low} and {high}")
        return int(text)

    return number


def _survey(file: Path, flags: Sequence[str], options: argparse.Namespace) -> list[list[OccupancyReport]]:
    """The reports of each kernel, one for each device."""
    if not file.is_file():
        raise ValueError(f"there is no file {file}")
    modules: dict[int, Module] = {}
    by_kernel: dict[str, list[OccupancyReport]] = {}
    for device in _devices(options.device):
        cudaemu.use_device(device.name)
        if device.capability not in modules:
            modules[device.capability] = _build(file, flags)
        for kernel in _kernels(modules[device.capability], options.kernel):
            _opt_in(kernel, options.dynamic_shared)
            report = cudaemu.occupancy_report(kernel, options.block_size, options.dynamic_shared)
            by_kernel.setdefault(kernel.mangled_name, []).append(report)
    if not by_kernel:
        raise ValueError(f"{file} has no kernels; a template is compiled only where the file uses or instantiates it")
    return list(by_kernel.values())


def _devices(given: Sequence[str] | None) -> list[cudaemu.DeviceProfile]:
    names = ",".join(given or [""]).split(",")
    if "all" in names:
        return list(cudaemu.device_profiles().values())
    return list(dict.fromkeys(map(cudaemu.device_profile, names)))


def _build(file: Path, flags: Sequence[str]) -> Module:
    if file.suffix in (".ptx", ".fatbin", ".cubin"):
        if flags:
            raise ValueError(f"{file} is compiled already, so {flags[0]} cannot apply")
        return cudaemu.load(file)
    return cudaemu.compile(file, flags, compiler="nvcc")


def _kernels(module: Module, names: Sequence[str] | None) -> list[Kernel]:
    return [kernel for name in names for kernel in module.kernels(name)] if names else module.kernels()


def _opt_in(kernel: Kernel, dynamic_shared: int) -> None:
    """Allow the kernel all that the device has, if it needs more than the default."""
    static = cudaemu.cudaFuncGetAttributes(kernel).sharedSizeBytes
    device = cudaemu.cudaGetDeviceProperties()
    if static + dynamic_shared > device.sharedMemPerBlock:
        attribute = cudaemu.cudaFuncAttribute.cudaFuncAttributeMaxDynamicSharedMemorySize
        cudaemu.cudaFuncSetAttribute(kernel, attribute, device.sharedMemPerBlockOptin - static)


def _describe(reports: Sequence[OccupancyReport]) -> str:
    columns = [_column(report) for report in reports]
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    notes = dict.fromkeys(note for report in reports for note in _notes(report))
    return "\n".join([reports[0].kernel, format_table(rows, "  "), *(f"  note: {note}" for note in notes)])


def _column(report: OccupancyReport) -> dict[str, object]:
    spills = f"{report.spill_stores} B stored, {report.spill_loads} loaded"
    savings = " and ".join(f"{cut} {_UNITS[limiter]}{'s' * (cut > 1)}" for limiter, cut in report.savings.items())
    best = {0: "none fits", report.block_size: "best"}.get(report.best_block_size, f"best: {report.best_block_size}")
    return {
        "": report.device,
        "registers": f"{report.registers} ({report.allocated_registers} allocated)",
        "shared memory": f"{report.static_shared + report.dynamic_shared} B ({report.allocated_shared} allocated)",
        "local memory": f"{report.local} B",
        "spills": spills if report.spill_stores or report.spill_loads else "none",
        "block size": f"{report.block_size} ({best})",
        "blocks per SM": report.blocks,
        "grid to fill it": report.grid_size,
        "occupancy": f"{report.fraction:.0%} ({report.warps} warps)",
        "limited by": "nothing" if report.fraction == 1 else ", ".join(_LIMITERS[name] for name in report.limiters),
        "for one more block": f"save {savings}" if savings else "-",
    }


def _notes(report: OccupancyReport) -> list[str]:
    notes = []
    if report.block_size > report.max_block_size:
        notes.append(f"on the {report.device}, a launch fails with more than {report.max_block_size} threads")
    if report.static_shared + report.dynamic_shared > cudaemu.cudaGetDeviceProperties().sharedMemPerBlock:
        notes.append("over 48 KiB of shared memory needs cudaFuncAttributeMaxDynamicSharedMemorySize, assumed here")
    return notes
