"""cudaemu declares the runtime API itself, so these hold it against the toolkit. Run this file to rewrite its page."""

import re
import subprocess
import textwrap
from pathlib import Path

from cudaemu.toolchain.toolkit import emulated_libraries, toolkit_libraries, toolkit_root

ROOT = Path(__file__).parents[2]
SOURCES = ROOT / "csrc" / "abi" / "cudart"
PAGE = ROOT / "docs" / "runtime-calls.md"
INTRODUCTION = """\
# Runtime API calls

`libcudart.so.13` exports every entry point of CUDA 13.0's, with the `_ptsz` and `_ptds` forms for per-thread default
streams. [The runtime](runtime.md) describes how they behave. `python tests/runtime/test_declarations.py` writes this
page from the library.
"""
MISSING = "Each returns `cudaErrorNotSupported`, says its name on stderr, and makes the exit status non-zero.\n\n"
# A call belongs to the first group that matches it.
GROUPS = {
    "Graphs and capture": "Graph|Capture|Capturing|UserObject",
    "Arrays, textures and surfaces": "Array|Texture|Surface|Channel",
    "Copies and memsets": "Memcpy|Memset",
    "Memory": "Malloc|Free|Mem(?!Config|PerBlock)|cudaHost|Pointer",
    "Kernels, symbols and libraries": "Launch|Func|Kernel|Occupancy|Symbol|Library",
    "Streams and events": "Stream|Event",
    "Devices and errors": "",
}


def exports(folder):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", folder / "libcudart.so.13"], text=True)
    return set(re.findall(r" (_*cuda\w+)@@libcudart.so.13$", listing, re.MULTILINE))


def page():
    def section(title, names, note=""):
        return f"\n## {title}\n\n{note}{textwrap.fill(', '.join(f'`{name}`' for name in sorted(names)), 120)}\n"

    public = {name for name in exports(emulated_libraries()) if not re.search("^__|_pt(sz|ds)$", name)}
    public.remove("cudaGetExportTable")  # It gives NVIDIA's private tables, and is always refused.
    missing = public & set(re.findall(r"\((\w+)\)", (SOURCES / "unimplemented.def").read_text()))
    remaining, sections = public - missing, []
    for title, pattern in GROUPS.items():
        names = {name for name in remaining if re.search(pattern, name)}
        sections.insert(0, section(title, names))
        remaining -= names
    return INTRODUCTION + "".join(sections) + section("Not implemented", missing, MISSING)


def test_types_and_constants_are_the_toolkits():
    includes = [f"-I{ROOT / 'csrc'}", f"-I{toolkit_root() / 'include'}"]
    command = ["g++", "-std=c++20", "-fsyntax-only", *includes, Path(__file__).with_name("declarations.cpp")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_every_error_of_the_toolkit_is_known():
    header = (toolkit_root() / "include" / "driver_types.h").read_text()
    table = (ROOT / "csrc" / "runtime" / "errors.def").read_text()
    theirs = set(re.findall(r"^\s*(cudaError\w+)\s*=", header, re.MULTILINE))
    assert "cudaErrorIllegalAddress" in theirs
    assert theirs <= set(re.findall(r"\w+", table))


def test_every_entry_point_of_the_toolkit_is_exported():
    theirs = exports(toolkit_libraries())
    assert "cudaMemcpy_ptds" in theirs
    assert exports(emulated_libraries()) == theirs


def test_the_manual_lists_the_calls():
    assert PAGE.read_text() == page()


if __name__ == "__main__":
    PAGE.write_text(page())
