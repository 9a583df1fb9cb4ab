#include "engine/block.h"

#include <algorithm>
#include <cstring>

#include "engine/address_map.h"
#include "engine/float_mode.h"
#include "engine/per_thread.h"
#include "engine/services.h"

namespace cudaemu::engine {
namespace {

constexpr size_t kMaxSharedSize = size_t{1} << 20;
constexpr size_t kKeptBlocks = 16;
constexpr int kFreshByte = 0xCD;  // A GPU's shared memory is not conveniently zero either.

// A pointer outside every allocation, such as `array - 1` or an array's end, is probably meant for one nearby.
constexpr int64_t kNearby[] = {-1, 16, 256, 4096, 65536};

using KeptBlocks = std::vector<std::unique_ptr<BlockState>>;

abi::Window window_onto(const Region& region, bool writes) {
    if (writes && !region.writable) return {};
    return {region.address, region.size, reinterpret_cast<uint64_t>(region.host) - region.address};
}

}  // namespace

void BlockState::prepare(const LaunchSpec& launch, const abi::KernelCode& variant, const std::atomic<bool>& stop_flag) {
    if (launch_id_ == launch.id && spec == &launch && code == &variant) return;
    launch_id_ = 0;
    spec = &launch;
    recent = {};
    code = &variant;
    services = &kServices;
    parameters = launch.parameters.data();
    symbols = launch.symbols;
    stop = &stop_flag;
    grid_id = launch.id;
    grid_workspace = launch.grid_workspace;
    nctaid_x = launch.grid.x, nctaid_y = launch.grid.y, nctaid_z = launch.grid.z;
    cluster_x = launch.cluster.x, cluster_y = launch.cluster.y, cluster_z = launch.cluster.z;
    explicit_cluster = launch.explicit_cluster;
    multiprocessors = launch.multiprocessors;
    dynamic_shared = launch.dynamic_shared;
    stack_size = launch.stack_size;
    cluster = {};
    set_shape(launch.block);
    reserve_memory();
    open_windows();
    launch.observer ? launch.observer->attach(*this) : observer.reset();
    launch_id_ = launch.id;
}

void BlockState::set_shape(Dim3 shape) {
    barriers_used |= threads != shape.volume();
    ntid_x = shape.x, ntid_y = shape.y, ntid_z = shape.z;
    threads = static_cast<uint32_t>(shape.volume());
    gangs = (threads + code->lanes_per_block - 1) / code->lanes_per_block;
    if (!code->reads_tids || tabulated_ == shape) return;
    tabulated_ = shape;
    for (uint32_t z = 0, index = 0; z < shape.z; ++z)
        for (uint32_t y = 0; y < shape.y; ++y)
            for (uint32_t x = 0; x < shape.x; ++x, ++index) tid_x[index] = x, tid_y[index] = y, tid_z[index] = z;
}

void BlockState::reserve_memory() {
    if (shared_limit() > kMaxSharedSize) throw std::bad_alloc();
    std::byte* const memory = shared_.reserve(kMaxSharedSize + 2 * abi::kSharedPadding) + abi::kSharedPadding;
    shared = memory;
    if (shared_filled_ < shared_limit()) {
        std::memset(memory + shared_filled_, kFreshByte, shared_limit() - shared_filled_);
        shared_filled_ = shared_limit();
    }
    local_size = code->local_size + code->stack_ratio * ((stack_size + 15) & ~15u);
    local = local_.reserve(size_t{gangs} * code->lanes * local_size);
    frames = frames_.reserve(size_t{gangs} * code->frame_size);
    // Every thread may be a strand of its own, and as many again may have ended since the last tidying.
    strands = reinterpret_cast<abi::Strand*>(strands_.reserve(2 * abi::kThreadSlots * code->strand_size));
}

void BlockState::open_windows() {
    windows_.assign(code->window_count, {});
    exact_windows.assign(code->window_count, false);
    windows = windows_.data();
    for (uint32_t index = 0; index < code->window_count; ++index) {
        const abi::Origin& origin = code->origins[index];
        if (origin.kind == abi::OriginKind::parameters) {
            auto* const host = const_cast<std::byte*>(spec->parameters.data());
            windows_[index] = window_onto({kParamBase, spec->parameters.size(), host, false}, origin.writes);
        } else if (origin.kind != abi::OriginKind::unknown) {
            uint64_t pointer = 0;
            if (origin.kind == abi::OriginKind::symbol)
                pointer = symbols[origin.number];
            else
                std::memcpy(&pointer, spec->parameters.data() + origin.number, sizeof pointer);
            if (pointer == 0 || pointer % origin.alignment != 0) continue;
            std::optional<Region> region = spec->environment->find(pointer);
            exact_windows[index] = region.has_value();
            for (const int64_t distance : kNearby)
                if (!region) region = spec->environment->find(pointer + distance);
            if (region) windows_[index] = window_onto(*region, origin.writes);
        }
    }
}

void BlockState::reset_barriers() {
    for (uint32_t warp = 0; warp < abi::kWarpSlots; ++warp) {
        const uint32_t present = std::min(threads - std::min(threads, warp * kWarpSize), kWarpSize);
        absent[warp] = present == kWarpSize ? 0 : ~0u << present;
    }
    warps_arrived = {};
    at_cluster_barrier = past_cluster_barrier = {};
    barriers_used = false;
}

uint32_t BlockState::run(uint32_t release) {
    if (!code->flushes_subnormals) return code->run(this, release);
    const FlushingFloatMode float_mode;
    return code->run(this, release);
}

bool BlockState::start(Dim3 first, uint32_t count) {
    if (barriers_used) reset_barriers();
    ctaid_x = first.x, ctaid_y = first.y, ctaid_z = first.z;
    end_x = first.x + count;
    strand_count = gangs;
    pending = 0;
    if (run(0) == 0) return true;
    end_x = ctaid_x + 1;
    barriers_used = true;
    return false;
}

abi::Strand& BlockState::copy_strand(const abi::Strand& original) {
    abi::Strand& copy = strand(strand_count++);
    std::memcpy(&copy, &original, code->strand_size);
    pending = abi::kWaitForked;
    return copy;
}

ThreadId BlockState::thread_id(uint64_t in_gang, uint32_t lane) const {
    const uint32_t thread = rank(in_gang, lane);
    return {{ctaid_x + lane / code->lanes_per_block, ctaid_y, ctaid_z},
            {thread % ntid_x, thread / ntid_x % ntid_y, thread / ntid_x / ntid_y}};
}

std::unique_ptr<BlockState> acquire_block() {
    auto& kept_blocks = per_thread<KeptBlocks>();
    if (kept_blocks.empty()) return std::make_unique<BlockState>();
    std::unique_ptr<BlockState> block = std::move(kept_blocks.back());
    kept_blocks.pop_back();
    return block;
}

void recycle(std::unique_ptr<BlockState> block) {
    auto& kept_blocks = per_thread<KeptBlocks>();
    if (block && kept_blocks.size() < kKeptBlocks) kept_blocks.push_back(std::move(block));
}

}  // namespace cudaemu::engine
