"""libcublas against NumPy."""

import itertools

import numpy as np
import pytest
from cublas.matrices import (
    ADJOINT,
    BF16,
    COMPUTE_16F,
    COMPUTE_32F,
    COMPUTE_32I,
    COMPUTE_TF32,
    F16,
    F32,
    F64,
    I8,
    I32,
    INVALID_VALUE,
    LEFT,
    LOWER,
    NONE,
    NOT_SUPPORTED,
    RIGHT,
    TRANSPOSE,
    TYPES,
    UPPER,
    apply,
    assert_close,
    get,
    pointers,
    put,
    random,
)

import cudaemu
from cudaemu import to_device

every_type = pytest.mark.parametrize("t", TYPES)


@every_type
@pytest.mark.parametrize("v2", ["_v2", "_v2_64"])
def test_vector_updates(blas, t, v2):
    x, y, (alpha,) = random(TYPES[t], 14, 7, 1)
    dx, dy = to_device(x), to_device(y)
    blas(f"{t}axpy{v2}", 7, alpha, dx, 2, dy, -1)
    blas(f"{t}scal{v2}", 7, alpha, dy, 1)
    expected = alpha * (y + alpha * x[::2][::-1])
    assert_close(dy.copy_to_host(), expected)
    blas(f"{t}swap{v2}", 7, dx, 1, dy, 1)
    blas(f"{t}copy{v2}", 7, dy, 1, dx[7:], 1)
    assert_close(dx.copy_to_host(), [*expected, *x[:7]])


@pytest.mark.parametrize(("t", "real"), [("S", "S"), ("D", "D"), ("C", "Sc"), ("Z", "Dz")])
def test_reductions(blas, t, real):
    x, y = random(TYPES[t], 50, 50)
    dx, dy = to_device(x), to_device(y)
    magnitudes = abs(x.real) + abs(x.imag)
    expected = {f"{real}nrm2_v2": np.linalg.norm(x), f"{real}asum_v2": magnitudes.sum()}
    expected[f"I{t.lower()}amax_v2"] = np.int32(magnitudes.argmax() + 1)
    expected[f"I{t.lower()}amin_v2_64"] = np.int64(magnitudes.argmin() + 1)
    for name, value in expected.items():
        result = np.full_like(value, -1)
        blas(name, 50, dx, 1, result)
        assert result == pytest.approx(value, rel=1e-5), name
    for name, value in ({"dot": x @ y} if t == real else {"dotu": x @ y, "dotc": x.conj() @ y}).items():
        result = np.zeros_like(value)
        blas(f"{t}{name}_v2", 50, dx, 1, dy, 1, result)
        assert_close(result, value)


def test_rotation_and_scaling_of_complex_vectors_by_real_numbers(blas):
    x, y = random(np.complex64, 5, 5)
    dx, dy = to_device(x), to_device(y)
    blas("Csrot_v2", 5, dx, 1, dy, 1, np.float32(0.6), np.float32(0.8))
    blas("Csscal_v2", 5, np.float32(2), dy, 1)
    assert_close(dx.copy_to_host(), 0.6 * x + 0.8 * y)
    assert_close(dy.copy_to_host(), 2 * (0.6 * y - 0.8 * x))


def test_scalars_on_the_device_are_read_in_stream_order(blas):
    (x,) = random(np.float32, 9)
    dx, scalar = to_device(x), to_device(np.zeros(1, np.float32))
    blas("SetPointerMode_v2", 1)
    blas("Snrm2_v2", 9, dx, 1, scalar)
    blas("Sscal_v2", 9, scalar, dx, 1)
    assert_close(dx.copy_to_host(), x * np.linalg.norm(x))


@every_type
@pytest.mark.parametrize("operation", [NONE, TRANSPOSE, ADJOINT])
def test_gemv(blas, t, operation):
    a, x, y, (alpha, beta) = random(TYPES[t], (2, 5, 3), (2, 3, 1), (2, 5, 1), 2)
    stored = apply(operation, a)
    m, n = stored.shape[1:]
    da, dx, (plain, listed, strided) = put(stored), put(x), (put(y) for _ in range(3))
    blas(f"{t}gemv_v2", operation, m, n, alpha, da, m, dx, 1, beta, plain, 1)
    blas(f"{t}gemvStridedBatched", operation, m, n, alpha, da, m, 15, dx, 1, 3, beta, strided, 1, 5, 2)
    pa, px, py = pointers(da), pointers(dx), pointers(listed)
    blas(f"{t}gemvBatched", operation, m, n, alpha, pa, m, px, 1, beta, py, 1, 2)
    expected = alpha * a @ x + beta * y
    assert_close(get(plain), [expected[0], y[1]])
    assert_close(get(listed), expected)
    assert_close(get(strided), expected)


@pytest.mark.parametrize(("t", "symmetric", "ger", "syr"), [("D", "sy", "ger", "syr"), ("Z", "he", "gerc", "her")])
def test_symmetric_and_outer_products(blas, t, symmetric, ger, syr):
    a, x, y, b, (alpha,) = random(TYPES[t], (4, 4), (4, 1), (4, 1), (4, 3), 1)
    a += a.conj().T
    dx, dy, db, half, zero = put(x), put(y), put(b), put(np.tril(a)), TYPES[t](0)
    xh, yh = x.conj().T, y.conj().T
    for name, before, arguments, expected in [
        (f"{symmetric}mv", y, (LOWER, 4, alpha, half, 4, dx, 1, zero), alpha * a @ x),
        (f"{symmetric}mm", b, (LEFT, LOWER, 4, 3, alpha, half, 4, db, 4, zero), alpha * a @ b),
        (
            f"{symmetric}rk",
            np.triu(a),
            (UPPER, NONE, 4, 3, alpha.real, db, 4, zero),
            np.triu(alpha.real * b @ b.conj().T),
        ),
        (ger, a, (4, 4, alpha, dx, 1, dy, 1), a + alpha * x @ yh),
        (syr, a, (UPPER, 4, alpha.real, dx, 1), a + np.triu(alpha.real * x @ xh)),
        (f"{syr}2", a, (LOWER, 4, alpha, dx, 1, dy, 1), a + np.tril(alpha * x @ yh + alpha.conj() * y @ xh)),
    ]:
        out = put(before)
        blas(f"{t}{name}_v2", *arguments, out, 1 if name.endswith("mv") else 4)
        assert_close(get(out), expected)


@every_type
def test_triangular_products_and_solves(blas, t):
    a, b, x, (alpha,) = random(TYPES[t], (4, 4), (3, 4), (4, 1), 1)
    a += 4 * np.eye(4)
    da, db, dc, dx = put(a), put(b), put(np.zeros_like(b)), put(x)
    blas(f"{t}trmm_v2", RIGHT, UPPER, ADJOINT, 0, 3, 4, alpha, da, 4, db, 3, dc, 3)
    assert_close(get(dc), alpha * b @ np.triu(a).conj().T)
    blas(f"{t}trsm_v2", RIGHT, UPPER, ADJOINT, 0, 3, 4, 1 / alpha, da, 4, dc, 3)
    assert_close(get(dc), b)
    blas(f"{t}trmv_v2", LOWER, NONE, 1, 4, da, 4, dx, 1)
    assert_close(get(dx), x + np.tril(a, -1) @ x)
    blas(f"{t}trsv_v2", LOWER, NONE, 1, 4, da, 4, dx, 1)
    assert_close(get(dx), x)


@every_type
def test_gemm(blas, t):
    a, b, c, (alpha, beta) = random(TYPES[t], (2, 5, 3), (2, 3, 4), (2, 7, 4), 2)
    expected = c.copy()
    expected[:, :5] = alpha * a @ b + beta * c[:, :5]
    for first, second in itertools.product([NONE, TRANSPOSE, ADJOINT], repeat=2):
        da, db, (plain, listed, strided) = put(apply(first, a)), put(apply(second, b)), (put(c) for _ in range(3))
        head, lda, ldb = (first, second, 5, 4, 3, alpha), da.shape[2], db.shape[2]
        blas(f"{t}gemm_v2", *head, da, lda, db, ldb, beta, plain, 7)
        blas(f"{t}gemmStridedBatched", *head, da, lda, 15, db, ldb, 12, beta, strided, 7, 28, 2)
        pa, pb, pc = pointers(da), pointers(db), pointers(listed)
        blas(f"{t}gemmBatched_64", *head, pa, lda, pb, ldb, beta, pc, 7, 2)
        assert_close(get(plain), [expected[0], c[1]])
        assert_close(get(listed), expected)
        assert_close(get(strided), expected)


def test_operands_that_are_scaled_by_zero_are_not_read(blas):
    eye, c = put(np.eye(2)), put(np.full((2, 2), np.nan))
    blas("Dgemm_v2", NONE, NONE, 2, 2, 2, np.float64(1), eye, 2, eye, 2, np.float64(0), c, 2)
    blas("Dgemm_v2", NONE, NONE, 2, 2, 2, np.float64(0), 0, 2, 0, 2, np.float64(3), c, 2)
    assert_close(get(c), 3 * np.eye(2))


def stored_as(code, values):
    if code == BF16:
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return values.astype({F32: np.float32, F16: np.float16, I8: np.int8, I32: np.int32}[code])


@pytest.mark.parametrize(
    ("compute", "scale", "inputs", "output"),
    [
        (COMPUTE_16F, np.float16, F16, F16),
        (COMPUTE_32F, np.float32, F16, F32),
        (COMPUTE_32F, np.float32, BF16, BF16),
        (COMPUTE_32F, np.float32, I8, F32),
        (COMPUTE_32I, np.int32, I8, I32),
        (COMPUTE_TF32, np.float32, F32, F32),
    ],
)
def test_gemm_of_mixed_types(blas, compute, scale, inputs, output):
    """Small integers are exact in every type."""
    a, b, c = (np.round(4 * values) for values in random(np.float64, (4, 4), (4, 8), (4, 8)))
    da, db, dc = put(stored_as(inputs, a)), put(stored_as(inputs, b)), put(stored_as(output, c))
    blas(
        "GemmEx",
        TRANSPOSE,
        NONE,
        4,
        8,
        4,
        scale(2),
        da,
        inputs,
        4,
        db,
        inputs,
        4,
        scale(-1),
        dc,
        output,
        4,
        compute,
        -1,
    )
    np.testing.assert_array_equal(get(dc), stored_as(output, 2 * a.T @ b - c))


@every_type
def test_sums_and_diagonal_products(blas, t):
    a, b, x, (alpha, beta) = random(TYPES[t], (3, 5), (5, 3), 3, 2)
    da, db, dx, dc = put(a), put(b), to_device(x), put(a)
    blas(f"{t}geam", NONE, ADJOINT, 3, 5, alpha, da, 3, beta, db, 5, dc, 3)
    assert_close(get(dc), alpha * a + beta * b.conj().T)
    blas(f"{t}dgmm", LEFT, 3, 5, da, 3, dx, -1, dc, 3)
    assert_close(get(dc), x[::-1, None] * a)


@every_type
@pytest.mark.parametrize("pivoting", [True, False])
def test_lu(blas, t, pivoting):
    a, b = random(TYPES[t], (3, 4, 4), (3, 4, 2))
    a += 4 * (np.eye(4)[::-1] if pivoting else np.eye(4))
    a[2, :, 1] = 0
    da, db, dc, info = put(a), put(b), put(a), to_device(np.full(3, -1, np.int32))
    pa, pb, pc, pivots = pointers(da), pointers(db), pointers(dc), cudaemu.device_array(12, np.int32) if pivoting else 0
    blas(f"{t}getrfBatched", 4, pa, 4, pivots, info, 3)
    assert info.copy_to_host().tolist() == [0, 0, 2]
    blas(f"{t}getrsBatched", TRANSPOSE, 4, 2, pa, 4, pivots, pb, 4, np.zeros(1, np.int32), 2)
    blas(f"{t}getriBatched", 4, pa, 4, pivots, pc, 4, info, 2)
    assert_close(get(db)[:2], np.linalg.solve(a[:2].mT, b[:2]))
    assert_close(get(dc)[:2], np.linalg.inv(a[:2]))


def test_strided_copies(blas):
    host, device, back = np.arange(12.0), to_device(np.zeros(6)), np.zeros(6)
    assert blas.status("SetMatrix", 2, 3, 8, host, 4, device, 2) == 0
    assert blas.status("GetVector", 3, 8, device, 2, back, 1) == 0
    assert device.copy_to_host().tolist() == [0, 1, 4, 5, 8, 9]
    assert back.tolist() == [0, 4, 8, 0, 0, 0]


def test_xt_multiplies_host_memory(blas):
    a, b, c = random(np.float64, (3, 3), (3, 3), (3, 3))
    handle = blas.create("XtCreate")
    assert blas.status("XtDeviceSelect", handle, 1, np.int32(0)) == 0
    assert blas.status("XtDgemm", handle, NONE, NONE, 3, 3, 3, np.float64(1), a, 3, b, 3, np.float64(0), c, 3) == 0
    assert_close(c, b @ a)


def test_bad_arguments_are_explained_and_change_nothing(blas, capfd):
    one, c = np.float32(1), put(np.ones((3, 3), np.float32))
    assert blas.status("Sgemm_v2", blas.handle, NONE, NONE, 3, 3, 3, one, c, 2, c, 3, one, c, 3) == INVALID_VALUE
    assert blas.status("Sscal_v2", blas.handle, 9, c, c, 1) == INVALID_VALUE
    assert blas.status("Sscal_v2", 0, 9, one, c, 1) == 1
    mixed = (NONE, NONE, 1, 1, 1, one, c, F32, 1, c, F64, 1, one, c, F32, 1, COMPUTE_32F, -1)
    assert blas.status("GemmEx", blas.handle, *mixed) == NOT_SUPPORTED
    messages = capfd.readouterr().err
    assert "cublasSgemm_v2: A has 3 rows but a leading dimension of 2" in messages
    assert "alpha is in device memory, but the pointer mode is host" in messages
    assert (get(c) == 1).all()


@pytest.mark.parametrize(
    ("operand", "explanation"),
    [(to_device, "just past the end of a 32-byte allocation"), (np.asarray, "in ordinary host memory")],
)
def test_an_operand_outside_its_allocation_is_a_fault(blas, operand, explanation):
    x, y = operand(np.ones(8, np.float32)), to_device(np.zeros(9, np.float32))
    blas("Saxpy_v2", 9, np.float32(1), x, 1, y, 1)
    with pytest.raises(cudaemu.CudaError, match=f"cublasSaxpy_v2 reads x .*{explanation}") as raised:
        cudaemu.cudaDeviceSynchronize()
    assert raised.value.code == cudaemu.cudaError_t.cudaErrorIllegalAddress
    assert not y.copy_to_host().any()
