// A block in progress: what generated code sees of it, and the memory behind that.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/abi.h"
#include "engine/buffer.h"
#include "engine/grid.h"
#include "engine/observer.h"

namespace cudaemu::engine {

constexpr uint32_t kWarpSize = 32;
constexpr uint32_t kBarrierCount = 16;

// A bit for each thread of a block.
using WarpMasks = std::array<uint32_t, abi::kWarpSlots>;

template <class Word, class Visit>
void for_each_bit(Word bits, Visit visit) {
    for (; bits != 0; bits &= bits - 1) visit(static_cast<uint32_t>(std::countr_zero(bits)));
}

// Visits, lowest first, the lanes in a mask as generated code writes it.
template <class Visit>
void for_each_lane(const uint64_t* mask, uint32_t lanes, Visit visit) {
    for (uint32_t first = 0; first < lanes; first += 64)
        for_each_bit(mask[first / 64], [&](uint32_t bit) { visit(first + bit); });
}

struct ThreadId {
    Dim3 block, thread;
};

class BlockState : public abi::Block {
  public:
    // Ready to start blocks of this launch with this code. Cheap if it already is.
    void prepare(const LaunchSpec& launch, const abi::KernelCode& variant, const std::atomic<bool>& stop_flag);

    // Runs the `count` blocks along x from `first`. True if they all ended; else `ctaid_x` is one that needs help.
    bool start(Dim3 first, uint32_t count);
    // Calls the kernel's abi::Entry.
    uint32_t run(uint32_t release);

    abi::Strand& strand(uint32_t index) const {
        return *reinterpret_cast<abi::Strand*>(reinterpret_cast<std::byte*>(strands) +
                                               index * size_t{code->strand_size});
    }
    abi::Strand& copy_strand(const abi::Strand& original);
    const abi::Site& site_of(const abi::Strand& stopped) const {
        return code->sites[code->resume_points[stopped.resume].site];
    }

    uint32_t rank(uint64_t in_gang, uint32_t lane) const {
        return static_cast<uint32_t>(in_gang) * code->lanes_per_block + lane % code->lanes_per_block;
    }
    ThreadId thread_id(uint64_t in_gang, uint32_t lane) const;
    uint64_t shared_limit() const { return uint64_t{code->shared_end} + dynamic_shared; }

    const LaunchSpec* spec = nullptr;
    const abi::KernelCode* code = nullptr;
    std::vector<bool> exact_windows;  // Whether each window is the one allocation that its accesses may touch.
    std::span<const std::unique_ptr<BlockState>> cluster;  // By rank; empty outside a cluster.
    std::unique_ptr<BlockObserver> observer;               // Null unless the launch is checked.

    // What this launch's calls into the runtime last looked up. Texture fetches make one for every thread.
    struct {
        const char* name = nullptr;
        DeviceCall callee = nullptr;
        std::array<Region, 4> regions;
        unsigned next_region = 0;
    } mutable recent;

    // Barriers. Only the engine's slow path keeps these, and `absent`.
    std::array<uint32_t, kBarrierCount> warps_arrived{};  // Those that did not wait.
    WarpMasks at_cluster_barrier{}, past_cluster_barrier{};
    bool barriers_used = true;

  private:
    void set_shape(Dim3 shape);
    void reserve_memory();
    void open_windows();
    void reset_barriers();

    uint64_t launch_id_ = 0;
    Dim3 tabulated_{0, 0, 0};
    uint64_t shared_filled_ = 0;
    Buffer shared_, local_, frames_, strands_;
    std::vector<abi::Window> windows_;
};

// Blocks are large and slow to make, so used ones are kept for the next launch.
std::unique_ptr<BlockState> acquire_block();
void recycle(std::unique_ptr<BlockState> block);

}  // namespace cudaemu::engine
