"""The disk cache: where it is, what it holds and how it stays small.

It has one folder for each kind of entry. An entry is a file or a folder that can be made again at any time.
"""

from __future__ import annotations

import hashlib
import os
import stat
from pathlib import Path


def directory() -> Path:
    """The cache's root, which only this user can enter. A temporary folder stands in for one that can't be written."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = Path(os.environ.get("CUDAEMU_CACHE_DIR") or Path(home, "cudaemu")).absolute()
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return _stand_in()
    return root if os.access(root, os.W_OK) else _stand_in()


def _stand_in() -> Path:
    root = Path(os.environ.get("TMPDIR") or "/tmp", f"cudaemu-{os.geteuid()}")
    root.mkdir(mode=0o700, exist_ok=True)
    status = root.lstat()
    if status.st_uid != os.geteuid() or not stat.S_ISDIR(status.st_mode):
        raise PermissionError(f"{root} belongs to another user: set CUDAEMU_CACHE_DIR to a folder that you can write")
    return root


def section(name: str) -> Path:
    """The folder for one kind of entry."""
    folder = directory() / name
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def key(*parts: object) -> str:
    """A file name that stands for `parts`, which have a faithful `repr`."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
