// Routines on a matrix and vectors.
#include "abi/cublas/api.h"

namespace cudaemu::blas {
namespace {

using enum Access;

Operand strided(const Call& call, const char* name, Access access, Batch batch, int length, int increment) {
    expect(increment != 0, "an increment is zero");
    return call.vector(name, access, batch, length, increment);
}

void multiply(const Call& call, Operation trans, int m, int n, Pointer alpha, Batch a, int lda, Batch x, int incx,
              Pointer beta, Batch y, int incy, int count) {
    const auto [rows, columns] = trans == Operation::none ? std::pair(m, n) : std::pair(n, m);
    const Operand factor = call.matrix("A", read, a, rows, columns, lda, trans);
    call.forward_batch(count, letter(trans), m, n, call.scalar("alpha", alpha), factor,
                       strided(call, "x", read, x, columns, incx), call.scalar("beta", beta),
                       strided(call, "y", update, y, rows, incy));
}

void gemv(const Call& call, Operation trans, int m, int n, Pointer alpha, Pointer a, int lda, Pointer x, int incx,
          Pointer beta, Pointer y, int incy) {
    multiply(call, trans, m, n, alpha, a, lda, x, incx, beta, y, incy, 1);
}

void gemv_batched(const Call& call, Operation trans, int m, int n, Pointer alpha, Pointer a, int lda, Pointer x,
                  int incx, Pointer beta, Pointer y, int incy, int count) {
    multiply(call, trans, m, n, alpha, Batch::listed(a), lda, Batch::listed(x), incx, beta, Batch::listed(y), incy,
             count);
}

void gemv_strided(const Call& call, Operation trans, int m, int n, Pointer alpha, Pointer a, int lda, Stride a_stride,
                  Pointer x, int incx, Stride x_stride, Pointer beta, Pointer y, int incy, Stride y_stride, int count) {
    multiply(call, trans, m, n, alpha, {a, a_stride}, lda, {x, x_stride}, incx, beta, {y, y_stride}, incy, count);
}

void ger(const Call& call, int m, int n, Pointer alpha, Pointer x, int incx, Pointer y, int incy, Pointer a, int lda) {
    call.forward(m, n, call.scalar("alpha", alpha), strided(call, "x", read, x, m, incx),
                 strided(call, "y", read, y, n, incy), call.matrix("A", update, a, m, n, lda));
}

void symv(const Call& call, Triangle uplo, int n, Pointer alpha, Pointer a, int lda, Pointer x, int incx, Pointer beta,
          Pointer y, int incy) {
    call.forward(letter(uplo), n, call.scalar("alpha", alpha), call.matrix("A", read, a, n, n, lda),
                 strided(call, "x", read, x, n, incx), call.scalar("beta", beta),
                 strided(call, "y", update, y, n, incy));
}

void syr(const Call& call, Triangle uplo, int n, Pointer alpha, Pointer x, int incx, Pointer a, int lda) {
    call.forward(letter(uplo), n, call.scalar("alpha", alpha, real_part(call.type)),
                 strided(call, "x", read, x, n, incx), call.matrix("A", update, a, n, n, lda));
}

void syr2(const Call& call, Triangle uplo, int n, Pointer alpha, Pointer x, int incx, Pointer y, int incy, Pointer a,
          int lda) {
    call.forward(letter(uplo), n, call.scalar("alpha", alpha), strided(call, "x", read, x, n, incx),
                 strided(call, "y", read, y, n, incy), call.matrix("A", update, a, n, n, lda));
}

void triangular(const Call& call, Triangle uplo, Operation trans, Diagonal diag, int n, Pointer a, int lda, Pointer x,
                int incx) {
    const Operand factor = call.matrix("A", read, a, n, n, lda, trans);
    call.forward(letter(uplo), letter(trans), letter(diag), n, factor, strided(call, "x", update, x, n, incx));
}

}  // namespace

CUBLAS_ALL(gemv_v2, gemv)
CUBLAS_ALL(gemvBatched, gemv_batched)
CUBLAS_ALL(gemvStridedBatched, gemv_strided)
CUBLAS_REAL(ger_v2, ger)
CUBLAS_COMPLEX(geru_v2, ger)
CUBLAS_COMPLEX(gerc_v2, ger)
CUBLAS_REAL(symv_v2, symv)
CUBLAS_COMPLEX(hemv_v2, symv)
CUBLAS_REAL(syr_v2, syr)
CUBLAS_COMPLEX(her_v2, syr)
CUBLAS_REAL(syr2_v2, syr2)
CUBLAS_COMPLEX(her2_v2, syr2)
CUBLAS_ALL(trmv_v2, triangular)
CUBLAS_ALL(trsv_v2, triangular)

}  // namespace cudaemu::blas
