"""Notices kernels that call the runtime API in a build without -rdc=true.

The toolkit's headers then turn these calls into `return cudaErrorUnknown`. That is folded away, so the PTX shows
nothing, and only the source can tell.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from cudaemu.toolchain.nvcc_flags import Flag

NOTICE = re.compile(r"cudaemu: warning: (.*\n.*)")

_STUBS = (
    "cudaFuncGetAttributes|cudaOccupancyMaxActiveBlocksPerMultiprocessor(?:WithFlags)?"
    "|cudaDeviceGetAttribute|cudaGetDevice|cudaMalloc"
)
# Comments, literals and directives come first, so that what they hold is passed over.
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|^[ \t]*\#(?:\\\r?\n|[^\n])*"""
    rf"|\b(?P<space>__global__|__device__|__host__)\b|\b(?P<call>{_STUBS})\s*\(|(?P<mark>[{{}};])",
    re.DOTALL | re.MULTILINE,
)


def is_relocatable(flags: Sequence[Flag]) -> bool:
    return any(flag.name in ("dc", "-ewp") or flag[:2] == ("rdc", "true") for flag in flags)


def notices(file: str, source: str) -> str:
    """A warning for each such call in a function that runs only on the device; empty if there is none."""
    if not re.search(_STUBS, source):
        return ""
    if renamed := re.match(r'#line 1 "(.*)"\n', source):
        file, source = renamed[1], source[renamed.end() :]
    found = []
    spaces: set[str] = set()  # Those of the declaration that is being read.
    on_device = [False]  # For each open brace.
    for token in _TOKEN.finditer(source):
        if token["space"]:
            spaces.add(token["space"])
        elif token["call"] and on_device[-1]:
            line = source.count("\n", 0, token.start()) + 1
            found.append(
                f"cudaemu: warning: {file}:{line}: in device code, {token['call']} always fails with cudaErrorUnknown, "
                "on a GPU too\n  build with -rdc=true, or call it on the host\n"
            )
        elif token["mark"]:
            if token["mark"] == "{":
                on_device.append(on_device[-1] or (bool(spaces) and "__host__" not in spaces))
            elif token["mark"] == "}" and len(on_device) > 1:
                on_device.pop()
            spaces.clear()
    return "".join(found)
