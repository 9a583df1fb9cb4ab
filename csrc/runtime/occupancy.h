// How many blocks a multiprocessor holds at once: pure functions of the device, the kernel and the launch shape.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "runtime/profile.h"

namespace cudaemu {

constexpr int kDefaultCarveout = -1;

// What a kernel asks of a multiprocessor, whatever its launch shape.
struct KernelNeeds {
    int registers = 0;
    int static_shared = 0;
    int barriers = 0;
    int max_dynamic_shared = 0;  // The opt-in. Up to 48 KiB in all, occupancy needs none.
    int carveout = kDefaultCarveout;
};

// Where several allow equally few blocks, the first is said to be the limit.
enum class Limiter : uint8_t { warps, blocks, registers, shared, barriers };

// The blocks that a resource allows to a kernel which doesn't use it.
constexpr int kUnlimited = 255;

struct Occupancy {
    int allowed[5];  // The blocks that each Limiter allows.

    int blocks() const;
    Limiter limiter() const;
};

constexpr int warps_in(int threads) { return threads / kWarpSize + (threads % kWarpSize != 0); }

// What a thread and a block are given, after rounding up and with the system's part.
int allocated_registers(int registers);
int allocated_shared(const Architecture& architecture, int bytes);

// The largest block whose registers fit.
int max_threads_with(int registers);

// `block_size` is positive.
Occupancy occupancy(const Architecture& architecture, const KernelNeeds& kernel, int block_size,
                    uint64_t dynamic_shared);

struct SuggestedLaunch {
    int min_grid_size = 0, block_size = 0;
};

// The largest block size up to `limit` that keeps the most threads resident; zeros if no block fits.
SuggestedLaunch best_block_size(const Profile& profile, const KernelNeeds& kernel, int limit,
                                const std::function<uint64_t(int block_size)>& dynamic_shared);

// The GPU's answer, which forgets each block's reserved bytes. Empty if so many blocks never fit.
std::optional<int> available_dynamic_shared(const Architecture& architecture, const KernelNeeds& kernel, int blocks,
                                            int block_size);

// The clusters that the whole device holds at once.
int active_clusters(const Profile& profile, int blocks_per_multiprocessor, int cluster_size);

// Many configurations at once, for NumPy.
struct OccupancySweep {
    struct Column {
        const int64_t* values;
        int64_t step;  // In elements.

        int64_t operator[](int64_t row) const { return values[row * step]; }
    };

    int64_t rows;
    Column registers, block_size, static_shared, dynamic_shared, max_dynamic_shared, carveout, barriers;
    int32_t* blocks;
    uint8_t* warps;
    uint8_t* limiter;
};

// The same answers as `occupancy`, from tables. Throws if a value is out of range.
void sweep_occupancy(const Architecture& architecture, const OccupancySweep& sweep);

}  // namespace cudaemu
