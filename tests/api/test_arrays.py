import numpy as np
import pytest

import cudaemu


@pytest.fixture(scope="module")
def add_one():
    return cudaemu.compile("__global__ void add_one(int* x) { x[blockIdx.x * blockDim.x + threadIdx.x] += 1; }")[
        "add_one"
    ]


@pytest.mark.parametrize(
    "array",
    [
        np.arange(12.0).reshape(3, 4),
        np.arange(12, dtype=np.int16).reshape(3, 4).T,
        np.arange(5, dtype=">u4"),
        np.array(7, np.uint8),
        np.zeros((0, 3), np.float32),
        np.array([(1, 2.5)], [("a", "i1"), ("b", "f8")]),
    ],
)
def test_round_trip(array):
    back = cudaemu.to_device(array).copy_to_host()
    assert back.shape == array.shape
    np.testing.assert_array_equal(back, array)


def test_copies_need_the_same_shape_and_dtype():
    device = cudaemu.to_device(np.arange(4, dtype=np.float32))
    with pytest.raises(TypeError, match="float64"):
        device.copy_from_host(np.zeros(4))
    with pytest.raises(ValueError, match="shape"):
        device.copy_to_host(np.zeros(5, np.float32))
    out = np.zeros(8, np.float32)
    device.copy_to_host(out[::2])
    assert out.tolist() == [0, 0, 1, 0, 2, 0, 3, 0]


def test_python_objects_cannot_go_to_the_device():
    with pytest.raises(TypeError, match="plain data"):
        cudaemu.to_device(np.array([object()]))


def test_an_array_beyond_the_devices_memory_is_refused():
    with pytest.raises(cudaemu.CudaError) as raised:
        cudaemu.device_array(2**50, np.uint8)
    assert raised.value.code == cudaemu.cudaError_t.cudaErrorMemoryAllocation


def test_views_share_memory_and_keep_it_alive(add_one):
    rows = cudaemu.to_device(np.zeros(12, np.int32)).reshape(3, -1)[1:]
    add_one[1, 4](rows[-1])
    assert rows.copy_to_host().tolist() == [[0] * 4, [1] * 4]
    assert rows.view(np.int64).copy_to_host().tolist() == [[0] * 2, [2**32 + 1] * 2]


def test_an_array_outlives_the_launches_that_use_it(add_one):
    kept = cudaemu.to_device(np.zeros(2**18, np.int32))
    for _ in range(20):
        add_one[1024, 256](kept)
        add_one[1024, 256](cudaemu.device_array(2**18, np.int32))
    assert (kept.copy_to_host() == 20).all()


def test_cuda_array_interface_goes_both_ways(add_one):
    ours = cudaemu.to_device(np.zeros((2, 2), np.int32))

    class Foreign:
        __cuda_array_interface__ = ours.__cuda_array_interface__ | {"strides": (8, 4)}

    add_one[1, 4](Foreign())
    assert cudaemu.as_device_array(Foreign()).copy_to_host().tolist() == [[1, 1], [1, 1]]
    Foreign.__cuda_array_interface__["strides"] = (4, 8)
    with pytest.raises(ValueError, match="C-contiguous"):
        add_one[1, 4](Foreign())


def test_events_order_streams(add_one):
    first, second = cudaemu.Stream(), cudaemu.Stream()
    start, halfway = cudaemu.Event(), cudaemu.Event()
    x = cudaemu.to_device(np.zeros(2**18, np.int32))
    start.record(first)
    for _ in range(10):
        add_one[1024, 256, 0, first](x)
    halfway.record(first)
    second.wait(halfway)
    add_one[1024, 256, 0, second](x)
    assert (x.copy_to_host(stream=second) == 11).all()
    assert halfway.query()
    assert halfway.elapsed_since(start) > 0
