// The driver's description of a copy in three dimensions, which graph nodes use too.
#pragma once

#include "abi/cuda/api.h"
#include "runtime/copy.h"

namespace cudaemu::cuda {

enum class CUmemorytype : int { host = 1, device, array, unified };

struct CopyEnd {
    Position position;
    size_t level;
    CUmemorytype type;
    uint64_t host, device;
    Handle array, context;
    size_t pitch, rows;
};

// CUDA_MEMCPY3D_PEER is laid out alike.
struct CUDA_MEMCPY3D {
    CopyEnd from, to;
    Extent extent;
};

Copy to_copy(const CUDA_MEMCPY3D& parameters);
CUDA_MEMCPY3D from_copy(const Copy& copy);

}  // namespace cudaemu::cuda
