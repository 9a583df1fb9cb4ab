"""Asks ptxas whether PTX is valid."""

from __future__ import annotations

import re
import subprocess

from cudaemu.ptx.errors import InvalidPtx
from cudaemu.ptx.scanner import quote, strip_comments
from cudaemu.toolchain.toolkit import tool

_COMPLAINT = re.compile(r"(?:line (\d+); )?(?:error|fatal) +: (.*)")


def check_syntax(text: str, target: str, capability: int) -> None:
    """Raises InvalidPtx with ptxas's first complaint. For a virtual architecture it checks types, and makes no code."""
    # ptxas refuses a byte order mark, and anything but ASCII even in comments and file names.
    source = strip_comments(text.removeprefix("\ufeff")).encode("ascii", "replace")
    architecture = f"compute_{capability}{target[-1] if target[-1] in 'af' else ''}"
    command = [str(tool("ptxas")), f"-arch={architecture}", *(["-c"] if b".extern" in source else []), "-"]
    result = subprocess.run(command, input=source, capture_output=True, check=False)
    complaint = _COMPLAINT.search(result.stderr.decode(errors="replace"))
    if result.returncode and complaint:
        line = int(complaint[1] or 0)
        statement = b"".join(source.split(b"\n", line)[line - 1 : line]).decode()
        raise InvalidPtx(f"{complaint[2]} in {quote(statement)}" if statement.strip() else complaint[2], line)
