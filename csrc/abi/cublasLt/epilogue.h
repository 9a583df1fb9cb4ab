// What cublasLtMatmul does to a product before it stores it: a bias, an activation, or their gradients.
#pragma once

#include "abi/cublasLt/descriptors.h"

namespace cudaemu::blas {

// Sets `product.epilogue` as the descriptor asks.
void add_epilogue(Gemm& product, const Matmul& matmul);

}  // namespace cudaemu::blas
