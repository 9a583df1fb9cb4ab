"""Launches and runtime calls inside kernels, where the recorded programs don't reach."""

import numpy as np
import pytest

import cudaemu

SOURCE = """
__global__ void set(int* x, int value) { x[threadIdx.x] = value; }

__global__ void waits_for_child(int* x) {
    set<<<1, 1>>>(x, 7);
    while (!*(volatile int*)x) {}
    x[1] = 1;
}

__global__ void child_overruns(int* x) { set<<<1, 5>>>(x, 1); }

__global__ void by_buffer(int* x) {
    struct Arguments { int* x; int value; };
    auto* arguments = (Arguments*)cudaGetParameterBuffer(8, sizeof(Arguments));
    *arguments = {x, 9};
    cudaLaunchDevice((void*)set, arguments, 1, 2, 0, cudaStreamPerThread);
}

__global__ void rectangles(char* x, size_t rows) {
    cudaMemset2DAsync(x + 1, 4, 5, 2, rows, 0);
    cudaMemcpy2DAsync(x + 8, 4, x, 4, 2, 2, cudaMemcpyDeviceToDevice, 0);
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = copy.dstPtr = {x, 4, 4, 2};
    copy.srcPos = {1, 0, 0}, copy.dstPos = {3, 1, 1}, copy.extent = {1, 1, 1}, copy.kind = cudaMemcpyDefault;
    cudaMemcpy3DAsync(&copy, 0);
}

__global__ void count(int* x) { atomicAdd(x, 1); }
__global__ void fan_out(int* x) { count<<<2, 3>>>(x); }

__global__ void launch_in(cudaStream_t stream, int* status) {
    set<<<1, 1, 0, stream>>>(status + 1, 1);
    *status = cudaGetLastError();
}
__global__ void lends_its_stream(int* status) {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    launch_in<<<1, 1>>>(stream, status);
}
"""


@pytest.fixture(scope="module")
def module():
    return cudaemu.compile(SOURCE, ["-rdc=true"], compiler="nvcc")


def test_a_child_runs_while_its_parent_waits(module):
    x = np.zeros(2, np.int32)
    module["waits_for_child"][1, 1](x)
    assert x.tolist() == [7, 1]


def test_a_fault_in_a_child_names_the_child(module):
    with pytest.raises(cudaemu.CudaError, match=r"IllegalAddress(.|\n)*in set\(int\*, int\).*thread \(4,0,0\)"):
        module["child_overruns"][1, 1](np.zeros(4, np.int32))


def test_a_launch_from_a_parameter_buffer(module):
    x = np.zeros(3, np.int32)
    module["by_buffer"][1, 1](x)
    assert x.tolist() == [9, 9, 0]


def test_copies_and_fills_are_ordered_and_checked(module):
    x = np.zeros((4, 4), np.int8)
    module["rectangles"][1, 1](x, 2)
    assert x.tolist() == [[0, 5, 5, 0], [0, 5, 5, 0], [0, 5, 0, 0], [0, 5, 0, 5]]
    with pytest.raises(cudaemu.CudaError, match=r"IllegalAddress(.|\n)*copy or fill of 2 bytes"):
        module["rectangles"][1, 1](x, 5)


def test_every_thread_of_many_blocks_may_launch(module):
    x = np.zeros(1, np.int32)
    module["fan_out"][16, 64](x)
    assert x[0] == 16 * 64 * 6


def test_a_stream_belongs_to_its_grid(module):
    status = np.zeros(2, np.int32)
    module["lends_its_stream"][1, 1](status)
    assert status.tolist() == [cudaemu.cudaError_t.cudaErrorInvalidValue, 0]
