"""The device as a whole, and the streams and events that order its work."""

from __future__ import annotations

from cudaemu import _core

cudaDeviceSynchronize = _core.synchronize  # No wrapper, which would be a tenth of a launch's cost.


def cudaDeviceReset() -> None:
    """Stop the device's work and discard its memory and streams. Modules stay, with their variables as at first."""
    _core.reset()


class Stream(_core.StreamHandle):
    """A queue of launches, which runs beside other streams and in order with the default one."""


class Event(_core.EventHandle):
    """A mark in a stream, to wait for or to time."""
