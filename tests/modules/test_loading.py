import numpy as np
import pytest

import cudaemu

HEADER = ".version 8.0\n.target sm_75\n.address_size 64\n"
CALLS = """
typedef int (*Operation)(int);
__device__ int twice(int x) { return 2 * x; }
__device__ Operation captured = twice;
__global__ void call(unsigned long long address, int* out) { *out = ((Operation)address)(21); }
"""


def test_invalid_ptx_fails_at_load_with_its_instruction_and_line():
    with pytest.raises(cudaemu.CudaError, match=r"add\.u32 %r, %r, 1;.*line 6") as caught:
        cudaemu.load(HEADER + ".entry k() {\n.reg .b64 %r;\nadd.u32 %r, %r, 1;\n}")
    assert caught.value.code == cudaemu.cudaError_t.cudaErrorInvalidPtx


def test_unsupported_ptx_fails_only_the_kernel_that_holds_it():
    module = cudaemu.load(HEADER.replace("8.0", "9.9") + ".entry new() { novel.u32; } .entry old() { ret; }")
    module["old"][1, 1]()
    with pytest.raises(cudaemu.CudaError, match=r"novel\.u32") as caught:
        module["new"][1, 1]()
    assert caught.value.code == cudaemu.cudaError_t.cudaErrorNotSupported


def test_a_call_into_another_module_is_explained():
    first, second = cudaemu.compile(CALLS), cudaemu.compile(CALLS)
    address, out = cudaemu.cudaMemcpyFromSymbol(first.symbol("captured")).address, np.zeros(1, np.int32)
    first["call"][1, 1](address, out)
    assert out[0] == 42
    with pytest.raises(cudaemu.CudaError, match=r"twice\(int\) is a function of another module"):
        second["call"][1, 1](address, out)


def test_freeing_a_block_twice_is_a_fault():
    source = "__global__ void k(void* volatile* kept) { *kept = malloc(8); free(*kept); free(*kept); }"
    with pytest.raises(cudaemu.CudaError, match=r"invalid-free.*freed memory"):
        cudaemu.compile(source)["k"][1, 1](cudaemu.device_array(1, np.uint64))
        cudaemu.cudaDeviceSynchronize()


def test_printf_checks_the_strings_that_it_reads():
    kernel = cudaemu.compile('__global__ void k(const char* text) { printf("%s", text); }')["k"]
    with pytest.raises(cudaemu.CudaError, match="out-of-bounds"):
        kernel[1, 1](np.full(4, ord("a"), np.int8))
