// The fixed parts of the generic address space. They lie above every host address, so that nothing collides.
#pragma once

#include <cstdint>

namespace cudaemu::engine {

constexpr uint64_t kSpaceSize = 0x100000000;
constexpr uint64_t kSharedBase = 0x1000100000000;
constexpr uint64_t kLocalBase = 0x1000200000000;
constexpr uint64_t kParamBase = 0x1000300000000;
constexpr uint64_t kConstBase = 0x1000400000000;     // The runtime places __constant__ variables here,
constexpr uint64_t kFunctionBase = 0x1000500000000;  // and the addresses of device functions and kernels here.

// A host address. Under a debugger, the __constant__ variables can be read from here on too.
constexpr uint64_t kConstAlias = 0x200000000000;

}  // namespace cudaemu::engine
