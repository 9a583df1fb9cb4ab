"""The scenarios of tests/programs/functions that concern calls, through the facade."""

import ctypes

import numpy as np
import pytest

import cudaemu
from cudaemu import cudaMemcpyFromSymbol, cudaMemcpyToSymbol


@pytest.mark.parametrize(("name", "expected"), [("add", 15.75), ("fmaxf", 9), ("fminf", -6)])
def test_a_captured_pointer_is_a_kernel_argument(program, name, expected):
    module, result = program("device_function_pointer"), np.zeros(1, np.float32)
    operation = cudaMemcpyFromSymbol(module.symbol(f"{name}_address"))
    assert operation == module.function_table[name]
    module["fold"][1, 8](operation, result)
    assert result[0] == expected


def test_tables(program):
    module = program("function_pointer_tables")

    def results(kernel, *arguments):
        module[kernel][1, 6](*arguments)
        return cudaMemcpyFromSymbol(module.symbol("results")).tolist()

    assert results("call_global") == [20, 121, -12, 26, 196, -15]
    assert results("call_constant") == [-10, 22, 144, -13, 28, 225]
    assert results("compare_with_square") == [0, 1, 0, 0, 1, 0]
    table = cudaMemcpyFromSymbol(module.symbol("global_table"))
    assert [function.name for function in table] == ["twice", "square", "negate"]
    assert results("call_table", cudaemu.to_device(table[::-1])) == [-10, 121, 24, -13, 196, 30]
    assert results("call_chosen") == [0] * 6
    cudaMemcpyToSymbol(module.symbol("chosen"), table[1])
    assert results("call_chosen") == [100, 121, 144, 169, 196, 225]


def test_operations_known_at_compile_time(program):
    module = program("functions_as_template_arguments")
    module["map_function"][1, 4]()
    assert cudaMemcpyFromSymbol(module.symbol("results")).tolist() == [1, 8, 27, 64]
    module["map<AddOffset>"][1, 4](np.array((100,), [("offset", np.int32)])[()])
    assert cudaMemcpyFromSymbol(module.symbol("results")).tolist() == [101, 102, 103, 104]


def test_a_host_function_is_no_use_to_a_kernel(program):
    module = program("host_function_address")
    advice = r"IllegalAddress(.|\n)*host (.|\n)*cudaMemcpyFromSymbol"
    with pytest.raises(cudaemu.CudaError, match=advice):
        module["apply"][1, 1](max, 2, 7)

    tables = program("function_pointer_tables")
    host_addresses = np.full(3, ctypes.cast(ctypes.CDLL(None).abs, ctypes.c_void_p).value, np.uint64)
    with pytest.raises(cudaemu.CudaError, match=advice):
        tables["call_table"][1, 6](host_addresses)

    module["apply_directly"][1, 1](2, 7)
    assert cudaMemcpyFromSymbol(module.symbol("result")) == 7


@pytest.mark.parametrize("name", ["reference_arguments", "reference_arguments_debug"])
def test_references_through_nested_calls(program, name):
    out = np.zeros((3, 6), np.float32)
    program(name)["kernel"][1, 3](out, 20)
    assert out[0].tolist() == [4.5, -6, 5, 20, 100, 100.5]
