// Batched LU factorisation, and the solves and inverses that use it.
#include <algorithm>
#include <numeric>
#include <vector>

#include "abi/cublas/api.h"

namespace cudaemu::blas {
namespace {

using enum Access;

// `length` integers for each member of the batch. Empty if the pointer is null.
Operand integers(const char* name, Access access, Pointer pointer, int length) {
    return vector(name, access, Type::i32, {pointer, length}, pointer ? length : 0);
}

// The position of the first zero on the diagonal, counted from 1, or else 0.
int first_zero_pivot(const View& factors) {
    for (int i = 0; i < factors.rows; ++i)
        if (factors.get(i, i) == 0.0) return i + 1;
    return 0;
}

// LAPACK always pivots.
void factorise_without_pivoting(const View& a) {
    for (int pivot = 0; pivot < a.rows && a.get(pivot, pivot) != 0.0; ++pivot) {
        for (int row = pivot + 1; row < a.rows; ++row) a.set(row, pivot, a.get(row, pivot) / a.get(pivot, pivot));
        for (int column = pivot + 1; column < a.rows; ++column)
            for (int row = pivot + 1; row < a.rows; ++row)
                a.set(row, column, a.get(row, column) - a.get(row, pivot) * a.get(pivot, column));
    }
}

void solve(Operation trans, const View& factors, const View& pivots, const View& sides) {
    std::vector<int> rows(factors.rows);
    std::iota(rows.begin(), rows.end(), 1);
    if (pivots.data) std::copy_n(reinterpret_cast<const int*>(pivots.data), rows.size(), rows.begin());
    require(std::ranges::all_of(rows, [&](int row) { return row >= 1 && row <= factors.rows; }),
            cudaErrorIllegalAddress, "out-of-bounds: a pivot that was given to cuBLAS is no row of its matrix");
    int info = 0;
    fortran(find_routine(typed_name(factors.type, "getrs")), letter(trans), factors.rows, sides.columns, factors,
            rows.data(), sides, &info);
}

void getrf(const Call& call, int n, Pointer a, int lda, Pointer pivot_array, Pointer info_array, int count) {
    const Operand target = call.matrix("A", update, Batch::listed(a), n, n, lda);
    const Operand pivots = integers("the pivots", write, pivot_array, n),
                  infos = integers("info", write, info_array, 1);
    call.queue(count, [=, function = call.routine()](const Memory& memory) {
        const View factors = memory(target);
        int info = 0;
        if (pivot_array)
            fortran(function, n, n, factors, memory(pivots).data, &info);
        else
            factorise_without_pivoting(factors);
        if (info_array) memory(infos).set(0, 0, first_zero_pivot(factors));
    });
}

void getrs(const Call& call, Operation trans, int n, int columns, Pointer a, int lda, Pointer pivot_array, Pointer b,
           int ldb, int* info, int count) {
    const Operand factors = call.matrix("A", read, Batch::listed(a), n, n, lda, trans);
    const Operand sides = call.matrix("B", update, Batch::listed(b), n, columns, ldb);
    const Operand pivots = integers("the pivots", read, pivot_array, n);
    output(info) = 0;
    call.queue(count, [=](const Memory& memory) { solve(trans, memory(factors), memory(pivots), memory(sides)); });
}

void getri(const Call& call, int n, Pointer a, int lda, Pointer pivot_array, Pointer c, int ldc, Pointer info_array,
           int count) {
    const Operand source = call.matrix("A", read, Batch::listed(a), n, n, lda);
    const Operand target = call.matrix("C", write, Batch::listed(c), n, n, ldc);
    const Operand pivots = integers("the pivots", read, pivot_array, n), infos = integers("info", write, info_array, 1);
    call.queue(count, [=](const Memory& memory) {
        const View factors = memory(source), inverse = memory(target);
        inverse.fill([](int row, int column) { return row == column ? 1.0 : 0.0; });
        solve(Operation::none, factors, memory(pivots), inverse);
        if (info_array) memory(infos).set(0, 0, first_zero_pivot(factors));
    });
}

}  // namespace

// These have no twins with 64-bit sizes.
#define CUBLAS_FACTORISATIONS(letter, type)                        \
    CUBLAS_ENTRY(cublas##letter##getrfBatched, type, false, getrf) \
    CUBLAS_ENTRY(cublas##letter##getrsBatched, type, false, getrs) \
    CUBLAS_ENTRY(cublas##letter##getriBatched, type, false, getri)

CUBLAS_FACTORISATIONS(S, f32)
CUBLAS_FACTORISATIONS(D, f64)
CUBLAS_FACTORISATIONS(C, c32)
CUBLAS_FACTORISATIONS(Z, c64)

}  // namespace cudaemu::blas
