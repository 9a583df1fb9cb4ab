"""How a workload describes its inputs, launches and expected results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Size = Literal["small", "large"]
i32, f32 = np.int32, np.float32


@dataclass(frozen=True)
class Launch:
    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    args: tuple[str | np.generic, ...]  # A string names a buffer.


@dataclass(frozen=True)
class Expected:
    """What `buffer[::step]` holds at the end, to within `atol + rtol * abs(values)`."""

    buffer: str
    values: Array
    rtol: float = 0.0
    atol: float = 0.0
    step: int = 1  # Above 1 where a full reference would take too long.
    outliers: float = 0.0  # The share of elements that may miss, where rounding is amplified.

    def check(self, buffer: Array) -> None:
        got = buffer[:: self.step]
        if self.rtol or self.atol:
            close = np.abs(got - self.values) <= self.atol + self.rtol * np.abs(self.values)
        else:
            close = got == self.values
        misses = close.size - np.count_nonzero(close)
        if misses > self.outliers * close.size:
            first = np.argmin(close)
            raise AssertionError(
                f"{self.buffer}: {misses} of {close.size} elements differ; "
                f"the first is {got.flat[first]}, expected {self.values.flat[first]}"
            )


@dataclass(frozen=True)
class Case:
    buffers: dict[str, Array]  # Contents before the first launch.
    launches: list[Launch]
    expected: list[Expected]

    def check(self, results: Mapping[str, Array]) -> None:
        for expected in self.expected:
            expected.check(results[expected.buffer])


class Cases(dict[str, Callable[[Size], Case]]):
    """A folder's workloads: `cases[name](size)` builds the `Case` for NAME.cu and its twin NAME.cl."""

    def add(self, build: Callable[[Size], Case]) -> Callable[[Size], Case]:
        self[build.__name__] = build
        return build


def pick(size: Size, small: int, large: int) -> int:
    return small if size == "small" else large


def blocks(n: int, block: int) -> int:
    return -(-n // block)


def uniform(seed: int, shape: int | tuple[int, ...], low: float = -1.0, high: float = 1.0) -> Array:
    values = np.random.default_rng(seed).random(shape, dtype=f32)
    values *= high - low
    values += low
    return values


def integers(seed: int, shape: int | tuple[int, ...], low: int, high: int, dtype: type[np.integer[Any]] = i32) -> Array:
    return np.random.default_rng(seed).integers(low, high, shape, dtype=dtype)
