"""The disk cache: where it is, what it holds and how it stays small.

It has one folder for each kind of entry. An entry is a file or a folder that can be made again at any time.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

DEFAULT_LIMIT_MIB = 1024
MIN_FREE_BYTES = 64 << 20
TRIM_INTERVAL_SECONDS = 60
# Build trees point into these entries, which are only links, so they stay.
TOOLKITS = "toolkits"
# The cache's folder may hold other things, which must never be taken for entries.
_ENTRY_NAME = re.compile(r"[0-9a-f]{32}")


def directory() -> Path:
    """The cache's root, which only this user can enter. A temporary folder stands in for one that can't be written."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = Path(os.environ.get("CUDAEMU_CACHE_DIR") or Path(home, "cudaemu")).absolute()
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return _stand_in()
    return root if os.access(root, os.W_OK) else _stand_in()


def section(name: str) -> Path:
    """The folder for one kind of entry. Programs are built and run there, so its disk must allow both."""
    root = directory()
    disk = os.statvfs(root)
    if disk.f_bavail * disk.f_frsize >= MIN_FREE_BYTES and not disk.f_flag & os.ST_NOEXEC:
        with contextlib.suppress(OSError):
            return _private(root / name)
    return _private(_stand_in() / name)


def _stand_in() -> Path:
    return _private(Path(os.environ.get("TMPDIR") or "/tmp", f"cudaemu-{os.geteuid()}").absolute())


def _private(folder: Path) -> Path:
    """Make sure of a folder that nobody else can put code into."""
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    is_ours = status.st_uid == os.geteuid() and stat.S_ISDIR(status.st_mode) and os.access(folder, os.W_OK)
    if not is_ours or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(f"{folder} is not yours alone: set CUDAEMU_CACHE_DIR to a folder that is")
    return folder


def key(*parts: object) -> str:
    """A file name that stands for `parts`, which have a faithful `repr`."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def store(section_name: str, name: str, content: bytes) -> Path:
    """The file entry `name`, written whole or not at all."""
    import tempfile

    entry = section(section_name) / name
    if not entry.is_file() or entry.read_bytes() != content:
        with tempfile.TemporaryDirectory(prefix=name, dir=entry.parent) as scratch:
            draft = Path(scratch, name)
            draft.write_bytes(content)
            draft.replace(entry)
    return entry


class Entry(NamedTuple):
    path: Path
    size: int
    last_used: float


def entries() -> Iterator[Entry]:
    for path in directory().glob("*/*"):
        if _ENTRY_NAME.match(path.name) and path.parent.name != TOOLKITS:
            with contextlib.suppress(FileNotFoundError):  # Another process is trimming too.
                size = sum(part.lstat().st_size for part in [path, *path.rglob("*")])
                yield Entry(path, size, path.lstat().st_mtime)


def limit() -> int:
    """The bytes that the cache may hold."""
    text = os.environ.get("CUDAEMU_CACHE_MIB") or str(DEFAULT_LIMIT_MIB)
    if not text.isdecimal():
        raise ValueError(f"CUDAEMU_CACHE_MIB must be a whole number, not {text!r}")
    return int(text) << 20


def trim() -> None:
    """Remove the entries that were used longest ago, down to the limit. Call it after adding one."""
    marker, recently = directory() / "trimmed", time.time() - TRIM_INTERVAL_SECONDS
    with contextlib.suppress(OSError):
        if marker.exists() and marker.stat().st_mtime > recently:
            return
        marker.touch()
    room = limit()
    for entry in sorted(entries(), key=lambda entry: entry.last_used, reverse=True):
        room -= entry.size
        if room < 0 and entry.last_used < recently:  # A recent one may be about to be run.
            remove(entry)


def remove(entry: Entry) -> None:
    import shutil

    if entry.path.is_dir():
        shutil.rmtree(entry.path, ignore_errors=True)
    else:
        entry.path.unlink(missing_ok=True)
