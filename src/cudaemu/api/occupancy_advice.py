"""Why a kernel has the occupancy that it has, and what would raise it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cudaemu import _functions
from cudaemu.api.attributes import cudaFuncGetAttributes
from cudaemu.api.kernels import Kernel
from cudaemu.api.occupancy_calls import (
    cudaOccupancyMaxActiveBlocksPerMultiprocessor,
    cudaOccupancyMaxPotentialBlockSize,
)
from cudaemu.api.occupancy_sweep import Limiter, Occupancy, occupancy
from cudaemu.devices import device_profile

_MORE_THAN_ANY_SHARED = 1 << 18


@dataclass(frozen=True)
class OccupancyReport:
    """One kernel, with one block size, on one GPU. Sizes are in bytes."""

    kernel: str
    device: str
    registers: int
    allocated_registers: int
    """What each thread is given, since registers come in eights."""
    static_shared: int
    dynamic_shared: int
    allocated_shared: int
    """What each block is given, with the system's part, rounded up."""
    max_dynamic_shared: int
    carveout: int
    local: int
    spill_stores: int
    spill_loads: int
    barriers: int
    max_block_size: int
    best_block_size: int
    """0 if no block fits."""
    block_size: int
    """The size that the fields below are for."""
    blocks: int
    """On one multiprocessor."""
    grid_size: int
    """The blocks that fill the device once."""
    warps: int
    fraction: float
    limiters: tuple[Limiter, ...]
    """Everything that keeps another block out."""
    savings: dict[Limiter, int]
    """How many fewer registers, shared bytes and barriers would, together, let one in. Empty if none would."""

    def what_if(self, **changes: ArrayLike) -> Occupancy:
        """The occupancy with some arguments of `cudaemu.occupancy` changed, such as `num_regs=range(16, 129)`."""
        return _what_if(self.device, vars(self), changes)


def occupancy_report(kernel: Kernel, block_size: int | None = None, dynamic_shared: int = 0) -> OccupancyReport:
    """Explain the kernel's occupancy on the GPU in use, at `block_size` or else at its best size."""
    attributes, profile = cudaFuncGetAttributes(kernel), device_profile()
    best = cudaOccupancyMaxPotentialBlockSize(kernel, dynamic_shared).block_size
    size = (best or attributes.maxThreadsPerBlock) if block_size is None else block_size
    blocks = cudaOccupancyMaxActiveBlocksPerMultiprocessor(kernel, size, dynamic_shared)
    allowed = _functions.blocks_allowed(kernel, size, dynamic_shared)
    limiters = tuple(limiter for limiter, count in zip(Limiter, allowed, strict=True) if count == blocks)
    needs: dict[str, Any] = {**_functions.needs(kernel), "block_size": size, "dynamic_shared": dynamic_shared}
    allocated = _functions.allocation(attributes.numRegs, attributes.sharedSizeBytes + dynamic_shared)
    spill_stores, spill_loads = _functions.spills(kernel)
    resident = _what_if(profile.name, needs, {})
    return OccupancyReport(
        kernel=kernel.signature,
        device=profile.name,
        **needs,
        allocated_registers=allocated[0],
        allocated_shared=allocated[1],
        local=attributes.localSizeBytes,
        spill_stores=spill_stores,
        spill_loads=spill_loads,
        max_block_size=attributes.maxThreadsPerBlock,
        best_block_size=best,
        blocks=blocks,
        grid_size=blocks * profile.multiprocessors,
        warps=resident.warps,
        fraction=resident.fraction,
        limiters=limiters,
        savings=_savings(profile.name, needs, limiters, blocks + 1),
    )


def _what_if(device: str, needs: Mapping[str, Any], changes: Mapping[str, ArrayLike]) -> Occupancy:
    names = ("block_size", "static_shared", "dynamic_shared", "max_dynamic_shared", "carveout", "barriers")
    return occupancy(device, **{"num_regs": needs["registers"], **{name: needs[name] for name in names}, **changes})


def _savings(device: str, needs: Mapping[str, int], limiters: tuple[Limiter, ...], blocks: int) -> dict[Limiter, int]:
    """For each limiter, the least cut that makes room for `blocks` if the kernel needs nothing else."""
    shared = needs["static_shared"] + needs["dynamic_shared"]
    cuttable = {
        Limiter.registers: ("num_regs", needs["registers"]),
        Limiter.shared: ("dynamic_shared", shared),
        Limiter.barriers: ("barriers", needs["barriers"]),
    }
    nothing = {"num_regs": 0, "static_shared": 0, "dynamic_shared": 0, "barriers": 0}
    nothing["max_dynamic_shared"] = needs["static_shared"] + needs["max_dynamic_shared"]
    savings = {}
    for limiter in limiters:
        if limiter not in cuttable:
            return {}
        argument, used = cuttable[limiter]
        amounts = np.arange(min(used, _MORE_THAN_ANY_SHARED))
        enough = amounts[_what_if(device, needs, {**nothing, argument: amounts}).blocks >= blocks]
        if not enough.size:
            return {}
        savings[limiter] = used - int(enough[-1])
    return savings
