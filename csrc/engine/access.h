// The exact check of a memory access, for when generated code's quick one has not passed.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/report.h"

namespace cudaemu::engine {

// Host memory for an access. Local memory's words are `word_stride` bytes apart; other memory's are consecutive.
struct HostBytes {
    std::byte* start;
    uint32_t word_stride = sizeof(uint32_t);
};

struct Request {
    abi::Space space;
    uint64_t address;
    uint32_t size;
    bool writes;
    uint32_t window = abi::kNoWindow;
};

// Throws Fault unless the thread may make this access.
HostBytes resolve(const Place& place, const Request& request);

// The services of the same names.
void access(abi::Block* block, uint32_t site);
void translate(abi::Block* block, uint32_t site);

}  // namespace cudaemu::engine
