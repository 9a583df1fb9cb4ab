"""The registers and memory that a kernel needs on a real GPU, as NVIDIA's assembler and linker report them."""

from __future__ import annotations

import functools
import re
import struct
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cudaemu.toolchain.errors import ToolchainError
from cudaemu.toolchain.nvcc_flags import Flag, values
from cudaemu.toolchain.toolkit import tool, toolkit_libraries

# For sm_90 alone, nvlink counts the shared memory that the system reserves.
_RESERVED_SHARED = 1024
_OPTIONS_COMMENT = "// ptxas options:"
# The options that change what a kernel is given. The rest could name files, and come from a binary of anyone's making.
_RESOURCE_OPTIONS = re.compile(
    r"(?<!\S)--?(maxrregcount|dlcm|def-load-cache|O|opt-level|maxntid|minnctapersm|regUsageLevel|register-usage-level"
    r"|fmad|allow-expensive-optimizations)[= ]*(\w+)"
)


class AssemblerError(ToolchainError):
    """ptxas or nvlink refuses the code, as a GPU's driver would."""


class NewerPtx(AssemblerError):
    """The PTX uses something that is newer than the toolkit."""


class Resources(NamedTuple):
    """What one kernel needs. Sizes are in bytes. csrc/runtime/function_attributes.cpp reads the fields in order."""

    registers: int
    barriers: int
    shared: int
    constant: int
    local: int
    spill_stores: int
    spill_loads: int


def reply(texts: Sequence[str], options: Sequence[str], relocatable: bool, kernel: str, capability: int) -> bytes:
    """The compile service's answer about one kernel."""
    kernel = kernel.partition("$unit")[0]  # Our linker's mark on a name that two files share.
    if relocatable:
        found = _linked_resources(tuple(texts), tuple(options), capability)
    else:
        found = whole_program_resources(texts[0], capability, options[0], kernel)
    return " ".join(str(int(value)) for value in found[kernel]).encode()


def with_options(ptx: str, flags: Sequence[Flag]) -> str:
    """`ptx`, with a comment that keeps those of its compiler's flags which are for the assembler."""
    given = [f"-maxrregcount={count}" for count in values(flags, "maxrregcount")] + values(flags, "Xptxas")
    kept = _resource_options(" ".join(given).replace(",", " "))
    return f"{ptx.rstrip()}\n{_OPTIONS_COMMENT} {' '.join(kept)}\n" if kept else ptx


def whole_program_resources(ptx: str, capability: int, options: str = "", kernel: str = "") -> dict[str, Resources]:
    """The resources of each kernel of code that needs no linking, or only of `kernel`, which is quicker."""
    flags = _flags(ptx, options)
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder, "module.cubin")
        report = assemble(ptx, capability, cubin, [*flags, f"--entry={kernel}"] if kernel else flags)
        constant = _section_size(cubin.read_bytes(), b".nv.constant3")
    # The functions that a kernel calls are listed after it.
    sections = re.findall(r"entry function '([^']+)' for(.*?)(?=Compiling entry|\Z)", report, re.DOTALL)
    return {
        name: Resources(
            registers=_total(r"Used (\d+) registers", text),
            barriers=_total(r"used (\d+) barriers", text),
            shared=_total(r"(\d+) bytes smem", text),
            constant=constant,
            local=_total(r"(\d+) bytes cumulative stack size", text),
            spill_stores=_total(r"(\d+) bytes spill stores", text),
            spill_loads=_total(r"(\d+) bytes spill loads", text),
        )
        for name, text in sections
    }


@functools.lru_cache(maxsize=8)
def _linked_resources(texts: tuple[str, ...], options: tuple[str, ...], capability: int) -> dict[str, Resources]:
    """With separate compilation, only the linker knows what a kernel's callees add."""
    flags = [_flags(text, unit_options) for text, unit_options in zip(texts, options, strict=True)]
    with tempfile.TemporaryDirectory() as folder:
        objects = [Path(folder, f"unit{index}.cubin") for index in range(len(texts))]
        compiled = [assemble(t, capability, o, [*f, "-c"]) for t, o, f in zip(texts, objects, flags, strict=True)]
        command = [f"-arch={max(_architecture(text, capability) for text in texts)}", "-v", *map(str, objects)]
        if any(re.search(r"\.extern \.func[^;]*\b(__)?cuda[A-Z]", text) for text in texts):
            command += [f"-L{toolkit_libraries()}", "-lcudadevrt"]
        if any(re.search(r"(?m)^\s*\.target\b.*\bdebug\b", text) for text in texts):
            command.append("-g")
        report = _run("nvlink", [*command, "-o", f"{folder}/linked.cubin"])

    found = {}
    for name, line in re.findall(r"Function properties for '([^']+)':.*\n(.*)", report):
        own = re.compile(rf"Function properties for {re.escape(name)}\n(.*)")
        frame = next((match[1] for text in compiled if (match := own.search(text))), "")
        shared = _total(r"(\d+) bytes smem", line)
        found[name] = Resources(
            registers=_total(r"used (\d+) registers", line),
            barriers=_total(r"used (\d+) barriers", line),
            shared=shared - _RESERVED_SHARED if shared and capability == 90 else shared,
            constant=_total(r"(\d+) bytes cmem\[3\]", report),
            local=_total(r"(\d+) stack", line),
            spill_stores=_total(r"(\d+) bytes spill stores", frame),
            spill_loads=_total(r"(\d+) bytes spill loads", frame),
        )
    return found


def assemble(ptx: str, capability: int, cubin: Path, flags: Sequence[str] = ()) -> str:
    """Run ptxas for a device of that compute capability, and return its report."""

    def attempt(text: str) -> str:
        source = cubin.with_suffix(".ptx")
        source.write_bytes(text.encode("ascii", "replace"))
        return _run("ptxas", [f"-arch={_architecture(ptx, capability)}", "-v", *flags, str(source), "-o", str(cubin)])

    try:
        return attempt(ptx)
    except AssemblerError as error:
        newest = re.search(r"Unsupported \.version .*current version is '([\d.]+)'", str(error))
        if not newest:
            raise
    # Most PTX of a newer version uses nothing new.
    try:
        return attempt(re.sub(r"(?m)^\s*\.version\s+[\d.]+", f".version {newest[1]}", ptx, count=1))
    except AssemblerError as error:
        raise NewerPtx(f"the toolkit's ptxas knows PTX up to {newest[1]}; set CUDAEMU_TOOLKIT\n{error}") from None


def _run(name: str, arguments: Sequence[str]) -> str:
    done = subprocess.run([tool(name), *arguments], capture_output=True, text=True, errors="replace")
    if done.returncode:
        complaints = [line for line in done.stderr.splitlines() if re.search(r"(error|fatal)\s*:", line)]
        raise AssemblerError(re.sub(r"/\S*/(module|unit\d+)\.ptx", r"\1.ptx", "\n".join(complaints) or done.stderr))
    return done.stderr + done.stdout


def _architecture(ptx: str, capability: int) -> str:
    """The device's, with the suffix of code that uses the features of one architecture or family."""
    target = re.search(r"(?m)^\s*\.target\s+(?:sm|compute)_\d+([af]?)", ptx)
    return f"sm_{capability}{target[1] if target else ''}"


def _flags(ptx: str, options: str) -> list[str]:
    _, commented, rest = ptx.rpartition(_OPTIONS_COMMENT)
    return _resource_options(f"{options} {rest.splitlines()[0] if commented and rest else ''}")


def _resource_options(text: str) -> list[str]:
    last = dict(_RESOURCE_OPTIONS.findall(text))
    return [f"{'--' if '-' in name else '-'}{name}={value}" for name, value in last.items()]


def _total(pattern: str, text: str) -> int:
    return sum(map(int, re.findall(pattern, text)))


def _section_size(elf: bytes, name: bytes) -> int:
    """The size of a section of a 64-bit ELF file, or 0. ptxas does not print that of the constant bank."""
    table, entry_size, count, names_index = struct.unpack_from("<Q10xHHH", elf, 0x28)
    sections = [struct.unpack_from("<I20xQQ", elf, table + index * entry_size) for index in range(count)]
    names = sections[names_index][1]
    return next((size for start, _, size in sections if elf.startswith(name + b"\0", names + start)), 0)
