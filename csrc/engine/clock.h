#pragma once

#include <chrono>
#include <cstdint>

namespace cudaemu::engine {

// In nanoseconds.
inline uint64_t now() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

}  // namespace cudaemu::engine
