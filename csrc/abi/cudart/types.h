// The runtime API's structures that the core has no twin of, and their conversions.
#pragma once

#include <span>

#include "abi/cudart/api.h"
#include "runtime/copy.h"
#include "runtime/launch.h"

namespace cudaemu::cudart {

using cudaEvent_t = void*;

struct cudaPitchedPtr {
    void* ptr;
    size_t pitch, xsize, ysize;
};

struct cudaMemcpy3DParms {
    void* srcArray;
    Position srcPos;
    cudaPitchedPtr srcPtr;
    void* dstArray;
    Position dstPos;
    cudaPitchedPtr dstPtr;
    Extent extent;
    Direction kind;
};

struct cudaLaunchConfig_t {
    Dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
    const LaunchAttribute* attrs;
    unsigned numAttrs;
};

Copy to_copy(const cudaMemcpy3DParms& parameters);
Copy copy_to_symbol(Context& context, const void* symbol, const void* from, size_t size, size_t offset, Direction kind);
Copy copy_from_symbol(Context& context, void* to, const void* symbol, size_t size, size_t offset, Direction kind);

// With its attributes applied.
LaunchConfig to_config(const cudaLaunchConfig_t& config);

inline std::shared_ptr<Event> find_event(cudaEvent_t handle) {
    working_context();
    return from_handle<Event>(handle);
}

}  // namespace cudaemu::cudart
