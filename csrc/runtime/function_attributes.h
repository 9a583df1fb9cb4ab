// What a GPU knows of a kernel: its resources, the attributes that a program sets, and the launches they permit.
#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/launch.h"
#include "runtime/occupancy.h"

namespace cudaemu {

class Function;

// Numbered as CUfunction_attribute is. From max_dynamic_shared on, as cudaFuncAttribute is too.
enum class FunctionAttribute : int {
    max_threads,
    static_shared,
    constant_size,
    local_size,
    registers,
    ptx_version,
    binary_version,
    cache_mode_ca,
    max_dynamic_shared,
    carveout,
    cluster_must_be_set,
    cluster_width,
    cluster_height,
    cluster_depth,
    non_portable_clusters,
    cluster_policy,
};

// Numbered as cudaFuncCache and CUfunc_cache are.
enum class CachePreference : int { none, shared, l1, equal };

constexpr int kFourByteBanks = 1;  // The only cudaSharedMemConfig that a device ever reports.

// Laid out as the start of cudaFuncAttributes.
struct AttributeValues {
    size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
    int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA;
    int maxDynamicSharedSizeBytes, preferredShmemCarveout;
    int clusterDimMustBeSet, requiredClusterWidth, requiredClusterHeight, requiredClusterDepth;
    int clusterSchedulingPolicyPreference, nonPortableClusterSizeAllowed;
};

// From ptxas and nvlink, by way of cudaemu/toolchain/resources.py.
struct KernelResources {
    int registers, barriers, shared, constant, local, spill_stores, spill_loads;
};

// The preference of kernels that have none of their own.
CachePreference device_cache_preference(int device);
void set_device_cache_preference(int device, CachePreference preference);

// Puts back the default attributes of every kernel, which a reset of the device does not do.
void reset_function_attributes();

// What a program sets holds on one device. The first call that needs the kernel's resources runs ptxas, so hold no
// lock, nor the GIL, unless has_resources().
class FunctionAttributes {
  public:
    explicit FunctionAttributes(Function& function);

    KernelResources resources();
    bool has_resources();

    AttributeValues values(int device);
    int get(int device, FunctionAttribute attribute);
    void set(int device, FunctionAttribute attribute, int value);
    void set_cache_preference(int device, CachePreference preference);

    // The cudaOccupancy calls, with their checks.
    KernelNeeds needs(int device);
    int active_blocks(int device, int block_size, uint64_t dynamic_shared, unsigned flags = 0);
    int available_dynamic_shared(int device, int blocks, int block_size);
    // A `limit` of 0 means none.
    SuggestedLaunch best_block_size(int device, const std::function<uint64_t(int)>& dynamic_shared, int limit,
                                    unsigned flags = 0);
    int active_clusters(int device, const LaunchConfig& config);
    int largest_cluster(int device, const LaunchConfig& config);

    // The answer inside a kernel, which knows nothing of the kernel's carveout.
    int active_blocks_on_device(int device, int block_size, uint64_t dynamic_shared);

    struct Accepted {
        Dim3 cluster;              // The launch's, else the kernel's own, else zero.
        uint64_t resident_blocks;  // Exact for a cooperative launch, and otherwise no fewer than the GPU's.
        Dim3 grid, block;
    };

    // Throws the GPU's error, and the fix, if it would refuse the launch.
    Accepted check_launch(int device, LaunchConfig config);

  private:
    struct Settings {
        uint64_t epoch = 0;
        std::optional<int> max_dynamic_shared;
        int carveout = kDefaultCarveout;
        CachePreference cache = CachePreference::none;
        Dim3 cluster = {0, 0, 0};
        int non_portable_clusters = 0;
        int cluster_policy = 0;

        int dynamic_shared_limit(int static_shared) const {
            return max_dynamic_shared.value_or(static_shared < kSharedPerBlock ? kSharedPerBlock - static_shared : 0);
        }
    };

    Settings settings(int device);
    Settings& locked_settings(int device);
    KernelNeeds needs(int device, const Settings& settings);
    std::optional<KernelResources> resources_if_knowable();
    KernelResources declared_resources() const;
    std::string source_name() const;
    int max_threads();
    int blocks_for_clusters(int device, const LaunchConfig& config);
    Dim3 required_cluster(const Settings& settings) const;

    // In launch_limits.cpp.
    void check_block(const Dim3& block);
    void check_shared(const Settings& settings, uint64_t dynamic_shared);
    Dim3 check_cluster(const Settings& settings, const LaunchConfig& config) const;

    Function& function_;

    // From the kernel's directives; zero where it has none.
    const uint64_t bounded_threads_;
    const Dim3 required_block_;
    const Dim3 compiled_cluster_;
    const uint32_t max_cluster_rank_;
    const bool explicit_cluster_;
    const bool grid_counts_clusters_;

    std::mutex mutex_;
    std::atomic<bool> customised_ = false;
    std::vector<Settings> settings_;  // By device.
    int assembled_for_ = 0;           // The compute capability of resources_.
    KernelResources resources_ = {};
    std::atomic<bool> too_new_ = false;
};

}  // namespace cudaemu
