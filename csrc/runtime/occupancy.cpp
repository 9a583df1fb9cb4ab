#include "runtime/occupancy.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

#include "runtime/error.h"

namespace cudaemu {
namespace {

constexpr int kMaxWarpsPerBlock = kMaxThreadsPerBlock / kWarpSize;
constexpr int kMaxBarriersPerBlock = 16;

constexpr int round_up(int value, int unit) { return (value + unit - 1) / unit * unit; }

int share(int capacity, int each) { return each ? std::min(capacity / each, kUnlimited) : kUnlimited; }

// A warp's registers must all come from one sub-partition.
int resident_warps(int registers) {
    if (registers > kMaxRegistersPerThread) return 0;
    return kSubPartitions *
           (kRegistersPerMultiprocessor / kSubPartitions / (allocated_registers(registers) * kWarpSize));
}

int blocks_by_warps(const Architecture& architecture, int warps) {
    return warps > kMaxWarpsPerBlock ? 0 : architecture.max_warps / warps;
}

int blocks_by_registers(int registers, int warps) {
    return registers ? share(resident_warps(registers), warps) : kUnlimited;
}

int blocks_by_barriers(const Architecture& architecture, int barriers) {
    return architecture.max_barriers ? share(architecture.max_barriers, barriers) : kUnlimited;
}

int preferred_shared(const Architecture& architecture, int carveout) {
    return architecture.shared_per_multiprocessor() * (carveout == kDefaultCarveout ? 100 : carveout) / 100;
}

// The smallest carveout of at least `bytes`, or the number of carveouts if there is none.
size_t carveout_index(const Architecture& architecture, int bytes) {
    return std::ranges::count_if(architecture.carveouts_kib, [&](int kib) { return kib * 1024 < bytes; });
}

// The preference gives way if it would not hold one block. 0 if nothing would.
int shared_capacity(const Architecture& architecture, int preferred, int per_block) {
    size_t index = carveout_index(architecture, std::max(preferred, per_block));
    return index < architecture.carveouts_kib.size() ? architecture.carveouts_kib[index] * 1024 : 0;
}

int blocks_by_shared(const Architecture& architecture, int preferred, int bytes) {
    int allocated = allocated_shared(architecture, bytes);
    return share(shared_capacity(architecture, preferred, allocated), allocated);
}

// A block's shared memory, or more than any block can have if it lacks the opt-in.
int requested_shared(int too_much, int64_t static_shared, uint64_t dynamic_shared, int64_t max_dynamic_shared) {
    int64_t dynamic = std::min<uint64_t>(dynamic_shared, too_much);
    int64_t total = std::min<int64_t>(static_shared, too_much) + dynamic;
    bool permitted = (total <= kSharedPerBlock) | (dynamic <= max_dynamic_shared);
    return static_cast<int>(std::min<int64_t>(permitted ? total : too_much, too_much));
}

// The rules above for every input, so that a sweep needs no division. An entry is `blocks << 3 | limiter`, which
// makes the least of them the answer.
class Tables {
  public:
    // Shared memory is allocated in multiples of this on every architecture.
    static constexpr int kSharedStep = 128;

    explicit Tables(const Architecture& architecture) : too_much(architecture.shared_per_multiprocessor() + 1) {
        for (int warps = 1; warps <= kMaxWarpsPerBlock + 1; warps++)
            for (int registers = 0; registers <= kMaxRegistersPerThread; registers++)
                by_threads[warps][registers] =
                    std::min({entry(blocks_by_warps(architecture, warps), Limiter::warps),
                              entry(architecture.max_blocks, Limiter::blocks),
                              entry(blocks_by_registers(registers, warps), Limiter::registers)});
        for (int barriers = 0; barriers <= kMaxBarriersPerBlock; barriers++)
            by_barriers[barriers] = entry(blocks_by_barriers(architecture, barriers), Limiter::barriers);

        int steps = round_up(too_much, kSharedStep) / kSharedStep + 1;
        for (int kib : architecture.carveouts_kib)
            for (int step = 0; step < steps; step++)
                by_shared.push_back(
                    entry(blocks_by_shared(architecture, kib * 1024, step * kSharedStep), Limiter::shared));
        for (int carveout = kDefaultCarveout; carveout <= 100; carveout++)
            shared_row[carveout + 1] = steps * carveout_index(architecture, preferred_shared(architecture, carveout));
    }

    static const Tables& of(const Architecture& architecture) {
        static std::mutex mutex;
        static std::map<int, Tables> tables;
        std::lock_guard lock(mutex);
        return tables.try_emplace(architecture.capability, architecture).first->second;
    }

    const int too_much;
    uint16_t by_threads[kMaxWarpsPerBlock + 2][kMaxRegistersPerThread + 1] = {};
    uint16_t by_barriers[kMaxBarriersPerBlock + 1];
    std::vector<uint16_t> by_shared;
    uint32_t shared_row[102];

  private:
    static uint16_t entry(int blocks, Limiter limiter) { return blocks << 3 | static_cast<int>(limiter); }
};

[[noreturn]] void refuse(const char* name, int64_t value, const char* range) {
    throw Error(cudaErrorInvalidValue, std::string(name) + " must be " + range + ", not " + std::to_string(value));
}

inline int64_t within(int64_t value, int64_t low, int64_t high, const char* name, const char* range) {
    if (value < low || value > high) [[unlikely]]
        refuse(name, value, range);
    return value;
}

std::vector<int> cluster_groups(const Profile& profile) {
    std::vector<int> groups;
    std::istringstream listed{std::string(profile.cluster_groups)};
    for (int size; listed >> size;) groups.push_back(size);
    if (!groups.empty()) return groups;
    int largest = profile.architecture().max_cluster_size;
    for (int left = profile.multiprocessors; left > 0; left -= largest) groups.push_back(std::min(left, largest));
    return groups;
}

}  // namespace

int Occupancy::blocks() const { return std::ranges::min(allowed); }

Limiter Occupancy::limiter() const { return static_cast<Limiter>(std::ranges::min_element(allowed) - allowed); }

int allocated_registers(int registers) { return round_up(registers, kRegisterAllocationUnit / kWarpSize); }

int allocated_shared(const Architecture& architecture, int bytes) {
    return round_up(bytes + architecture.reserved_shared, architecture.shared_allocation_unit);
}

int max_threads_with(int registers) {
    return registers ? std::min(resident_warps(registers) * kWarpSize, kMaxThreadsPerBlock) : kMaxThreadsPerBlock;
}

Occupancy occupancy(const Architecture& architecture, const KernelNeeds& kernel, int block_size,
                    uint64_t dynamic_shared) {
    int warps = warps_in(block_size);
    int shared = requested_shared(architecture.shared_per_multiprocessor() + 1, kernel.static_shared, dynamic_shared,
                                  kernel.max_dynamic_shared);
    return {{
        blocks_by_warps(architecture, warps),
        architecture.max_blocks,
        blocks_by_registers(kernel.registers, warps),
        blocks_by_shared(architecture, preferred_shared(architecture, kernel.carveout), shared),
        blocks_by_barriers(architecture, kernel.barriers),
    }};
}

SuggestedLaunch best_block_size(const Profile& profile, const KernelNeeds& kernel, int limit,
                                const std::function<uint64_t(int)>& dynamic_shared) {
    const Architecture& architecture = profile.architecture();
    SuggestedLaunch best;
    int most_threads = 0;
    for (int warps = warps_in(std::max(limit, 0)); warps > 0; warps--) {
        int size = std::min(warps * kWarpSize, limit);
        int blocks = occupancy(architecture, kernel, size, dynamic_shared(size)).blocks();
        if (blocks * size > most_threads) {
            most_threads = blocks * size;
            best = {blocks * profile.multiprocessors, size};
        }
        if (most_threads == architecture.max_warps * kWarpSize) break;
    }
    return best;
}

std::optional<int> available_dynamic_shared(const Architecture& architecture, const KernelNeeds& kernel, int blocks,
                                            int block_size) {
    if (blocks < 1 || occupancy(architecture, kernel, block_size, 0).blocks() < blocks) return std::nullopt;
    if (blocks == 1) return kernel.max_dynamic_shared;
    int capacity = shared_capacity(architecture, preferred_shared(architecture, kernel.carveout),
                                   allocated_shared(architecture, kernel.static_shared));
    int unit = architecture.shared_allocation_unit;
    return std::min(capacity / blocks / unit * unit - kernel.static_shared, kernel.max_dynamic_shared);
}

int active_clusters(const Profile& profile, int blocks_per_multiprocessor, int cluster_size) {
    // Measured on an H100: a multiprocessor holds blocks of at most 8 clusters, and one block of each.
    constexpr int kClustersPerMultiprocessor = 8;
    int slots = std::min(blocks_per_multiprocessor, kClustersPerMultiprocessor), clusters = 0;
    for (int group : cluster_groups(profile))
        if (group >= cluster_size) clusters += group * slots / cluster_size;
    return clusters;
}

void sweep_occupancy(const Architecture& architecture, const OccupancySweep& sweep) {
    const Tables& tables = Tables::of(architecture);
    // Copies, which the stores to bytes cannot alias.
    const OccupancySweep in = sweep;
    const uint16_t* by_shared = tables.by_shared.data();
    const int too_much = tables.too_much;
    for (int64_t row = 0; row < in.rows; row++) {
        int64_t registers = within(in.registers[row], 0, kMaxRegistersPerThread, "num_regs", "from 0 to 255");
        int64_t threads = within(in.block_size[row], 1, INT64_MAX, "block_size", "positive");
        int64_t fixed = within(in.static_shared[row], 0, INT64_MAX, "static_shared", "0 or more");
        int64_t dynamic = within(in.dynamic_shared[row], 0, INT64_MAX, "dynamic_shared", "0 or more");
        int64_t opt_in = within(in.max_dynamic_shared[row], 0, INT64_MAX, "max_dynamic_shared", "0 or more");
        int64_t carveout = within(in.carveout[row], kDefaultCarveout, 100, "carveout", "a percentage or -1");
        int64_t barriers = within(in.barriers[row], 0, kMaxBarriersPerBlock, "barriers", "from 0 to 16");

        unsigned warps = (std::min<uint64_t>(threads, kMaxThreadsPerBlock + 1) + kWarpSize - 1) / kWarpSize;
        unsigned shared = requested_shared(too_much, fixed, dynamic, opt_in);
        unsigned step = (shared + Tables::kSharedStep - 1) / Tables::kSharedStep;
        unsigned least = std::min(std::min(tables.by_threads[warps][registers], tables.by_barriers[barriers]),
                                  by_shared[tables.shared_row[carveout + 1] + step]);
        in.blocks[row] = static_cast<int32_t>(least >> 3);
        in.warps[row] = static_cast<uint8_t>((least >> 3) * warps);
        in.limiter[row] = least & 7;
    }
}

}  // namespace cudaemu
