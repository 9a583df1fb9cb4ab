"""NumPy's matrices as cuBLAS stores them."""

import numpy as np

import cudaemu

TYPES = {"S": np.float32, "D": np.float64, "C": np.complex64, "Z": np.complex128}
NONE, TRANSPOSE, ADJOINT = range(3)
LOWER, UPPER = LEFT, RIGHT = range(2)
INVALID_VALUE, NOT_SUPPORTED = 7, 15
F32, F64, F16, I8, I32, BF16 = 0, 1, 2, 3, 10, 14
COMPUTE_16F, COMPUTE_32F, COMPUTE_32I, COMPUTE_TF32 = 64, 68, 72, 77


def random(dtype, *shapes):
    generator = np.random.default_rng(1)
    imaginary = 1j if np.issubdtype(dtype, np.complexfloating) else 0
    return [(generator.uniform(-1, 1, s) + imaginary * generator.uniform(-1, 1, s)).astype(dtype) for s in shapes]


def put(matrices):
    return cudaemu.to_device(np.ascontiguousarray(matrices.mT))


def get(matrices):
    return matrices.copy_to_host().mT


def pointers(batch):
    return cudaemu.to_device(np.array([batch[member].address for member in range(len(batch))]))


def apply(operation, matrices):
    return [matrices, matrices.mT, matrices.conj().mT][operation]


def assert_close(got, expected, tolerance=None):
    tolerance = tolerance or 100 * np.finfo(got.dtype).eps
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)
