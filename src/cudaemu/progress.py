"""A line on the terminal for work that takes long enough to wonder about."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Iterator

QUIET_SECONDS = 2.0
_STDERR = 2
_ERASE_LINE = b"\r\x1b[K"


@contextlib.contextmanager
def progress(activity: str) -> Iterator[None]:
    """Show `activity` and its running time while the block runs, if stderr is a terminal. Leave nothing behind."""
    if not os.isatty(_STDERR):
        yield
        return
    done = threading.Event()
    display = threading.Thread(target=_display, args=(activity, done), daemon=True)
    display.start()
    try:
        yield
    finally:
        done.set()
        display.join()


def _display(activity: str, done: threading.Event) -> None:
    start = time.monotonic()
    if done.wait(QUIET_SECONDS):
        return
    while not done.is_set():
        # A line that wrapped could not be erased.
        width = os.get_terminal_size(_STDERR).columns or 80
        line = f"cudaemu: {time.monotonic() - start:.0f} s, {activity}"[: width - 1]
        os.write(_STDERR, _ERASE_LINE + os.fsencode(line))
        done.wait(1)
    os.write(_STDERR, _ERASE_LINE)
