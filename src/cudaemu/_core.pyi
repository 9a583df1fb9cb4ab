import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

interruption: threading.local
"""Its `error` is what the compiler raised on this thread while the runtime was waiting for it."""

def error_table() -> list[tuple[int, str, str]]:
    """The code, name and message of each cudaError_t."""

def demangle(name: str) -> str: ...
def function_at(address: int) -> str | None:
    """The PTX name of the function at a device address."""

def is_allocated(address: int) -> bool: ...
def synchronize() -> None: ...
def reset() -> None: ...
def copy(to: int, source: int, size: int, direction: int, stream: StreamHandle | None) -> None:
    """Like cudaMemcpy, whose kind `direction` is."""

class StreamHandle:
    def synchronize(self) -> None:
        """Wait for the work that is queued, and raise its fault if it had one."""
    def query(self) -> bool:
        """Whether all the work that is queued has ended."""
    def wait(self, event: EventHandle) -> None:
        """Make later work wait for the event's latest recording."""

class EventHandle:
    def record(self, stream: StreamHandle | None = None) -> None:
        """Mark the present end of `stream`."""
    def synchronize(self) -> None:
        """Wait until the stream has reached the mark."""
    def query(self) -> bool:
        """Whether the stream has reached the mark."""
    def elapsed_since(self, start: EventHandle) -> float:
        """The milliseconds between two events that have happened."""

class Allocation:
    """Device memory, freed when the last reference has gone and the work before that has ended."""

    def __init__(self, size: int) -> None: ...
    @property
    def address(self) -> int: ...

class TypedPointer:
    def __init__(self, address: int, dtype: np.dtype[Any]) -> None: ...
    @property
    def address(self) -> int: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...

class ModuleHandle:
    def __init__(self, pieces: list[bytes], relocatable: bool, checked: bool) -> None: ...
    def functions(self) -> list[tuple[str, int, bool, bool]]:
        """Each function's name and address, whether it is a kernel, and whether its address is taken."""
    def variables(self) -> list[tuple[str, str, int]]:
        """Each variable's name, PTX type and size."""
    def locate(self, name: str) -> int:
        """A variable's device address."""

class Slot:
    """A kernel parameter. Its attributes say which arguments need not go through `pack`."""

    takes_int: bool
    lowest: int
    highest: int
    takes_float: bool
    scalar_type: type | None
    pointer_dtype: np.dtype[Any] | None
    def __init__(self, offset: int, size: int) -> None: ...
    def pack(self, value: Any, borrowed: list[NDArray[Any]]) -> bytes:
        """A subclass supplies this. It adds to `borrowed` the host arrays that the launch may use."""

class KernelHandle:
    """A subclass supplies `parameters`, a sequence of Slots, and `_wrong_count(given)`, which makes an exception."""

    def __init__(self, module: ModuleHandle, name: str) -> None: ...
    def __getitem__(self, shape: tuple[Any, ...]) -> Launcher: ...
    def _layout(self) -> list[tuple[int, int, str]]:
        """Each parameter's offset, size and PTX type."""
    def _configure(self, shape: tuple[Any, ...], cluster: Any, cooperative: bool) -> Launcher: ...

class Launcher:
    """A kernel with its launch shape. Call it with the kernel's arguments, as often as you like."""

    def __call__(self, *arguments: Any) -> None: ...
