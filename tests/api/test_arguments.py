"""Each argument reaches the kernel with the right bits, or is refused."""

import ctypes
import struct

import numpy as np
import pytest

import cudaemu

SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
struct Particle { float mass; double charge; };
enum Colour { red, green, blue };
typedef float real;

template <class T> __global__ void echo(T value, unsigned char* out) { memcpy(out, &value, sizeof value); }
extern "C" __global__ void scale(real* x, real factor) { x[threadIdx.x] *= factor; }
__global__ void first(const float4* rows, float* out) { *out = rows[1].x; }
__global__ void is_null(const int* pointer, bool* out) { *out = pointer == nullptr; }

#define DEFINE(name) extern "C" __global__ void name##_made(double* out) { *out = 7; }
DEFINE(macro)
"""
PARTICLE = np.dtype([("mass", "f4"), ("charge", "f8")], align=True)
ACCEPTED = [
    ("bool", True, b"\1"),
    ("signed char", -128, b"\x80"),
    ("unsigned short", 65535, b"\xff\xff"),
    ("int", -2, struct.pack("i", -2)),
    ("int", np.int64(5), struct.pack("i", 5)),
    ("int", np.int32(-6), struct.pack("i", -6)),
    ("unsigned long long", 2**64 - 1, b"\xff" * 8),
    ("float", 3, struct.pack("f", 3)),
    ("float", 0.1, struct.pack("f", 0.1)),
    ("float", np.float64(0.1), struct.pack("f", 0.1)),
    ("float", float("-inf"), struct.pack("f", float("-inf"))),
    ("double", np.float32(0.5), struct.pack("d", 0.5)),
    ("__half", 1.5, struct.pack("e", 1.5)),
    ("__nv_bfloat16", 1 + 3 / 256, struct.pack("H", 0x3F82)),  # Halfway between 0x3f81 and 0x3f82.
    ("int3", (1, 2, 3), struct.pack("3i", 1, 2, 3)),
    ("float2", 1 + 2j, struct.pack("2f", 1, 2)),
    ("Colour", 2, struct.pack("i", 2)),
]
REFUSED = [
    ("bool", 2, ValueError),
    ("signed char", 128, ValueError),
    ("unsigned short", -1, ValueError),
    ("int", 2**31, ValueError),
    ("int", 2**100, ValueError),
    ("int", 1.0, TypeError),
    ("int", np.zeros(1, np.int32), TypeError),
    ("unsigned long long", np.zeros(1, np.uint64), TypeError),
    ("float", 1e39, ValueError),
    ("float", "1", TypeError),
    ("float", 1j, TypeError),
    ("int3", (1, 2), ValueError),
    ("Particle", np.zeros((), [("mass", "f4"), ("charge", "f8")]), ValueError),
    ("Particle", (1.0, 2.0), TypeError),
]


@pytest.fixture(scope="module")
def module():
    return cudaemu.compile(SOURCE, names=sorted({f"echo<{type_}>" for type_, *_ in ACCEPTED + REFUSED}))


def echo(module, type_, value, size=16):
    out = np.zeros(size, np.uint8)
    module[f"echo<{type_}>"][1, 1](value, out)
    return out.tobytes()


@pytest.mark.parametrize(("type_", "value", "expected"), ACCEPTED)
def test_a_value_takes_the_type_of_its_parameter(module, type_, value, expected):
    assert echo(module, type_, value, len(expected)) == expected


@pytest.mark.parametrize(("type_", "value", "error"), REFUSED)
def test_a_value_that_does_not_fit_is_refused(module, type_, value, error):
    with pytest.raises(error, match=f"argument 1 of echo<{type_}>"):
        echo(module, type_, value)


def test_structures_come_from_numpy_and_ctypes(module):
    class Particle(ctypes.Structure):
        _fields_ = (("mass", ctypes.c_float), ("charge", ctypes.c_double))

    for value in (struct.pack("fd", 1.5, -2), Particle(1.5, -2), np.array([(1.5, -2)], PARTICLE)[0]):
        assert struct.unpack("fd", echo(module, "Particle", value)) == (1.5, -2)


def test_a_host_array_is_used_in_place(module):
    x = np.arange(8, dtype=np.float32)
    module["scale"][1, 4](x[2:6], 2)
    assert x.tolist() == [0, 1, 4, 6, 8, 10, 6, 7]


def test_a_tensor_is_used_in_place_through_dlpack(module):
    x = np.ones(4, np.float32)

    class Tensor:
        __dlpack__ = staticmethod(x.__dlpack__)
        __dlpack_device__ = staticmethod(x.__dlpack_device__)

    module["scale"][1, 4](Tensor(), 3)
    assert x.tolist() == [3, 3, 3, 3]


def test_vector_pointers_take_arrays_of_their_element(module):
    out = np.zeros(1, np.float32)
    module["first"][1, 1](np.arange(8, dtype=np.float32), out)
    assert out[0] == 4


def test_none_is_the_null_pointer(module):
    out = np.zeros(1, bool)
    module["is_null"][1, 1](None, out)
    assert out[0]


@pytest.mark.parametrize(
    ("array", "error", "message"),
    [
        (lambda: np.zeros(4), TypeError, "array of float32, not of float64"),
        (lambda: cudaemu.device_array(4, np.int32), TypeError, "array of float32, not of int32"),
        (lambda: np.zeros(4, ">f4"), TypeError, "byte order"),
        (lambda: np.zeros(8, np.float32)[::2], ValueError, "C-contiguous"),
        (lambda: np.zeros((2, 2), np.float32).T, ValueError, "C-contiguous"),
        (lambda: [0.0] * 4, TypeError, "takes an array"),
        (lambda: 4, TypeError, "takes an array"),
    ],
)
def test_an_array_that_would_be_misread_is_refused_by_an_extern_c_kernel(module, array, error, message):
    launch = module["scale"][1, 4]
    launch(cudaemu.to_device(np.zeros(4, np.float32)), 1.0)
    with pytest.raises(error, match=message):
        launch(array(), 1.0)


def test_the_types_of_a_kernel_that_a_macro_defines_are_known(module):
    assert module["macro_made"].signature == "macro_made(double*)"


def test_the_count_is_checked(module):
    with pytest.raises(TypeError, match=r"scale\(float\*, float\) takes 2 arguments, not 1"):
        module["scale"][1, 1](None)


@pytest.mark.parametrize(
    ("shape", "error"),
    [
        (1, TypeError),
        ((2.0, 1), TypeError),
        ((-1, 1), ValueError),
        ((1, (1, 1, 1, 1)), ValueError),
        ((1, 1, 0, 5), TypeError),
    ],
)
def test_a_malformed_launch_shape_is_refused(module, shape, error):
    with pytest.raises(error):
        module["scale"][shape]


def test_a_shape_that_the_device_refuses_gives_its_error(module):
    with pytest.raises(cudaemu.CudaError) as raised:
        module["scale"][1, 1025](None, 1.0)
    assert raised.value.code == cudaemu.cudaError_t.cudaErrorInvalidValue
