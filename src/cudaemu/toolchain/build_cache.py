"""Remembers what nvcc built, for as long as every file that it read stays the same."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cudaemu import cache
from cudaemu.devices import device_profile
from cudaemu.toolchain import nvcc_flags, shadow
from cudaemu.toolchain.errors import CompileError
from cudaemu.toolchain.nvcc_flags import INPUT, Flag, values

SECTION = "builds"
_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "NVCC_CCBIN")


class Build(NamedTuple):
    output: Path
    warnings: str


class _File(NamedTuple):
    """A file as it was at build time. The stamp spares reading it again."""

    path: str
    stamp: list[int]
    digest: str

    def is_unchanged(self) -> bool:
        return _stamp(self.path) == self.stamp or _digest(self.path) == self.digest


def build(flags: Sequence[Flag]) -> Build:
    """The one file that nvcc makes from `flags`, which name no output. Raises CompileError."""
    variables = [os.environ.get(name) for name in _VARIABLES]
    # This package's own code decides what nvcc is told.
    programs = [shutil.which("g++"), shadow.shadow_root() / "libexec" / "nvcc", nvcc_flags.__file__]
    stamps = [_stamp(program) for program in programs if program]
    key = cache.key(flags, os.getcwd(), variables, programs, stamps, device_profile().capability)
    entry = cache.section(SECTION) / key
    return _recall(entry, flags) or _build(entry, flags)


def _recall(entry: Path, flags: Sequence[Flag]) -> Build | None:
    try:
        record = json.loads((entry / "record.json").read_bytes())
        files = [_File(*fields) for fields in record["files"]]
        if not all(file.is_unchanged() for file in files) or record["nearby"] != _nearby(flags, files):
            return None
        os.utime(entry)
        return Build(Path(files[0].path), record["warnings"])
    except (OSError, ValueError, LookupError, TypeError):
        return None  # The entry is missing or damaged, or a source has gone.


def _build(entry: Path, flags: Sequence[Flag]) -> Build:
    import tempfile

    from cudaemu.toolchain import nvcc

    entry.mkdir(exist_ok=True)
    started = time.time_ns()
    with tempfile.TemporaryDirectory(dir=entry) as scratch, tempfile.TemporaryDirectory() as intermediates:
        draft, headers, libraries = Path(scratch, "output"), Path(intermediates, "h.d"), Path(intermediates, "l.d")
        extra = nvcc_flags.parse(["-o", str(draft), f'-Xlinker="--dependency-file={libraries}"'])
        # gcc adds to this file in each pass, so it covers host and device code, and any number of sources.
        variables = {"SUNPRO_DEPENDENCIES": str(headers), "TMPDIR": intermediates}
        status, messages = nvcc.run([*flags, *extra], variables, capture_stdout=True)
        if status or not draft.exists():
            raise CompileError(messages.rstrip() or f"nvcc made no output (status {status})")
        read = {*values(flags, INPUT), *_headers(headers), *_libraries(libraries)}
        inputs = sorted(path for path in read if not path.startswith(intermediates) and os.path.isfile(path))

        # Named by its content, so that no other process's build can slip in under this record.
        output = draft.replace(entry / _digest(draft)[:16])
        files = [_File(path, _stamp(path), _digest(path)) for path in [str(output), *inputs]]
        edited_meanwhile = any(os.stat(path).st_ctime_ns >= started for path in inputs)
        if headers.exists() and not edited_meanwhile:
            record = {"files": files, "nearby": _nearby(flags, files), "warnings": messages}
            with contextlib.suppress(OSError):  # A full disk costs only the next run's time.
                Path(scratch, "record.json").write_text(json.dumps(record))
                Path(scratch, "record.json").replace(entry / "record.json")
    _remove_earlier_outputs(entry, output)
    cache.trim()
    return Build(output, messages)


def _remove_earlier_outputs(entry: Path, latest: Path) -> None:
    """A recent one stays, since another process may be about to run it."""
    for output in set(entry.glob("?" * len(latest.name))) - {latest}:
        with contextlib.suppress(FileNotFoundError):
            if output.stat().st_mtime < time.time() - cache.TRIM_INTERVAL_SECONDS:
                output.unlink()


def _headers(rules: Path) -> list[str]:
    """The prerequisites in gcc's make rules."""
    text = os.fsdecode(rules.read_bytes()) if rules.exists() else ""
    words = re.findall(r"(?:\\.|[^\s\\])+", text)
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]


def _libraries(rules: Path) -> list[str]:
    """The files that ld lists, as empty rules without escapes. Shared libraries are read again at each run."""
    text = os.fsdecode(rules.read_bytes()) if rules.exists() else ""
    return [path for path in re.findall(r"^(.+):$", text, re.MULTILINE) if not re.search(r"\.so[.\d]*$", path)]


def _nearby(flags: Sequence[Flag], files: Sequence[_File]) -> list[str]:
    """What the searched folders hold under the names in use: a new header there could hide the one that was read."""
    names = {name for file in files for name in file.path.split("/")}
    folders = {os.path.dirname(file.path) or "." for file in files if file.path.endswith((".cu", ".cuh", ".cpp", ".c"))}
    folders.update(*map(nvcc_flags.split_list, values(flags, "I", "isystem", "L")))
    searched = filter(os.path.isdir, folders)
    return sorted(f"{folder}/{name}" for folder in searched for name in names.intersection(os.listdir(folder)))


def _stamp(path: str | Path) -> list[int]:
    status = os.stat(path)
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
