from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

def use_profile(name: str) -> None: ...
def properties(device: int) -> dict[str, list[int]]:
    """The numeric fields of cudaDeviceProp."""

def attribute_numbers() -> dict[str, int]: ...
def attribute_of_device(attribute: int, device: int) -> int: ...
def get_device_cache() -> int: ...
def set_device_cache(preference: int) -> None: ...
def reset_attributes() -> None: ...
def get_attributes(kernel: object) -> dict[str, int]: ...
def parameter_layout(kernel: object) -> list[tuple[int, int]]: ...
def set_attribute(kernel: object, attribute: int, value: int) -> None: ...
def set_cache(kernel: object, preference: int) -> None: ...
def active_blocks(kernel: object, block_size: int, dynamic_shared: int, flags: int) -> int: ...
def available_shared(kernel: object, blocks: int, block_size: int) -> int: ...
def best_block_size(kernel: object, shared: Sequence[int], limit: int, flags: int) -> tuple[int, int]:
    """`shared` has the dynamic shared memory of blocks of 1, 2... warps. Its last value stands for the rest."""

def clusters(
    kernel: object,
    grid: Sequence[int],
    block: Sequence[int],
    dynamic_shared: int,
    cluster: Sequence[int],
    largest: bool,
) -> int:
    """The number of active clusters, or the largest size of one."""

def needs(kernel: object) -> dict[str, int]:
    """What occupancy depends on, with the cache preferences turned into a carveout."""

def spills(kernel: object) -> tuple[int, int]:
    """The bytes of spill stores and of spill loads."""

def allocation(registers: int, shared: int) -> tuple[int, int]:
    """What the current device gives a thread and a block that ask for so much."""

def blocks_allowed(kernel: object, block_size: int, dynamic_shared: int) -> list[int]:
    """The blocks that each Limiter allows."""

def max_warps(profile: str) -> int: ...
def sweep(profile: str, *columns: NDArray[Any]) -> None:
    """From the seven inputs of `cudaemu.occupancy`, fill blocks, warps and limiter. All have one length."""
