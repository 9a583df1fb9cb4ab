// cuBLASLt's descriptors. A program may keep them in opaque structures of its own, so they are plain data that fits.
#pragma once

#include <cstdint>

#include "blas/gemm.h"

namespace cudaemu::blas {

struct Layout {
    Type type;
    int32_t order = 0;  // Column-major, or with 1, row-major.
    uint64_t rows, columns;
    int64_t leading;
    int32_t batch_count = 1;
    uint32_t batch_mode = 0;  // Strided, or with 1, an array of pointers.
    int64_t batch_stride = 0;
};
static_assert(sizeof(Layout) <= 64);

struct Matmul {
    Compute compute;
    Type scale_type;
    int32_t pointer_mode = 0;
    Operation operation_a = Operation::none, operation_b = Operation::none;
    uint32_t epilogue = 1;
    const void* bias = nullptr;
    int64_t bias_stride = 0;
    int32_t bias_type = -1;  // Negative for D's, as with the next.
    int32_t auxiliary_type = -1;
    const void* auxiliary = nullptr;
    int64_t auxiliary_leading = 0, auxiliary_stride = 0;
    int32_t multiprocessors = 0;
    int8_t fast_accumulation = 0;
};
static_assert(sizeof(Matmul) <= 256);

// They choose among algorithms, and there is only one.
struct Preference {
    uint32_t search_mode = 0, reduction_schemes = 7;
    uint64_t workspace = 0;
    uint32_t alignment_a = 256, alignment_b = 256, alignment_c = 256, alignment_d = 256;
    float waves = 0;
    uint64_t implementations = ~uint64_t{0};
};
static_assert(sizeof(Preference) <= 64);

}  // namespace cudaemu::blas
