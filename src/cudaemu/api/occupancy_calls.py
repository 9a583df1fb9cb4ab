"""The cudaOccupancy calls: how much of a GPU one kernel can keep busy."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import index
from typing import NamedTuple

from cudaemu import _functions
from cudaemu.api.kernels import Dimensions, Kernel

cudaOccupancyDefault = 0
cudaOccupancyDisableCachingOverride = 1

WARP_SIZE = 32


class SuggestedLaunch(NamedTuple):
    """A block size, and the smallest grid of such blocks that fills the device. Both are 0 if no block fits."""

    min_grid_size: int
    block_size: int


def cudaOccupancyMaxActiveBlocksPerMultiprocessor(kernel: Kernel, block_size: int, dynamic_shared: int = 0) -> int:
    """How many blocks of `block_size` threads one multiprocessor holds at once."""
    return _functions.active_blocks(kernel, block_size, dynamic_shared, cudaOccupancyDefault)


def cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    kernel: Kernel, block_size: int, dynamic_shared: int = 0, flags: int = cudaOccupancyDefault
) -> int:
    """The same, with flags. They change nothing on the GPUs that CUDA 13 supports."""
    return _functions.active_blocks(kernel, block_size, dynamic_shared, flags)


def cudaOccupancyAvailableDynamicSMemPerBlock(kernel: Kernel, blocks: int, block_size: int) -> int:
    """The dynamic shared memory that each of `blocks` resident blocks may have.

    Like a GPU, it forgets the 1 KiB that is reserved for each block, so fewer blocks may fit with the answer.
    """
    return _functions.available_shared(kernel, blocks, block_size)


def cudaOccupancyMaxPotentialBlockSize(
    kernel: Kernel, dynamic_shared: int = 0, block_size_limit: int = 0
) -> SuggestedLaunch:
    """The largest block size that keeps the most threads resident. A `block_size_limit` of 0 means none."""
    return cudaOccupancyMaxPotentialBlockSizeWithFlags(kernel, dynamic_shared, block_size_limit)


def cudaOccupancyMaxPotentialBlockSizeWithFlags(
    kernel: Kernel, dynamic_shared: int = 0, block_size_limit: int = 0, flags: int = cudaOccupancyDefault
) -> SuggestedLaunch:
    """`cudaOccupancyMaxPotentialBlockSize`, with flags."""
    return SuggestedLaunch(*_functions.best_block_size(kernel, [dynamic_shared], block_size_limit, flags))


def cudaOccupancyMaxPotentialBlockSizeVariableSMem(
    kernel: Kernel, shared_for_block: Callable[[int], int], block_size_limit: int = 0
) -> SuggestedLaunch:
    """The best block size for a kernel whose blocks need `shared_for_block(block_size)` dynamic bytes."""
    return cudaOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(kernel, shared_for_block, block_size_limit)


def cudaOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(
    kernel: Kernel, shared_for_block: Callable[[int], int], block_size_limit: int = 0, flags: int = cudaOccupancyDefault
) -> SuggestedLaunch:
    """`cudaOccupancyMaxPotentialBlockSizeVariableSMem`, with flags."""
    most = _functions.get_attributes(kernel)["maxThreadsPerBlock"]
    limit = min(block_size_limit or most, most)
    shared = [shared_for_block(min(size, limit)) for size in range(WARP_SIZE, limit + WARP_SIZE, WARP_SIZE)]
    return SuggestedLaunch(*_functions.best_block_size(kernel, shared, limit, flags))


def cudaOccupancyMaxActiveClusters(
    kernel: Kernel, grid: Dimensions, block: Dimensions, dynamic_shared: int = 0, *, cluster: Dimensions | None = None
) -> int:
    """How many clusters the whole device holds at once. Their size is `cluster`, or else the kernel's own."""
    return _functions.clusters(kernel, _dim3(grid), _dim3(block), dynamic_shared, _dim3(cluster), largest=False)


def cudaOccupancyMaxPotentialClusterSize(
    kernel: Kernel, grid: Dimensions, block: Dimensions, dynamic_shared: int = 0, *, cluster: Dimensions | None = None
) -> int:
    """The most blocks that a cluster of such a launch may have."""
    return _functions.clusters(kernel, _dim3(grid), _dim3(block), dynamic_shared, _dim3(cluster), largest=True)


def _dim3(dimensions: Dimensions | None) -> list[int]:
    if dimensions is None:
        return [0, 0, 0]
    sizes = [index(size) for size in dimensions] if isinstance(dimensions, Iterable) else [index(dimensions)]
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"a grid, block or cluster has 1 to 3 dimensions, not {len(sizes)}")
    return [*sizes, 1, 1][:3]
