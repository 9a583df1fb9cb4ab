"""Any form of device code to PTX text."""

from __future__ import annotations

from typing import NamedTuple

from cudaemu.binary import elf, fatbin
from cudaemu.binary.errors import InvalidImage, NoPtx
from cudaemu.ptx.targets import rank, runs_on

_HOST_SECTIONS = ("__nv_relfatbin", ".nv_fatbin")
_HOW_TO_GET_PTX = (
    "cudaemu runs PTX, not machine code. Build with `cudaemu nvcc`, or give nvcc or NVRTC -arch=compute_{0}; "
    "a cubin built with -lineinfo or -G carries its PTX too"
)
# NVIDIA's libcudadevrt works through its driver's private interface. The runtime supplies those functions itself.
_DEVICE_RUNTIME = b"cuda_device_runtime_cu_"


class Unit(NamedTuple):
    text: str
    assembled: bool  # Whether it came out of a binary, and so has been through NVIDIA's tools.
    options: str = ""  # What ptxas would be given, such as -maxrregcount.


def extract(image: bytes, capability: int) -> list[Unit]:
    """The PTX files in a piece of device code, chosen for a GPU as its driver would."""
    data = memoryview(image)
    if image.startswith(elf.ARCHIVE_MAGIC):
        objects = (member for member in elf.members(data) if member[:4] == elf.MAGIC)
        return [unit for o in objects if _DEVICE_RUNTIME not in bytes(o) for unit in _from_elf(o, capability)]
    if image.startswith(elf.MAGIC):
        return _from_elf(data, capability)
    if image.startswith(fatbin.MAGIC):
        return _from_fatbins(data, capability)
    if b".version" in image:
        return [Unit(_decode(image), assembled=False)]
    raise InvalidImage("this is neither PTX, which starts with `.version`, nor a fatbin or cubin")


def _decode(text: bytes) -> str:
    return text.partition(b"\0")[0].decode(errors="surrogateescape")


def _from_cubin(data: memoryview) -> list[Unit]:
    from cudaemu.binary import cubin

    return [Unit(_decode(text), assembled=True) for text in cubin.carried_ptx(data)]


def _from_elf(data: memoryview, capability: int) -> list[Unit]:
    if elf.is_cubin(data):
        if units := _from_cubin(data):
            return units
        raise NoPtx(f"the cubin has no PTX: {_HOW_TO_GET_PTX.format(capability)}")
    sections = elf.sections(data)
    return next((_from_fatbins(sections[name], capability) for name in _HOST_SECTIONS if name in sections), [])


def _from_fatbins(data: memoryview, capability: int) -> list[Unit]:
    return [unit for entries in fatbin.split(data) if entries for unit in _choose(entries, capability)]


def _choose(entries: list[fatbin.Entry], capability: int) -> list[Unit]:
    usable = sorted((e for e in entries if runs_on(e.target, capability)), key=lambda e: rank(e.target), reverse=True)
    if best := next((entry for entry in usable if entry.kind == fatbin.PTX), None):
        return [Unit(_decode(bytes(best.contents())), True, best.options.strip("\0 "))]
    best = next((entry for entry in usable if entry.kind == fatbin.CUBIN), None)
    if best and (units := _from_cubin(best.contents())):
        return units
    kinds = {fatbin.PTX: "PTX", fatbin.CUBIN: "machine code"}
    held = ", ".join(sorted({f"{kinds.get(entry.kind, 'LTO code')} for {entry.target}" for entry in entries}))
    raise NoPtx(f"the program has no PTX for sm_{capability}, only {held}: {_HOW_TO_GET_PTX.format(capability)}")
