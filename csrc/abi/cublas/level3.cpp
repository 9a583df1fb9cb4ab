// Routines on matrices, other than gemm.
#include "abi/cublas/api.h"

namespace cudaemu::blas {
namespace {

using enum Access;

Operand square(const Call& call, Batch a, Side side, int m, int n, int lda, Operation trans = Operation::none) {
    const int order = side == Side::left ? m : n;
    return call.matrix("A", read, a, order, order, lda, trans);
}

void symm(const Call& call, Side side, Triangle uplo, int m, int n, Pointer alpha, Pointer a, int lda, Pointer b,
          int ldb, Pointer beta, Pointer c, int ldc) {
    call.forward(letter(side), letter(uplo), m, n, call.scalar("alpha", alpha), square(call, a, side, m, n, lda),
                 call.matrix("B", read, b, m, n, ldb), call.scalar("beta", beta),
                 call.matrix("C", update, c, m, n, ldc));
}

template <bool hermitian>
void syrk(const Call& call, Triangle uplo, Operation trans, int n, int k, Pointer alpha, Pointer a, int lda,
          Pointer beta, Pointer c, int ldc) {
    const Type real = real_part(call.type), scale = hermitian ? real : call.type;
    const Operand factor = call.matrix("A", read, a, n, k, lda, trans);
    expect(call.type == real || trans != (hermitian ? Operation::transpose : Operation::adjoint),
           "syrk cannot conjugate, and herk must");
    call.forward(letter(uplo), letter(trans), n, k, call.scalar("alpha", alpha, scale), factor,
                 call.scalar("beta", beta, scale), call.matrix("C", update, c, n, n, ldc));
}

void triangular(const Call& call, Side side, Triangle uplo, Operation trans, Diagonal diag, int m, int n, Pointer alpha,
                Batch a, int lda, Batch b, int ldb, int count) {
    const Operand factor = square(call, a, side, m, n, lda, trans);
    call.forward_batch(count, letter(side), letter(uplo), letter(trans), letter(diag), m, n,
                       call.scalar("alpha", alpha), factor, call.matrix("B", update, b, m, n, ldb));
}

void trsm(const Call& call, Side side, Triangle uplo, Operation trans, Diagonal diag, int m, int n, Pointer alpha,
          Pointer a, int lda, Pointer b, int ldb) {
    triangular(call, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb, 1);
}

void trsm_batched(const Call& call, Side side, Triangle uplo, Operation trans, Diagonal diag, int m, int n,
                  Pointer alpha, Pointer a, int lda, Pointer b, int ldb, int count) {
    triangular(call, side, uplo, trans, diag, m, n, alpha, Batch::listed(a), lda, Batch::listed(b), ldb, count);
}

// Unlike BLAS's, it leaves B alone and writes C.
void trmm(const Call& call, Side side, Triangle uplo, Operation trans, Diagonal diag, int m, int n, Pointer alpha,
          Pointer a, int lda, Pointer b, int ldb, Pointer c, int ldc) {
    const Operand factor = square(call, a, side, m, n, lda, trans);
    const Operand source = call.matrix("B", read, b, m, n, ldb), target = call.matrix("C", write, c, m, n, ldc);
    const Scalar scale = call.scalar("alpha", alpha);
    const char options[] = {letter(side), letter(uplo), letter(trans), letter(diag)};
    call.queue(1, [=, function = call.routine()](const Memory& memory) {
        const View from = memory(source), to = memory(target);
        to.assign(from);
        fortran(function, options[0], options[1], options[2], options[3], m, n, Packed(to.type, memory(scale)),
                memory(factor), to);
    });
}

void geam(const Call& call, Operation transa, Operation transb, int m, int n, Pointer alpha, Pointer a, int lda,
          Pointer beta, Pointer b, int ldb, Pointer c, int ldc) {
    expect(
        (a != c || (lda == ldc && transa == Operation::none)) && (b != c || (ldb == ldc && transb == Operation::none)),
        "an operand that is also C must have C's layout");
    const Operand left = call.matrix("A", read, a, m, n, lda, transa),
                  right = call.matrix("B", read, b, m, n, ldb, transb);
    const Operand target = call.matrix("C", write, c, m, n, ldc);
    const Scalar left_scale = call.scalar("alpha", alpha), right_scale = call.scalar("beta", beta);
    call.queue(1, [=](const Memory& memory) {
        // An operand need not be valid if its scale is zero.
        const auto term = [&](const Scalar& scalar, const Operand& operand, Operation operation) {
            const Number scale = memory(scalar);
            const View view = scale == 0.0 ? View{nullptr, operand.type, 0, 0, 1} : memory(operand);
            return [=](int row, int column) { return view.data ? scale * view.get(row, column, operation) : Number{}; };
        };
        const auto first = term(left_scale, left, transa), second = term(right_scale, right, transb);
        memory(target).fill([&](int row, int column) { return first(row, column) + second(row, column); });
    });
}

void dgmm(const Call& call, Side side, int m, int n, Pointer a, int lda, Pointer x, int incx, Pointer c, int ldc) {
    const bool by_row = letter(side) == 'L';
    const Operand source = call.matrix("A", read, a, m, n, lda), target = call.matrix("C", write, c, m, n, ldc);
    const Operand diagonal = call.vector("x", read, x, by_row ? m : n, incx);
    call.queue(1, [=](const Memory& memory) {
        const View from = memory(source), scales = memory(diagonal);
        memory(target).fill(
            [&](int row, int column) { return from.get(row, column) * scales.get(0, by_row ? row : column); });
    });
}

}  // namespace

CUBLAS_ALL(symm_v2, symm)
CUBLAS_COMPLEX(hemm_v2, symm)
CUBLAS_ALL(syrk_v2, syrk<false>)
CUBLAS_COMPLEX(herk_v2, syrk<true>)
CUBLAS_ALL(trsm_v2, trsm)
CUBLAS_ALL(trsmBatched, trsm_batched)
CUBLAS_ALL(trmm_v2, trmm)
CUBLAS_ALL(geam, geam)
CUBLAS_ALL(dgmm, dgmm)

}  // namespace cudaemu::blas
