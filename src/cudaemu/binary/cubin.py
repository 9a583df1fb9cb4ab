"""The PTX that a cubin carries as text when it is built with -lineinfo or -G."""

from __future__ import annotations

from cudaemu.binary import elf

_PTX_SECTION = ".nv_debug_ptx_txt"


def carried_ptx(cubin: memoryview) -> list[bytes]:
    """One text for each file that was linked into it."""
    sections = elf.sections(cubin)
    return [bytes(data).replace(b"\0", b"\n") for name, data in sections.items() if name.startswith(_PTX_SECTION)]
