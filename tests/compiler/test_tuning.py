"""A hot kernel moves from quick code to optimised variants, in mid-launch too, without changing its results."""

import numpy as np
import pytest

import cudaemu

SOURCE = """
extern "C" __global__ void mix(unsigned* state) {
    unsigned i = (blockIdx.y * blockDim.y + threadIdx.y) * 1024 + blockIdx.x * blockDim.x + threadIdx.x;
    state[i] = state[i] * 1664525u + i;
}
"""


def test_variants_take_over_without_losing_or_repeating_a_block(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDAEMU_DUMP", str(tmp_path))
    launch = cudaemu.compile(SOURCE)["mix"][(64, 64), (16, 16)]
    index = np.arange(1 << 20, dtype=np.uint32)
    expected, state = index.copy(), cudaemu.to_device(index)
    for _ in range(5000):
        launch(state)
        cudaemu.cudaDeviceSynchronize()
        expected = expected * np.uint32(1664525) + index
        if len(list((tmp_path / "mix").iterdir())) >= 4:
            break
    np.testing.assert_array_equal(state.copy_to_host(), expected)
    variants = {folder.name for folder in (tmp_path / "mix").iterdir()}
    assert {"quick", "full-16x16x1-first"} < variants
    stages = {path.name.partition("-")[2] for path in (tmp_path / "mix" / "quick").iterdir()}
    assert {"ptx.txt", "construct_ssa.txt", "plan.txt", "emitted.ll", "assembly.s"} <= stages


def test_an_unknown_variant_is_named(monkeypatch):
    monkeypatch.setenv("CUDAEMU_VARIANT", "quick-w33")
    with pytest.raises(cudaemu.CudaError, match="w33"):
        cudaemu.compile(SOURCE)["mix"][1, 1](np.zeros(1, np.uint32))
