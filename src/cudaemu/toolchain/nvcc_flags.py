"""nvcc's command line: reading it, and changing it to build for cudaemu."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from cudaemu.toolchain.errors import ToolchainError
from cudaemu.toolchain.vendor_libraries import VENDOR_LIBRARIES

OLDEST_TARGET = 75
MAX_OPTIONS_FILE_DEPTH = 16

# The options that take a value, which must not be mistaken for another option or an input: short name, long name.
_VALUED = dict(
    pair.split(":")
    for pair in """
    o:output-file include:pre-include l:library D:define-macro U:undefine-macro I:include-path isystem:system-include
    L:library-path odir:output-directory ccbin:compiler-bindir arbin:archiver-binary cudart:cudart cudadevrt:cudadevrt
    ldir:libdevice-directory target-dir:target-directory MF:dependency-output MT:dependency-target-name x:x std:std
    O:optimize Ofc:Ofast-compile dopt:dopt opt-info:optimization-info m:machine t:threads e:entries time:time
    ftemplate-depth:ftemplate-depth ftemplate-backtrace-limit:ftemplate-backtrace-limit Xcompiler:compiler-options
    Xlinker:linker-options Xarchive:archive-options Xptxas:ptxas-options Xnvlink:nvlink-options Xfatbin:fatbin-options
    Xcudafe:cudafe-options Xcicc:cicc-options static-global-template-stub:static-global-template-stub
    device-entity-has-hidden-visibility:device-entity-has-hidden-visibility split-compile:split-compile
    split-compile-extended:split-compile-extended fdevice-time-trace:fdevice-time-trace keep-dir:keep-dir
    run-args:run-args arch:gpu-architecture code:gpu-code gencode:generate-code rdc:relocatable-device-code
    maxrregcount:maxrregcount ftz:ftz prec-div:prec-div prec-sqrt:prec-sqrt fmad:fmad default-stream:default-stream
    Werror:Werror diag-error:diag-error diag-suppress:diag-suppress diag-warn:diag-warn hls:host-linker-script
    brief-diag:brief-diagnostics jtd:jump-table-density device-stack-protector:device-stack-protector
    compress-mode:compress-mode frandom-seed:frandom-seed sanitize:sanitize optf:options-file
    """.split()  # noqa: SIM905
)
# The switches that matter here, and those that would otherwise read as -l with a name attached.
_SWITCHES = {
    "G": "device-debug",
    "lineinfo": "generate-line-info",
    "c": "compile",
    "dc": "device-c",
    "cubin": "cubin",
    "res-usage": "resource-usage",
    "no-compress": "no-compress",
    "dlto": "dlink-time-opt",
    "gen-opt-lto": "gen-opt-lto",
    "lto": "lto",
    "ltoir": "ltoir",
    "lib": "lib",
    "link": "link",
}
_SHORT_NAMES = {f"-{short}": short for short in _VALUED | _SWITCHES}
_NAMES = _SHORT_NAMES | {f"--{long}": short for short, long in (_VALUED | _SWITCHES).items()}
_TARGET_OPTIONS = {"arch", "code", "gencode"}
# These choose machine code, its packing or NVIDIA's runtime. cudaemu wants plain PTX and its own runtime.
REPLACED = _TARGET_OPTIONS | {"cudart", "cudadevrt", "dlto", "lto", "gen-opt-lto", "compress-mode", "Xfatbin"}
REPLACED |= {"no-compress", "lineinfo"}
INPUT = ""


class Flag(NamedTuple):
    """An option with its value, or an input file."""

    name: str
    """nvcc's short name without the dash, INPUT for a file, or the whole word for an option unknown here."""
    value: str
    words: tuple[str, ...]


def parse(arguments: Iterable[str], depth: int = 0) -> Iterator[Flag]:
    """Split nvcc's arguments into flags, with options files replaced by what they hold."""
    words = iter(arguments)
    for word in words:
        flag = _read_flag(word, words)
        if flag.name != "optf":
            yield flag
        elif depth == MAX_OPTIONS_FILE_DEPTH:
            raise ToolchainError(f"options files are nested more than {depth} deep at {flag.value}")
        else:
            for path in flag.value.split(","):
                yield from parse(_read_options_file(Path(path)), depth + 1)


def _read_flag(word: str, rest: Iterator[str]) -> Flag:
    if not word.startswith("-"):
        return Flag(INPUT, word, (word,))
    spelling, equals, value = word.partition("=")
    name = _NAMES.get(spelling)
    if name is None:
        return Flag(word[1], word[2:], (word,)) if word[1:2] in ("l", "L", "I", "O") else Flag(word, "", (word,))
    if equals or name in _SWITCHES:
        return Flag(name, value, (word,))
    following = next(rest, None)
    if following is None:
        raise ToolchainError(f"nvcc's option {word} needs a value")
    return Flag(name, following, (word, following))


def _read_options_file(path: Path) -> list[str]:
    try:
        return shlex.split(path.read_text("utf-8-sig", "surrogateescape"))
    except ValueError as error:
        raise ToolchainError(f"cannot read the options file {path}: {error}") from None


def with_environment(arguments: Sequence[str]) -> list[Flag]:
    """Parse `arguments` between the flags that nvcc would take from its environment."""
    before, after = (shlex.split(os.environ.get(f"NVCC_{where}_FLAGS", "")) for where in ("PREPEND", "APPEND"))
    return list(parse([*before, *arguments, *after]))


def values(flags: Iterable[Flag], *names: str) -> list[str]:
    return [flag.value for flag in flags if flag.name in names]


def split_list(value: str) -> list[str]:
    """The items of an option that takes several, in which a backslash protects a comma."""
    return [item.replace("\\,", ",") for item in re.split(r"(?<!\\),", value)]


def requested_targets(flags: Iterable[Flag]) -> list[str]:
    """The architectures whose code the flags ask for, such as "80" and "90a"."""
    found = (
        re.match(r"(?:.*arch=)?[\"']?(?:sm|compute|lto)_(\d+[af]?)", text) for text in values(flags, "arch", "gencode")
    )
    return [match[1] for match in found if match]


def choose_target(flags: Iterable[Flag], capability: int) -> str:
    """Of the architectures asked for, the one whose code a device would pick; if there is none, the device's own."""

    def number(target: str) -> int:
        return int(target.rstrip("af"))

    def runs(target: str) -> bool:
        if target.endswith("a"):
            return number(target) == capability
        return number(target) <= capability and (target.isdigit() or number(target) // 10 == capability // 10)

    rank = {"a": 2, "f": 1}
    usable = filter(runs, requested_targets(flags))
    best = max(usable, key=lambda target: (number(target), rank.get(target[-1], 0)), default=str(capability))
    return best if number(best) >= OLDEST_TARGET else str(OLDEST_TARGET)


def rewrite(flags: Sequence[Flag], capability: int, emulated: Sequence[str], empty: Sequence[str]) -> list[str]:
    """Arguments for NVIDIA's nvcc that make PTX with line information, and link against the `emulated` libraries."""
    names = {flag.name for flag in flags}
    target = choose_target(flags, capability)
    arguments = [f"-arch=compute_{target}", f"-code={_code(flags, target)}", "--no-compress"]
    arguments += ["-cudart=shared", "-cudadevrt=none", "-Xcompiler=-g1"]  # The checker names host lines too.
    if "G" not in names:
        arguments.append("-lineinfo")
    for flag in flags:
        if flag.name == "l":
            arguments += _libraries(flag.value.split(","), emulated, empty)
        elif flag.name == INPUT and (name := _library_name(flag.value)) in (*emulated, *empty):
            arguments += _libraries([name], emulated, empty)
        elif flag.name not in REPLACED:
            arguments += flag.words
    return arguments


def _code(flags: Sequence[Flag], target: str) -> str:
    """ptxas is slow and its machine code is of no use, so it runs only for a build that wants its output."""
    names = {flag.name for flag in flags}
    if "cubin" in names:
        return f"sm_{target}"
    wants_report = "res-usage" in names or re.search(r"-v\b|-verbose|-warn", " ".join(values(flags, "Xptxas")))
    compiles = "cu" in values(flags, "x") or any(name.endswith(".cu") for name in values(flags, INPUT))
    # A link of machine code would look for NVIDIA's device runtime.
    links_device_code = "true" in values(flags, "rdc") and not names & {"c", "dc"}
    return (
        f"compute_{target},sm_{target}" if wants_report and compiles and not links_device_code else f"compute_{target}"
    )


def _library_name(path: str) -> str | None:
    match = re.fullmatch(r"lib(\w+?)(?:_static)?\.(?:a|so[.\d]*)", os.path.basename(path))
    return match[1] if match else None


def _libraries(names: Iterable[str], emulated: Sequence[str], empty: Sequence[str]) -> list[str]:
    """nvlink cannot read the linker scripts that stand for static libraries, so ask for the shared ones."""
    shared = {f"{name}_static": name for name in (*emulated, *VENDOR_LIBRARIES)}
    return [f"-l{shared.get(name, name)}" for name in names if name not in empty]
