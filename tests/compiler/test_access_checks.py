"""Every form of access that the emitter has is checked exactly, and names the thread that went wrong."""

import numpy as np
import pytest

import cudaemu

SOURCE = r"""
struct Record { float a, b, c; };
#define KERNEL(name) extern "C" __global__ void name(float* data, const int* index, float* out, int last)
#define I (blockIdx.x * blockDim.x + threadIdx.x)
KERNEL(contiguous) { if (I <= last) out[I] = data[I]; }
KERNEL(stored) { if (I <= last) data[I] = 1; }
KERNEL(backwards) { if (I <= last) out[I] = data[199 - (int)I]; }
KERNEL(strided) { if (I <= last) out[I] = data[(I * last) / last]; }
KERNEL(uniform) { out[I] = data[last]; }
KERNEL(gathered) { if (I <= last) out[I] = data[index[I]]; }
KERNEL(scattered) { if (I <= last) data[index[I]] = 1; }
KERNEL(clamped) { out[I] = data[min((int)I, last)]; }
KERNEL(atomic) { if (I <= last) atomicAdd(data + index[I], 1.0f); }
KERNEL(record) { if (I <= last / 3) { Record r = ((Record*)(data + 2))[I]; out[I] = r.a + r.b * r.c; } }
KERNEL(shared) {
    __shared__ float tile[200];
    if (I <= last) tile[I] = I;
    __syncthreads();
    out[I] = tile[index[I] % 200];
}
KERNEL(local) {
    float table[200];
    for (int k = 0; k < 200; k++) table[k] = data[k];
    if (I <= last) out[I] = table[index[I]];
}
KERNEL(misaligned) { out[I] = *(float*)((char*)data + (I == last ? 2 : 0)); }
extern "C" __global__ void shifted(size_t data, float* out) { out[I] = ((float*)data)[I % 200 + 1]; }
"""
VARIANTS = ["quick", "full-w1", "full-w64-prefetch"]
LINES = {line.split("(")[1].split(")")[0]: n for n, line in enumerate(SOURCE.splitlines(), 1) if line[:6] == "KERNEL"}


@pytest.fixture(scope="module", params=VARIANTS)
def module(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDAEMU_VARIANT", request.param)
        yield cudaemu.compile(SOURCE)


def launch(module, name, last, data):
    module[name][1, 256](data, np.arange(256, dtype=np.int32), np.zeros(256, np.float32), last)


@pytest.mark.parametrize(
    ("name", "thread"),
    [
        *((name, 200) for name in ["contiguous", "stored", "backwards", "strided", "gathered", "scattered"]),
        *((name, 200) for name in ["clamped", "atomic", "shared", "local"]),
        ("uniform", 0),
        ("record", 66),
    ],
)
def test_one_element_too_far_faults_and_touches_nothing(module, name, thread):
    guarded = np.full(400, 7, np.float32)
    data = guarded[100:300]
    launch(module, name, 197 if name == "record" else 199, data)
    with pytest.raises(cudaemu.CudaError, match="out-of-bounds: 4-byte") as fault:
        launch(module, name, 200, data)
    assert fault.value.code == cudaemu.cudaError_t.cudaErrorIllegalAddress
    assert f"block (0,0,0) thread ({thread},0,0)" in str(fault.value)
    assert f".cu:{LINES[name] + {'shared': 2, 'local': 3}.get(name, 0)}" in str(fault.value)
    assert (guarded[:100] == 7).all()
    assert (guarded[300:] == 7).all()


def test_a_misaligned_access_names_its_thread(module):
    with pytest.raises(cudaemu.CudaError, match=r"(?s)misaligned: 4-byte read.*thread \(77,0,0\)") as fault:
        launch(module, "misaligned", 77, np.zeros(200, np.float32))
    assert fault.value.code == cudaemu.cudaError_t.cudaErrorMisalignedAddress


def test_a_misaligned_argument_faults(module):
    data = cudaemu.to_device(np.zeros(400, np.float32))
    with pytest.raises(cudaemu.CudaError, match="misaligned: 4-byte read"):
        module["shifted"][1, 256](data.__cuda_array_interface__["data"][0] + 2, np.zeros(256, np.float32))


def test_an_overrun_into_another_argument_is_caught(module):
    both = np.zeros(456, np.float32)
    with pytest.raises(cudaemu.CudaError, match="800-byte allocation, landing in another"):
        module["contiguous"][1, 256](both[:200], np.zeros(1, np.int32), both[200:], 200)


def test_a_pointer_just_before_its_allocation_may_index_from_one(module):
    values = np.arange(200, dtype=np.float32)
    data, out = cudaemu.to_device(values), np.zeros(256, np.float32)
    address = data.__cuda_array_interface__["data"][0]
    module["shifted"][1, 256](address - 4, out)
    np.testing.assert_array_equal(out, values[np.arange(256) % 200])


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_generic_pointer_sees_a_store_to_the_local_array_that_it_points_at(variant, monkeypatch):
    monkeypatch.setenv("CUDAEMU_VARIANT", variant)
    module = cudaemu.compile("""
    __global__ void alias(int* global, int* out, int k) {
        int own[8] = {1, 2, 3, 4, 5, 6, 7, 8};
        int* p = threadIdx.x & 1 ? own : global + 8 * threadIdx.x;
        int a = p[0];
        own[k] = 50;
        out[threadIdx.x] = a + p[1];
    }""")
    out = np.zeros(64, np.int32)
    module["alias"][1, 64](np.full(512, 10, np.int32), out, 1)
    assert out.tolist() == [20, 51] * 32
