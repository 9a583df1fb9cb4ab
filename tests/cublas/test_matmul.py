"""cuBLASLt against NumPy."""

import numpy as np
import pytest
from cublas.matrices import COMPUTE_32F, F32, INVALID_VALUE, TRANSPOSE, assert_close, get, put, random

from cudaemu import to_device

ORDER, BATCH_COUNT, BATCH_STRIDE = 1, 5, 6
TRANSA, EPILOGUE, BIAS, AUXILIARY, AUXILIARY_LEADING = 3, 7, 8, 11, 12
A, B, C, BIASES = random(np.float32, (8, 5), (5, 3), (8, 3), (8, 1))
PRODUCT = 2 * A @ B + C


def describe(light, kind, arguments, attributes):
    descriptor = light.create(f"{kind}Create", *arguments)
    for attribute, value in attributes.items():
        assert light.status(f"{kind}SetAttribute", descriptor, attribute, value, value.nbytes) == 0
    return descriptor


def matmul(light, attributes, a=A, b=B, c=C, row_major=False):
    operands = []
    for matrix in (a, b, c, np.full_like(c, np.nan)):
        rows, columns = matrix.shape[-2:]
        settings = {ORDER: np.int32(row_major), BATCH_STRIDE: np.int64(rows * columns)}
        settings[BATCH_COUNT] = np.int32(matrix.size // (rows * columns))
        layout = describe(light, "MatrixLayout", (F32, rows, columns, columns if row_major else rows), settings)
        operands += [to_device(np.ascontiguousarray(matrix)) if row_major else put(matrix), layout]
    descriptor = describe(light, "MatmulDesc", (COMPUTE_32F, F32), attributes)
    heuristic, count, preference = (
        np.zeros(12, np.uint64),
        np.zeros(1, np.int32),
        light.create("MatmulPreferenceCreate"),
    )
    if status := light.status(
        "MatmulAlgoGetHeuristic", light.handle, descriptor, *operands[1::2], preference, 1, heuristic, count
    ):
        return status
    assert count == 1
    light("Matmul", descriptor, np.float32(2), *operands[:4], np.float32(1), *operands[4:], heuristic, 0, 0, 0)
    return operands[6].copy_to_host() if row_major else get(operands[6])


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


@pytest.mark.parametrize("row_major", [False, True])
def test_batches_in_either_order(light, row_major):
    a, b, c = random(np.float32, (2, 5, 8), (2, 5, 3), (2, 8, 3))
    assert_close(matmul(light, {TRANSA: np.int32(TRANSPOSE)}, a, b, c, row_major), 2 * a.mT @ b + c)


def test_sizes_must_agree(light):
    assert matmul(light, {TRANSA: np.int32(TRANSPOSE)}) == INVALID_VALUE


@pytest.mark.parametrize(
    ("epilogue", "expected"),
    [(2, np.maximum(PRODUCT, 0)), (4, PRODUCT + BIASES), (32, gelu(PRODUCT)), (36, gelu(PRODUCT + BIASES))],
)
def test_bias_and_activations(light, epilogue, expected):
    bias = put(BIASES)
    assert_close(matmul(light, {EPILOGUE: np.int32(epilogue), BIAS: np.int64(bias.address)}), expected)


@pytest.mark.parametrize(
    ("forward", "backward", "function"), [(134, 152, lambda x: np.maximum(x, 0)), (164, 208, gelu)]
)
def test_gradients_use_what_the_forward_pass_saved(light, forward, backward, function):
    bias, saved = put(BIASES), put(np.zeros((128, 3), np.float32))
    shared = {BIAS: np.int64(bias.address), AUXILIARY: np.int64(saved.address), AUXILIARY_LEADING: np.int64(128)}
    x = (PRODUCT + BIASES).astype(np.float64)
    assert_close(matmul(light, shared | {EPILOGUE: np.int32(forward)}), function(x))
    gradient = PRODUCT * (function(x + 1e-6) - function(x - 1e-6)) / 2e-6
    assert_close(matmul(light, shared | {EPILOGUE: np.int32(backward)}), gradient)
    assert_close(get(bias)[:, 0], gradient.sum(axis=1))


@pytest.mark.parametrize(("epilogue", "expected"), [(256, A.sum(axis=1)), (512, B.sum(axis=0))])
def test_sums_of_a_factor(light, epilogue, expected):
    sums = to_device(np.zeros_like(expected))
    assert_close(matmul(light, {EPILOGUE: np.int32(epilogue), BIAS: np.int64(sums.address)}), PRODUCT)
    assert_close(sums.copy_to_host(), expected)
