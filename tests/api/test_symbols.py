import numpy as np
import pytest

import cudaemu
from cudaemu import cudaMemcpyFromSymbol, cudaMemcpyToSymbol

SOURCE = """
__constant__ float weights[2][2] = {{1, 2}, {3, 4}};
namespace stats { __device__ int calls = -1; }
__device__ int* target;

__device__ float twice(float x) { return 2 * x; }
__device__ float negate(float x) { return -x; }
__device__ int odd_one(int x) { return x; }
__device__ float (*op)(float) = twice;
__device__ float (*table[3])(float) = {negate, nullptr, twice};
__device__ int (*other)(int) = odd_one;

__global__ void weigh(float* out) { *out = op(weights[1][0]); stats::calls++; }
__global__ void apply(float (*f)(float), float* x) { *x = f(*x); }
__global__ void poke() { *target = 9; }
"""


@pytest.fixture
def module():
    return cudaemu.compile(SOURCE)


def run(kernel, *arguments, value=0):
    x = np.full(1, value, np.float32)
    kernel[1, 1](*arguments, x)
    return x[0]


def test_variables_have_their_declared_type_and_shape(module):
    assert cudaMemcpyFromSymbol(module.symbol("weights")).tolist() == [[1, 2], [3, 4]]
    assert cudaMemcpyFromSymbol(module.symbol("stats::calls")) == -1
    cudaMemcpyToSymbol(module.symbol("weights"), [10], offset=8)
    cudaMemcpyToSymbol(module.symbol("stats::calls"), 5)
    assert run(module["weigh"]) == 20
    assert cudaMemcpyFromSymbol(module.symbol("stats::calls")) == 6


def test_a_write_that_would_be_misread_changes_nothing(module):
    weights = module.symbol("weights")
    with pytest.raises(TypeError, match="takes float32, not float64"):
        cudaMemcpyToSymbol(weights, np.zeros(2))
    with pytest.raises(cudaemu.CudaError, match="do not fit"):
        cudaMemcpyToSymbol(weights, np.zeros(5, np.float32))
    with pytest.raises(cudaemu.CudaError, match="cudaErrorInvalidSymbol"):
        cudaMemcpyToSymbol("weights", np.zeros(4, np.float32))
    assert cudaMemcpyFromSymbol(weights, np.float32).tolist() == [1, 2, 3, 4]


def test_a_pointer_variable_takes_a_device_array(module):
    x = cudaemu.to_device(np.zeros(1, np.int32))
    cudaMemcpyToSymbol(module.symbol("target"), x)
    module["poke"][1, 1]()
    assert x.copy_to_host()[0] == 9


def test_function_pointers_are_captured_passed_and_written_back(module):
    twice, negate = cudaMemcpyFromSymbol(module.symbol("op")), module.function_table["negate"]
    assert twice.name == "twice"
    assert cudaMemcpyFromSymbol(module.symbol("table")) == [negate, None, twice]
    assert run(module["apply"], twice, value=4) == 8
    cudaMemcpyToSymbol(module.symbol("op"), negate)
    assert run(module["weigh"]) == -3
    cudaMemcpyToSymbol(module.symbol("table"), [None, twice, negate])
    assert cudaMemcpyFromSymbol(module.symbol("table")) == [None, twice, negate]


def test_only_a_device_function_of_the_right_type_can_be_passed(module):
    with pytest.raises(TypeError, match=r"cannot point to odd_one\(int\)"):
        run(module["apply"], module.function_table["odd_one"])
    with pytest.raises(cudaemu.CudaError, match="cudaMemcpyFromSymbol"):
        run(module["apply"], lambda x: x)


def test_loaded_ptx_has_no_types_but_its_functions_are_recognised(module):
    loaded = cudaemu.load(module.ptx)
    assert cudaMemcpyFromSymbol(loaded.symbol("op")) == loaded.function_table["twice"]
    assert cudaMemcpyFromSymbol(loaded.symbol("weights")).tobytes() == np.float32([1, 2, 3, 4]).tobytes()
