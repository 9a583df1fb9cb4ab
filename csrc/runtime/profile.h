// The GPUs that cudaemu can stand in for, as data.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace cudaemu {

// Limits that every profile shares.
constexpr int kWarpSize = 32;
constexpr int kMaxThreadsPerBlock = 1024;
constexpr std::array<uint32_t, 3> kMaxBlockDim = {1024, 1024, 64};
constexpr std::array<uint32_t, 3> kMaxGridDim = {2147483647, 65535, 65535};
constexpr int kRegistersPerMultiprocessor = 65536;  // Also the most that one block may have.
constexpr int kMaxRegistersPerThread = 255;
constexpr int kRegisterAllocationUnit = 256;  // For each warp.
constexpr int kSubPartitions = 4;             // Each has a quarter of the registers, and holds whole warps.
constexpr int kSharedPerBlock = 49152;        // Without the opt-in.
constexpr int kConstantMemory = 65536;
constexpr int kMaxPitch = 2147483647;
constexpr int kTextureAlignment = 512;
constexpr int kTexturePitchAlignment = 32;
constexpr int kMaxPortableClusterSize = 8;

// The limits of one compute capability.
struct Architecture {
    int capability;  // As in sm_90.
    int max_warps;   // Resident on one multiprocessor, like the next two.
    int max_blocks;
    int max_barriers;     // 0 where barriers don't limit occupancy.
    int reserved_shared;  // What the system takes from each block.
    int shared_allocation_unit;
    std::span<const int> carveouts_kib;  // The sizes that a multiprocessor's shared memory can take, ascending.
    int max_cluster_size;                // With non-portable sizes allowed; 0 without clusters.

    int shared_per_multiprocessor() const { return carveouts_kib.back() * 1024; }
    int shared_per_block_optin() const { return shared_per_multiprocessor() - reserved_shared; }
};

// One row of devices.csv.
struct Profile {
    std::string_view name;
    std::string_view product;
    int capability;
    int multiprocessors;
    uint64_t memory_bytes;
    int clock_khz;
    int memory_clock_khz;
    int memory_bus_bits;
    int l2_bytes;
    int ecc;
    int fp64_ratio;
    // A cluster's blocks share one group of multiprocessors. These are the groups' sizes, or empty if not known.
    std::string_view cluster_groups;
    int measured;
    std::string_view source;

    const Architecture& architecture() const;
};

// Throws if there is no such profile.
const Profile& find_profile(std::string_view name);

// The profile of every emulated device: the last one selected, else CUDAEMU_DEVICE's. Throws if that names none.
const Profile& current_profile();
void select_profile(const Profile& profile);

}  // namespace cudaemu
