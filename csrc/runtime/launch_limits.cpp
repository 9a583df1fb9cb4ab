// The launches that a GPU refuses. ptxas is slow, so it is asked only where its answer could matter.
#include <algorithm>

#include "runtime/error.h"
#include "runtime/function_attributes.h"
#include "runtime/module.h"

namespace cudaemu {
namespace {

using std::to_string;

// The most that ptxas may add to a kernel's shared variables, to align them and the dynamic part.
constexpr uint64_t kSharedPadding = 2048;

std::string to_string(const Dim3& size) {
    return "(" + to_string(size.x) + "," + to_string(size.y) + "," + to_string(size.z) + ")";
}

void check_dimensions(const char* what, const Dim3& size, const std::array<uint32_t, 3>& most) {
    if (size.x - 1 < most[0] && size.y - 1 < most[1] && size.z - 1 < most[2]) return;
    throw Error(cudaErrorInvalidValue, std::string("a ") + what + " of " + to_string(size) +
                                           " cannot be launched: its size must be from (1,1,1) to " +
                                           to_string(Dim3{most[0], most[1], most[2]}));
}

[[noreturn]] void refuse_cluster(const Dim3& cluster, const std::string& reason) {
    throw Error(cudaErrorInvalidClusterSize, "a cluster of " + to_string(cluster) + " blocks " + reason);
}

}  // namespace

FunctionAttributes::Accepted FunctionAttributes::check_launch(int device, LaunchConfig config) {
    const Profile& profile = current_profile();
    const Architecture& architecture = profile.architecture();
    Settings chosen = settings(device);

    // With __block_size__, a launch counts clusters and may leave its block size at 1.
    if (grid_counts_clusters_) {
        auto blocks = [](uint64_t clusters, uint32_t size) {
            return static_cast<uint32_t>(std::min<uint64_t>(clusters * size, UINT32_MAX));
        };
        auto [x, y, z] = compiled_cluster_;
        config.grid = {blocks(config.grid.x, x), blocks(config.grid.y, y), blocks(config.grid.z, z)};
        if (config.block == Dim3{}) config.block = required_block_;
    }
    check_dimensions("grid", config.grid, kMaxGridDim);
    check_dimensions("block", config.block, kMaxBlockDim);
    check_block(config.block);
    check_shared(chosen, config.dynamic_shared);
    Dim3 cluster = check_cluster(chosen, config);
    if (cluster.volume() > static_cast<uint64_t>(std::max(architecture.max_cluster_size, 1)))
        refuse_cluster(cluster, "is more than the " + std::string(profile.name) + " can hold");

    int threads = static_cast<int>(config.block.volume());
    if (!config.cooperative || !resources_if_knowable()) {
        int most = std::min(architecture.max_warps / warps_in(threads), architecture.max_blocks);
        return {cluster, static_cast<uint64_t>(most * profile.multiprocessors), config.grid, config.block};
    }
    int blocks = active_blocks(device, threads, config.dynamic_shared);
    int size = static_cast<int>(cluster.volume());
    int resident = size > 1 ? cudaemu::active_clusters(profile, blocks, size) * size : blocks * profile.multiprocessors;
    return {cluster, static_cast<uint64_t>(resident), config.grid, config.block};
}

void FunctionAttributes::check_block(const Dim3& block) {
    uint64_t threads = block.volume();
    if (threads > kMaxThreadsPerBlock)
        throw Error(cudaErrorInvalidValue, "a block of " + to_string(block) + " has " + to_string(threads) +
                                               " threads, and the most is " + to_string(kMaxThreadsPerBlock));
    if (required_block_.x && block != required_block_)
        throw Error(cudaErrorInvalidValue, source_name() + " was compiled for blocks of " + to_string(required_block_) +
                                               ", not " + to_string(block));
    if (bounded_threads_ && threads > bounded_threads_)
        throw Error(cudaErrorInvalidValue, source_name() + " has __launch_bounds__(" + to_string(bounded_threads_) +
                                               "), so a block cannot have " + to_string(threads) + " threads");

    // ptxas keeps a kernel within the registers of a block size that it was told of.
    if (bounded_threads_ || required_block_.x || static_cast<int>(threads) <= max_threads_with(kMaxRegistersPerThread))
        return;
    int registers = resources_if_knowable().value_or(declared_resources()).registers;
    if (int most = max_threads_with(registers); static_cast<int>(threads) > most)
        throw Error(cudaErrorLaunchOutOfResources,
                    source_name() + " uses " + to_string(registers) + " registers a thread, so a block can have " +
                        to_string(most) + " threads, not " + to_string(threads) +
                        "\n  launch smaller blocks, or make it use fewer registers with __launch_bounds__(" +
                        to_string(threads) + ")");
}

void FunctionAttributes::check_shared(const Settings& chosen, uint64_t dynamic_shared) {
    uint64_t declared = function_.static_shared();
    if (declared + kSharedPadding <= kSharedPerBlock &&
        dynamic_shared <= static_cast<uint64_t>(chosen.dynamic_shared_limit(declared + kSharedPadding)))
        return;
    int fixed = resources_if_knowable().value_or(declared_resources()).shared;
    int limit = chosen.dynamic_shared_limit(fixed);
    if (dynamic_shared <= static_cast<uint64_t>(limit)) return;

    const Profile& profile = current_profile();
    uint64_t most = profile.architecture().shared_per_block_optin() - fixed;
    std::string text = source_name() + " was launched with " + to_string(dynamic_shared) +
                       " bytes of dynamic shared memory, and may have " + to_string(limit);
    if (fixed) text += " beside its " + to_string(fixed) + " static bytes";
    if (dynamic_shared > most)
        text += "\n  even with cudaFuncSetAttribute, the " + std::string(profile.name) + " allows " + to_string(most);
    else
        text += "\n  opt in first: cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, " +
                to_string(dynamic_shared) + ")";
    throw Error(cudaErrorInvalidValue, text);
}

Dim3 FunctionAttributes::check_cluster(const Settings& chosen, const LaunchConfig& config) const {
    constexpr Dim3 kNone = {0, 0, 0};
    Dim3 required = required_cluster(chosen);
    Dim3 cluster = config.cluster == kNone ? required : config.cluster;
    if (cluster == kNone) {
        if (explicit_cluster_)
            throw Error(cudaErrorInvalidClusterSize,
                        source_name() + " needs a cluster size: launch it with cudaLaunchAttributeClusterDimension");
        return kNone;
    }
    if (!cluster.x || !cluster.y || !cluster.z) refuse_cluster(cluster, "is empty: give all three sizes");
    if (required.volume() && cluster != required)
        refuse_cluster(cluster, "is not the " + to_string(required) + " that " + source_name() + " requires");
    if (config.grid.x % cluster.x || config.grid.y % cluster.y || config.grid.z % cluster.z)
        refuse_cluster(cluster, "does not divide the grid of " + to_string(config.grid));
    if (max_cluster_rank_ && cluster.volume() > max_cluster_rank_)
        refuse_cluster(cluster, "is more than the " + to_string(max_cluster_rank_) + " in the kernel's launch bounds");
    if (!chosen.non_portable_clusters && cluster.volume() > kMaxPortableClusterSize)
        refuse_cluster(cluster,
                       "is more than 8\n  opt in first: cudaFuncSetAttribute(kernel, "
                       "cudaFuncAttributeNonPortableClusterSizeAllowed, 1)");
    return cluster;
}

}  // namespace cudaemu
