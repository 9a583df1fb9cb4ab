"""Compiles CUDA C++ to PTX, and asks the compiler for what PTX leaves out: the C++ names and types of things.

The questions are probes: variables added after the source, whose mangled names or initialisers hold the answers.
"""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from cudaemu import cache
from cudaemu.devices import device_profile
from cudaemu.progress import progress
from cudaemu.toolchain import device_runtime_use, nvcc_flags, nvrtc
from cudaemu.toolchain.advice import advise
from cudaemu.toolchain.errors import CompileError

Compiler = Literal["nvrtc", "nvcc"]

TEXT_NAME = "source.cu"
"""What messages call a source that is not a file."""
_PROBES_NAME = "<names>"
_PROBE = re.compile(r"^\.(?:visible |weak )?\.?global [^\n]*? (\w*cudaemu_probe_(\d+)_\w*)(?: = ([^;\n]*))?;\n", re.M)
# A guess at the kernels, which saves compiling a second time to learn their parameters.
_KERNEL = re.compile(rb"(?<![>\s])\s*__global__\s+void\s+(?:__\w+\s*\([^()]*\)\s*)*(\w+)\s*\(")


class DeviceCode:
    """The PTX of one source. Without a `compiler`, NVRTC is tried, and then nvcc. Raises CompileError."""

    ptx: str
    warnings: str
    compiler: Compiler
    lowered_names: dict[str, str]
    """The name in the PTX of each expression in `names`."""

    def __init__(
        self,
        source: str | os.PathLike[str],
        options: Sequence[str] = (),
        names: Sequence[str] = (),
        compiler: Compiler | None = None,
    ) -> None:
        if compiler not in (None, "nvrtc", "nvcc"):
            raise ValueError(f"compiler must be 'nvrtc' or 'nvcc', not {compiler!r}")
        if isinstance(options, str) or isinstance(names, str):
            raise TypeError("options and names are lists of strings, such as ['-DN=4']")
        self.name = TEXT_NAME if isinstance(source, str) else os.path.abspath(source)
        self.flags = list(nvcc_flags.parse(options))
        self._is_file = not isinstance(source, str)
        self._text = _read(source)
        self._capability = device_profile().capability
        self._names = list(names)
        self._types: dict[str, str | None] = {}
        try:
            self._compile(compiler or "nvrtc")
        except CompileError as nvrtc_error:
            if compiler:
                raise
            try:
                self._compile("nvcc")
            except CompileError as nvcc_error:
                only_nvrtc_knows_option = "Unknown option" in str(nvcc_error)
                raise (nvrtc_error if only_nvrtc_knows_option else nvcc_error) from None

    @property
    def has_inline_ptx(self) -> bool:
        """Whether the source wrote PTX of its own, which the compiler passes on unchecked."""
        return b"asm" in self._text

    def type_probe(self, name: str) -> str | None:
        """The mangled name of a template whose one argument is the type of `name`; None if there is no such name."""
        if name not in self._types:
            try:
                self._run(self.compiler, [name])
            except CompileError:
                self._types[name] = None
        return self._types.get(name)

    def _compile(self, compiler: Compiler) -> None:
        kernels = {name.decode() for name in _KERNEL.findall(self._text)} if b'extern "C"' in self._text else set()
        try:
            self.ptx, self.warnings = self._run(compiler, sorted(kernels))
        except CompileError as error:
            if not kernels or _PROBES_NAME not in str(error):
                raise
            self.ptx, self.warnings = self._run(compiler, [])
        self.compiler = compiler
        nvcc_saw_the_text = compiler == "nvcc" and not self._is_file
        if not nvcc_saw_the_text and not device_runtime_use.is_relocatable(self.flags):
            self.warnings += device_runtime_use.notices(self.name, self._text.decode(errors="replace"))

    def _run(self, compiler: Compiler, typed: Sequence[str]) -> tuple[str, str]:
        probes = [f"__device__ auto cudaemu_probe_{i}_ = {name};" for i, name in enumerate(self._names)]
        for index, name in enumerate(typed, len(probes)):
            variable = f"__device__ char cudaemu_probe_{index}_"
            probes.append(f"template <class> {variable}; template {variable}<decltype({name})>;")
        ending = b"\n\n" + line_directive(_PROBES_NAME) + "\n".join(probes).encode()
        ptx, warnings = self._run_nvrtc(ending) if compiler == "nvrtc" else self._run_nvcc(ending)

        self.lowered_names = {}
        for probe in list(_PROBE.finditer(ptx)):
            symbol, index = probe[1], int(probe[2])
            if index < len(self._names):
                self.lowered_names[self._names[index]] = (probe[3] or "").removeprefix("generic(").removesuffix(")")
            else:
                self._types[typed[index - len(self._names)]] = symbol
        # Debug information refers to the probes, so a debug build keeps them.
        return ptx if ".debug_info" in ptx else _PROBE.sub("", ptx), warnings

    def _run_nvrtc(self, ending: bytes) -> tuple[str, str]:
        try:
            with progress(f"compiling {os.path.basename(self.name)}"):
                return nvrtc.compile_ptx(self._text + ending, self.name, self.flags, self._capability)
        except CompileError as error:
            raise CompileError(f"{error}\n{advise(str(error))}".rstrip()) from None

    def _run_nvcc(self, ending: bytes) -> tuple[str, str]:
        from cudaemu.toolchain import build_cache

        # A file is included, so that its own headers are found, and so that no shell sees its path.
        start = b'#include "%s"' % os.fsencode(self.name) if self._is_file else line_directive(self.name) + self._text
        copy = cache.store("sources", f"{cache.key(start, ending)}.cu", start + ending)
        try:
            output, warnings = build_cache.build([*self.flags, *nvcc_flags.parse(["-ptx", str(copy)])])
        except CompileError as error:
            raise CompileError(str(error).replace(str(copy), self.name)) from None
        return output.read_text(errors="replace"), warnings


def _read(source: str | os.PathLike[str]) -> bytes:
    if isinstance(source, str) and re.fullmatch(r"[^\n;{}#]+\.cuh?", source):
        raise TypeError(f"{source!r} looks like a file's name: pass Path({source!r}), since a string is source text")
    text = source.encode(errors="surrogateescape") if isinstance(source, str) else Path(source).read_bytes()
    if b"\0" in text:
        name = TEXT_NAME if isinstance(source, str) else source
        raise CompileError(f"{name} has NUL bytes, so it is binary or UTF-16: save it as UTF-8")
    return b"\n".join(text.removeprefix(codecs.BOM_UTF8).splitlines())


def line_directive(name: str) -> bytes:
    """A directive that makes the next line the first of the file `name`."""
    escaped = re.sub(rb'["\\\x00-\x1f]', lambda match: b"\\%03o" % match[0][0], os.fsencode(name))
    return b'#line 1 "' + escaped + b'"\n'
