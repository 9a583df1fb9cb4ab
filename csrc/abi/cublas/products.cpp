// gemm, in all its forms.
#include "abi/cublas/api.h"
#include "blas/gemm.h"

namespace cudaemu::blas {
namespace {

enum class Algorithm : int {};

struct Factor {
    Batch batch;
    Type type;
    int leading;
};

void multiply(const Call& call, Type scale, Operation transa, Operation transb, int m, int n, int k, Pointer alpha,
              Factor a, Factor b, Pointer beta, Factor c, int count) {
    call.queue(count, Gemm{transa, transb, call.scalar("alpha", alpha, scale), call.scalar("beta", beta, scale),
                           matrix("A", Access::read, a.type, a.batch, m, k, a.leading, transa),
                           matrix("B", Access::read, b.type, b.batch, k, n, b.leading, transb),
                           matrix("C", Access::read, c.type, c.batch, m, n, c.leading),
                           matrix("C", Access::write, c.type, c.batch, m, n, c.leading)});
}

void gemm_strided(const Call& call, Operation transa, Operation transb, int m, int n, int k, Pointer alpha, Pointer a,
                  int lda, Stride a_stride, Pointer b, int ldb, Stride b_stride, Pointer beta, Pointer c, int ldc,
                  Stride c_stride, int count) {
    multiply(call, call.type, transa, transb, m, n, k, alpha, {{a, a_stride}, call.type, lda},
             {{b, b_stride}, call.type, ldb}, beta, {{c, c_stride}, call.type, ldc}, count);
}

void gemm(const Call& call, Operation transa, Operation transb, int m, int n, int k, Pointer alpha, Pointer a, int lda,
          Pointer b, int ldb, Pointer beta, Pointer c, int ldc) {
    gemm_strided(call, transa, transb, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

void gemm_batched(const Call& call, Operation transa, Operation transb, int m, int n, int k, Pointer alpha, Pointer a,
                  int lda, Pointer b, int ldb, Pointer beta, Pointer c, int ldc, int count) {
    multiply(call, call.type, transa, transb, m, n, k, alpha, {Batch::listed(a), call.type, lda},
             {Batch::listed(b), call.type, ldb}, beta, {Batch::listed(c), call.type, ldc}, count);
}

void gemm_strided_ex(const Call& call, Operation transa, Operation transb, int m, int n, int k, Pointer alpha,
                     Pointer a, Type a_type, int lda, Stride a_stride, Pointer b, Type b_type, int ldb, Stride b_stride,
                     Pointer beta, Pointer c, Type c_type, int ldc, Stride c_stride, int count, Compute compute,
                     Algorithm) {
    multiply(call, check_types(compute, a_type, b_type, c_type), transa, transb, m, n, k, alpha,
             {{a, a_stride}, a_type, lda}, {{b, b_stride}, b_type, ldb}, beta, {{c, c_stride}, c_type, ldc}, count);
}

void gemm_ex(const Call& call, Operation transa, Operation transb, int m, int n, int k, Pointer alpha, Pointer a,
             Type a_type, int lda, Pointer b, Type b_type, int ldb, Pointer beta, Pointer c, Type c_type, int ldc,
             Compute compute, Algorithm algorithm) {
    gemm_strided_ex(call, transa, transb, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0, beta, c, c_type, ldc, 0,
                    1, compute, algorithm);
}

void single_gemm_ex(const Call& call, Operation transa, Operation transb, int m, int n, int k, Pointer alpha, Pointer a,
                    Type a_type, int lda, Pointer b, Type b_type, int ldb, Pointer beta, Pointer c, Type c_type,
                    int ldc) {
    gemm_ex(call, transa, transb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, Compute::f32,
            {});
}

void gemm_batched_ex(const Call& call, Operation transa, Operation transb, int m, int n, int k, Pointer alpha,
                     Pointer a, Type a_type, int lda, Pointer b, Type b_type, int ldb, Pointer beta, Pointer c,
                     Type c_type, int ldc, int count, Compute compute, Algorithm) {
    multiply(call, check_types(compute, a_type, b_type, c_type), transa, transb, m, n, k, alpha,
             {Batch::listed(a), a_type, lda}, {Batch::listed(b), b_type, ldb}, beta, {Batch::listed(c), c_type, ldc},
             count);
}

}  // namespace

CUBLAS_ALL(gemm_v2, gemm)
CUBLAS_COMPLEX(gemm3m, gemm)
CUBLAS_ALL(gemmBatched, gemm_batched)
CUBLAS_ALL(gemmStridedBatched, gemm_strided)
CUBLAS_ROUTINE(Hgemm, f16, gemm)
CUBLAS_ROUTINE(HgemmBatched, f16, gemm_batched)
CUBLAS_ROUTINE(HgemmStridedBatched, f16, gemm_strided)

// These take their types as arguments.
CUBLAS_ROUTINE(SgemmEx, f32, single_gemm_ex)
CUBLAS_ROUTINE(CgemmEx, c32, single_gemm_ex)
CUBLAS_ROUTINE(GemmEx, f32, gemm_ex)
CUBLAS_ROUTINE(GemmBatchedEx, f32, gemm_batched_ex)
CUBLAS_ROUTINE(GemmStridedBatchedEx, f32, gemm_strided_ex)

}  // namespace cudaemu::blas
