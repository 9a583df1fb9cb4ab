"""The occupancy of imagined kernels on any GPU, over whole arrays of configurations."""

from __future__ import annotations

import enum
import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cudaemu import _functions
from cudaemu.api.errors import CudaError
from cudaemu.devices import device_profile

# Inputs that need converting go through buffers of this many rows, which stay in the cache.
_CHUNK = 16384


class Limiter(enum.StrEnum):
    """What keeps a multiprocessor from holding another block. Where several do, the first of these is named."""

    warps = "warps"
    blocks = "blocks"
    registers = "registers"
    shared = "shared"
    barriers = "barriers"


class Occupancy:
    """The result of `occupancy`. Each field has the shape that the inputs broadcast to, or is a scalar if they are."""

    def __init__(self, blocks: NDArray[Any], warps: NDArray[Any], limiter: NDArray[Any], max_warps: int) -> None:
        self.blocks: Any = blocks if blocks.ndim else int(blocks)
        """The blocks that one multiprocessor holds at once."""
        self._warps, self._limiter, self._max_warps = warps, limiter, max_warps

    @functools.cached_property
    def warps(self) -> Any:
        """The warps in those blocks."""
        return self._warps.astype(np.int32) if self._warps.ndim else int(self._warps)

    @functools.cached_property
    def fraction(self) -> Any:
        """Those warps as a share of the most that a multiprocessor can hold, from 0 to 1."""
        return self.warps / self._max_warps

    @functools.cached_property
    def limiter(self) -> Any:
        """A `Limiter`, or an array of their names."""
        names = np.array([limiter.value for limiter in Limiter])[self._limiter]
        return names if self._limiter.ndim else Limiter(names)

    def __repr__(self) -> str:
        return f"Occupancy(blocks={self.blocks}, fraction={self.fraction}, limiter={self.limiter})"


def occupancy(
    device: str | None = None,
    *,
    num_regs: ArrayLike,
    block_size: ArrayLike,
    static_shared: ArrayLike = 0,
    dynamic_shared: ArrayLike = 0,
    max_dynamic_shared: ArrayLike | None = None,
    carveout: ArrayLike = -1,
    barriers: ArrayLike = 0,
) -> Occupancy:
    """The occupancy of a kernel with such needs on `device`, or on the GPU in use. The arguments broadcast.

    `max_dynamic_shared` is the kernel's opt-in: without one, no block with over 48 KiB of shared memory fits.
    `carveout` is the percentage of a multiprocessor's shared memory that the kernel prefers, or -1 for all of it.
    `barriers` is the highest barrier number that it uses, plus one.
    """
    name = device_profile(device).name
    inputs = [
        _integers("num_regs", num_regs),
        _integers("block_size", block_size),
        _integers("static_shared", static_shared),
        _integers("dynamic_shared", dynamic_shared),
        _integers("max_dynamic_shared", 0 if max_dynamic_shared is None else max_dynamic_shared),
        _integers("carveout", carveout),
        _integers("barriers", barriers),
    ]
    shape = np.broadcast_shapes(*(values.shape for values in inputs))
    outputs = [np.empty(shape, dtype) for dtype in (np.int32, np.uint8, np.uint8)]
    access: list[Any] = [["readonly", "aligned"]] * len(inputs) + [["writeonly", "contig"]] * len(outputs)
    chunks = np.nditer(
        [*inputs, *outputs],
        ["external_loop", "buffered", "grow_inner", "zerosize_ok"],
        access,
        [np.int64] * len(inputs) + [values.dtype for values in outputs],
        order="C",
        casting="same_kind",
        buffersize=_CHUNK,
    )
    try:
        with chunks:
            for columns in chunks:
                _functions.sweep(name, *columns)
    except CudaError as error:
        raise ValueError(error.explanation) from None
    return Occupancy(outputs[0], outputs[1], outputs[2], _functions.max_warps(name))


def _integers(name: str, given: ArrayLike) -> NDArray[Any]:
    values = np.asarray(given)
    if values.dtype.kind not in "iub" and values.size:
        raise TypeError(f"{name} must be integers, not {values.dtype}")
    return values.astype(np.int64) if values.size <= 1 else values
