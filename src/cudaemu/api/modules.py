"""Compiling and loading device code."""

from __future__ import annotations

import functools
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from cudaemu import _checks, _core, cache
from cudaemu.api import cxx_types, warm_up
from cudaemu.api.errors import CudaError, cudaError_t
from cudaemu.api.function_pointers import DeviceFunction
from cudaemu.api.kernels import Kernel
from cudaemu.api.names import NameIndex
from cudaemu.api.symbols import Symbol
from cudaemu.toolchain.device_code import TEXT_NAME, Compiler, DeviceCode
from cudaemu.toolchain.device_runtime_use import NOTICE
from cudaemu.toolchain.errors import CompileError
from cudaemu.toolchain.nvcc_flags import values
from cudaemu.toolchain.resources import with_options

Source = str | os.PathLike[str]


class Module:
    """Loaded device code, from `compile` or `load`. `module[name]` is a kernel, and iterating gives their names."""

    def __init__(self, image: bytes, code: DeviceCode | None = None) -> None:
        relocatable = code is not None and "true" in values(code.flags, "rdc")
        self._handle = _core.ModuleHandle([image], relocatable, checked=code is not None and not code.has_inline_ptx)
        self._image, self._code = image, code
        self._lowered = code.lowered_names if code else {}
        symbols = [symbol for symbol, _, is_kernel, _ in self._handle.functions() if is_kernel]
        self._kernel_names = NameIndex("kernel", symbols, self._lowered)
        self._kernels: dict[str, Kernel] = {}
        # Kernels keep this and not the module, so that no cycle delays unloading.
        self._type_of = functools.partial(_declared_type, code)

    @property
    def ptx(self) -> str:
        """The text that was loaded."""
        return self._image.decode(errors="replace")

    @property
    def warnings(self) -> str:
        """What the compiler said of a source that it accepted."""
        return self._code.warnings if self._code else ""

    def __getitem__(self, name: str) -> Kernel:
        """The kernel with a source, template or mangled name. A signature such as `scale(float*)` picks an overload."""
        symbol = self._kernel_names.find(name)
        if symbol not in self._kernels:
            self._kernels[symbol] = Kernel(self._handle, symbol, self._type_of)
        return self._kernels[symbol]

    def kernels(self, name: str | None = None) -> list[Kernel]:
        """Every kernel, or all the overloads and template instances of `name`."""
        index = self._kernel_names
        return [self[symbol] for symbol in (index.symbols if name is None else index.matches(name) or [name])]

    def __contains__(self, name: str) -> bool:
        return bool(self._kernel_names.matches(name))

    def __iter__(self) -> Iterator[str]:
        kernels = [self[symbol] for symbol in self._kernel_names.symbols]
        uses = Counter(kernel.name for kernel in kernels)
        return iter([kernel.name if uses[kernel.name] == 1 else kernel.signature for kernel in kernels])

    def __repr__(self) -> str:
        return f"<Module with kernels {list(self)}>"

    def symbol(self, name: str) -> Symbol:
        """The `__device__`, `__constant__` or `__managed__` variable `name`."""
        return self._symbols[self._symbol_names.find(name)]

    @functools.cached_property
    def function_table(self) -> dict[str, DeviceFunction]:
        """The device functions whose address the code takes, by name; overloads are under their signatures."""
        addresses = [address for _, address, is_kernel, taken in self._handle.functions() if taken and not is_kernel]
        functions = list(filter(None, map(DeviceFunction.at, addresses)))
        uses = Counter(function.name for function in functions)
        return {function.name if uses[function.name] == 1 else function.signature: function for function in functions}

    @functools.cached_property
    def _symbols(self) -> dict[str, Symbol]:
        variables = self._handle.variables()
        return {name: Symbol(self._handle, name, type_, size, self._type_of) for name, type_, size in variables}

    @functools.cached_property
    def _symbol_names(self) -> NameIndex:
        return NameIndex("variable", self._symbols, self._lowered)


def compile(
    source: Source, options: Sequence[str] = (), names: Sequence[str] = (), compiler: Compiler | None = None
) -> Module:
    """Compile CUDA C++, given as text or a Path, and load it. Raises CompileError.

    `options` are nvcc's. `names` are templates to instantiate, such as "fold<float>". NVRTC compiles what it can, and
    nvcc the rest, such as sources with host headers; `compiler` insists on one.
    """
    warm_up.start()
    code = DeviceCode(source, options, names, compiler)
    for notice in NOTICE.findall(code.warnings):
        warnings.warn(notice, stacklevel=2)
    try:
        return Module(with_options(_quotable(code.ptx, source), code.flags).encode(), code)
    except CudaError as error:
        if error.code == cudaError_t.cudaErrorInvalidPtx:  # With nvcc, ptxas would have stopped the build.
            raise CompileError(error.explanation) from None
        raise


def _quotable(ptx: str, source: Source) -> str:
    """Give a source that is text a name of its own, by which reports can quote its lines."""
    if not isinstance(source, str):
        return ptx
    text = source.encode(errors="surrogateescape")
    name = f"{TEXT_NAME}#{cache.key(text)}"
    _checks.remember_source(name, text)
    return re.sub(rf'(\.file\s+\d+\s+")(?:[^"\n]*/)?{re.escape(TEXT_NAME)}"', rf'\g<1>{name}"', ptx)


def load(ptx: Source | bytes) -> Module:
    """Load PTX, given as text or a Path, or a fatbin or cubin that carries PTX."""
    if isinstance(ptx, str) and re.fullmatch(r"[^\n;{}]+\.(?:ptx|fatbin|cubin)", ptx):
        raise TypeError(f"{ptx!r} looks like a file's name: pass Path({ptx!r}), since a string is PTX text")
    if isinstance(ptx, str):
        return Module(ptx.encode(errors="surrogateescape"))
    return Module(ptx if isinstance(ptx, bytes) else Path(ptx).read_bytes())


def _declared_type(code: DeviceCode | None, name: str) -> str | None:
    probe = code and code.type_probe(name)
    return cxx_types.template_argument(_core.demangle(probe)) if probe else None
