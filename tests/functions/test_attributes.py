"""The scenarios of tests/programs/functions that concern attributes, through the facade."""

import dataclasses

import numpy as np
import pytest

import cudaemu
from cudaemu import cudaFuncAttribute as Attribute
from cudaemu import cudaFuncCache as Cache
from cudaemu import cudaFuncGetAttributes, cudaFuncSetAttribute

MAX_DYNAMIC = Attribute.cudaFuncAttributeMaxDynamicSharedMemorySize
CARVEOUT = Attribute.cudaFuncAttributePreferredSharedMemoryCarveout


@pytest.mark.parametrize(
    ("name", "shared", "local", "registers"),
    [("empty", 0, 0, 4), ("with_shared", 1008, 0, 14), ("with_dynamic_shared", 0, 0, 10), ("with_local", 0, 200, 18)],
)
def test_every_field(program, name, shared, local, registers):
    found = dataclasses.astuple(cudaFuncGetAttributes(program("attributes")[name]))
    assert found == (shared, 400, local, 1024, registers, 90, 90, 0, 49152 - shared, -1, 0, 0, 0, 0, 0, 0)


def test_inside_a_kernel(program, capsys):
    program("attributes_in_kernel")["inspect"][1, 1]()
    cudaemu.cudaDeviceSynchronize()
    assert capsys.readouterr().out.splitlines()[1:3] == [
        "device, worker: status 0, shared 768, const 64, local 0, threads 192, registers 10, ptx 90, binary 90",
        "device, worker: cacheModeCA 77, maxDynamicSharedSizeBytes 77, preferredShmemCarveout 77",
    ]


def test_inside_a_kernel_without_rdc(program, capsys):
    with pytest.warns(
        UserWarning, match=r"without_rdc\.cu:(9|12): in device code, cuda\w+ always fails.*\n.*-rdc=true"
    ):
        module = program("attributes_in_kernel_without_rdc")
    module["inspect"][1, 1]()
    cudaemu.cudaDeviceSynchronize()
    assert capsys.readouterr().out.startswith("device: status 999, binaryVersion -1\n")


def test_what_is_not_a_kernel(program, status):
    module = program("attributes_not_a_kernel")
    with pytest.raises(cudaemu.CudaError, match=r"InvalidResourceHandle(.|\n)*is a string.*module\['sharpen'\]"):
        cudaFuncGetAttributes("sharpen")
    for wrong in (print, module.symbol("device_variable"), module["sharpen"][1, 1]):
        assert status(cudaFuncGetAttributes, wrong) == "cudaErrorInvalidResourceHandle"
        assert status(cudaemu.cudaFuncGetName, wrong) == "cudaErrorInvalidResourceHandle"
    assert status(cudaFuncGetAttributes, None) == "cudaErrorInvalidDeviceFunction"


@pytest.mark.parametrize(
    ("name", "shared", "registers", "first"),
    [
        ("mirror(const int*, int*)", 256, 14, 64),
        ("mirror(const int2*, int*)", 512, 14, 16256),
        ("widen<char, 1>", 64, 12, 64),
        ("widen<double, 5>", 2560, 22, 68),
    ],
)
def test_overloads_are_separate_kernels(program, name, shared, registers, first):
    kernel, out = program("attributes_overloads")[name], np.zeros(64, np.int32)
    cudaemu.cudaFuncSetCacheConfig(kernel, Cache.cudaFuncCachePreferShared)
    found = cudaFuncGetAttributes(kernel)
    kernel[1, 64](np.arange(1, 129, dtype=np.int32), out)
    assert (found.sharedSizeBytes, found.numRegs, out[0]) == (shared, registers, first)


@pytest.mark.parametrize(
    ("name", "registers", "local", "threads", "error", "advice"),
    [
        ("unbounded", 128, 0, 512, "LaunchOutOfResources", r"128 registers(.|\n)*__launch_bounds__\(513\)"),
        ("bounded_100", 128, 0, 100, "InvalidValue", r"has __launch_bounds__\(100\)"),
        ("bounded_1024", 64, 152, 1024, "InvalidValue", "must be from"),
        ("bounded_256_by_6", 40, 248, 256, "InvalidValue", "257 threads"),
        ("at_most_72", 72, 120, 896, "LaunchOutOfResources", "can have 896 threads"),
    ],
)
def test_registers_and_bounds_cap_the_block(program, name, registers, local, threads, error, advice):
    kernel = program("attributes_register_limits")[name]
    found = cudaFuncGetAttributes(kernel)
    assert (found.numRegs, found.localSizeBytes, found.maxThreadsPerBlock) == (registers, local, threads)
    data = np.arange(threads * 96, dtype=np.float32).reshape(threads, 96)
    expected = data[:, ::-1].copy()
    kernel[1, threads](data)
    np.testing.assert_array_equal(data, expected)
    with pytest.raises(cudaemu.CudaError, match=advice) as refused:
        kernel[1, threads + 1](data)
    assert refused.value.code.name == f"cudaError{error}"


def test_cache_preferences_and_which_wins(program, status):
    kernel = program("cache_config")["kernel"]

    def blocks():
        return [cudaemu.cudaOccupancyMaxActiveBlocksPerMultiprocessor(kernel, 32, size) for size in (0, 4096, 20000)]

    cudaemu.cudaDeviceSetCacheConfig(Cache.cudaFuncCachePreferL1)
    assert (blocks(), cudaemu.cudaDeviceGetCacheConfig()) == ([8, 1, 1], Cache.cudaFuncCachePreferL1)
    cudaemu.cudaFuncSetCacheConfig(kernel, Cache.cudaFuncCachePreferEqual)
    assert blocks() == [32, 26, 6]
    cudaFuncSetAttribute(kernel, CARVEOUT, 25)
    assert blocks() == [32, 12, 3]
    assert status(cudaemu.cudaDeviceSetCacheConfig, 4) == "cudaErrorInvalidValue"
    assert status(cudaemu.cudaFuncSetCacheConfig, kernel, 4) == "cudaErrorInvalidValue"
    cudaemu.cudaDeviceReset()
    assert blocks() == [32, 12, 3]
    cudaemu.reset_function_attributes()
    assert blocks() == [32, 32, 11]


def test_large_dynamic_shared_memory_needs_the_opt_in(program, status):
    module = program("dynamic_shared_opt_in")
    kernel = module["fill<2048>"]

    def checksum(size):
        cudaemu.cudaMemcpyToSymbol(module.symbol("checksum"), 0)
        kernel[1, 32, size](size // 4)
        return cudaemu.cudaMemcpyFromSymbol(module.symbol("checksum"))

    assert checksum(40960) == 52433920
    with pytest.raises(cudaemu.CudaError, match=r"InvalidValue(.|\n)*MaxDynamicSharedMemorySize, 40961\)"):
        checksum(40961)
    assert status(cudaFuncSetAttribute, kernel, MAX_DYNAMIC, 224257) == "cudaErrorInvalidValue"
    cudaFuncSetAttribute(kernel, MAX_DYNAMIC, 224256)
    assert checksum(224256) == 1571614080
    cudaFuncSetAttribute(kernel, MAX_DYNAMIC, 1000)
    assert status(checksum, 1001) == "cudaErrorInvalidValue"


def test_the_device_decides_how_much_there_is(program, status):
    cudaemu.use_device("t4")
    kernel = cudaemu.compile("__global__ void k() {}")["k"]
    assert status(cudaFuncSetAttribute, kernel, MAX_DYNAMIC, 65536) == "cudaSuccess"
    assert status(cudaFuncSetAttribute, kernel, MAX_DYNAMIC, 65537) == "cudaErrorInvalidValue"
    assert status(kernel.configure(2, 1, cluster=2)) == "cudaErrorInvalidClusterSize"


def test_a_stencil_keeps_its_weights_in_registers(program):
    kernel = program("laplacian")["laplacian"]
    found = cudaFuncGetAttributes(kernel)
    assert (found.constSizeBytes, found.localSizeBytes, found.numRegs) == (0, 0, 16)
    image, edges = np.fromfunction(np.multiply, (7, 10), dtype=np.uint8), np.zeros((7, 10), np.float32)
    image[2:5, 4:7] += 200
    kernel[(3, 2), (4, 4)](image, edges)
    assert edges[2].tolist() == [0, 0, 0, 400, -1000, -600, -1000, 400, 0, 0]


def test_name_and_parameters(program, status):
    module = program("name_and_parameters")
    assert cudaemu.cudaFuncGetName(module["image::blur<float, 3>"]) == "_ZN5image4blurIfLi3EEEvPKT_S1_"
    layout = [cudaemu.cudaFuncGetParamInfo(module["aggregates"], index) for index in range(5)]
    assert layout == [(0, 5), (16, 16), (32, 1), (48, 64), (112, 12)]
    assert status(cudaemu.cudaFuncGetParamInfo, module["aggregates"], 5) == "cudaErrorInvalidValue"


@pytest.mark.parametrize(
    ("attribute", "field", "accepted", "refused"),
    [
        (MAX_DYNAMIC, "maxDynamicSharedSizeBytes", [0, 49153, 232448], [232449, -1]),
        (CARVEOUT, "preferredShmemCarveout", [0, 33, 100, -1], [101, -2]),
        (Attribute.cudaFuncAttributeClusterDimMustBeSet, "clusterDimMustBeSet", [], [1, 0]),
        (Attribute.cudaFuncAttributeRequiredClusterWidth, "requiredClusterWidth", [2, 64, 0], [-1]),
        (Attribute.cudaFuncAttributeNonPortableClusterSizeAllowed, "nonPortableClusterSizeAllowed", [1, 2, -1], []),
        (Attribute.cudaFuncAttributeClusterSchedulingPolicyPreference, "clusterSchedulingPolicyPreference", [2], [3]),
    ],
)
def test_values_that_can_be_set(program, status, attribute, field, accepted, refused):
    kernel = program("cache_config")["kernel"]
    for value in accepted:
        cudaFuncSetAttribute(kernel, attribute, value)
        assert getattr(cudaFuncGetAttributes(kernel), field) == value
    before = cudaFuncGetAttributes(kernel)
    assert {status(cudaFuncSetAttribute, kernel, attribute, value) for value in refused} <= {"cudaErrorInvalidValue"}
    assert cudaFuncGetAttributes(kernel) == before


def test_ptx_newer_than_the_toolkit():
    kernel = cudaemu.load(".version 9.5\n.target sm_90\n.address_size 64\n.visible .entry empty() { ret; }")["empty"]
    assert cudaFuncGetAttributes(kernel).numRegs == 4
