// The matrix product behind every gemm and cuBLASLt's matmul.
#pragma once

#include "blas/operands.h"

namespace cudaemu::blas {

// Numbered as cublasComputeType_t is. The pedantic and the fast forms come to one of these four.
enum class Compute : int { f16 = 64, f32 = 68, f64 = 70, i32 = 72 };

// The type of alpha and beta in cublasGemmEx. Refuses a mixture of types that cuBLAS does not have.
Type check_types(Compute compute, Type a, Type b, Type c);

// d = epilogue(alpha * op(a) * op(b) + beta * c). The operands' sizes must agree.
struct Gemm {
    Operation operation_a, operation_b;
    Scalar alpha, beta;
    Operand a, b, c, d;

    // Changes the result before it is rounded to d's type. May be empty.
    std::function<void(const Memory&, const View& result)> epilogue = {};

    void operator()(const Memory& memory) const;
};

}  // namespace cudaemu::blas
