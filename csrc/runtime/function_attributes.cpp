#include "runtime/function_attributes.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "runtime/context.h"
#include "runtime/error.h"
#include "runtime/function_table.h"
#include "runtime/module.h"

namespace cudaemu {
namespace {

constexpr unsigned kOccupancyFlags = 1;  // cudaOccupancyDisableCachingOverride, which matters only before Volta.

std::atomic<uint64_t> settings_epoch = 1;

// Changes when the device is reset.
uint64_t epoch_of(int device) { return primary_context(device).id() + 1; }

// The epoch in which it was set, times 4, plus the preference.
std::array<std::atomic<uint64_t>, kMaxDevices> device_preferences;

void check_preference(CachePreference preference) {
    require(preference >= CachePreference::none && preference <= CachePreference::equal, cudaErrorInvalidValue,
            "a cache preference is one of cudaFuncCachePreferNone, Shared, L1 and Equal");
}

int carveout_of(CachePreference preference) {
    constexpr int kPercentages[] = {kDefaultCarveout, 100, 0, 50};
    return kPercentages[static_cast<int>(preference)];
}

Dim3 directive(const Function& function, std::string_view name) {
    auto found = function.info().directives.find(name);
    if (found == function.info().directives.end()) return {0, 0, 0};
    std::vector<uint32_t> sizes = found->second;
    sizes.resize(3, 1);
    return {sizes[0], sizes[1], sizes[2]};
}

void check_flags(unsigned flags) {
    require(flags <= kOccupancyFlags, cudaErrorInvalidValue,
            "an occupancy flag is cudaOccupancyDefault or cudaOccupancyDisableCachingOverride");
}

void check_block_size(int block_size) {
    require(block_size > 0, cudaErrorInvalidValue, "occupancy needs a block size of 1 or more");
}

}  // namespace

CachePreference device_cache_preference(int device) {
    uint64_t stored = device_preferences[device].load(std::memory_order_relaxed);
    return stored && stored / 4 == epoch_of(device) ? static_cast<CachePreference>(stored % 4) : CachePreference::none;
}

void set_device_cache_preference(int device, CachePreference preference) {
    check_preference(preference);
    device_preferences[device] = epoch_of(device) * 4 + static_cast<int>(preference);
}

void reset_function_attributes() { settings_epoch++; }

FunctionAttributes::FunctionAttributes(Function& function)
    : function_(function),
      bounded_threads_(directive(function, "maxntid").volume()),
      required_block_(directive(function, "reqntid")),
      compiled_cluster_(directive(function, "reqnctapercluster")),
      max_cluster_rank_(directive(function, "maxclusterrank").x),
      explicit_cluster_(function.info().directives.contains("explicitcluster")),
      grid_counts_clusters_(function.info().directives.contains("blocksareclusters")) {}

bool FunctionAttributes::has_resources() {
    std::lock_guard lock(mutex_);
    return assembled_for_ == current_profile().capability;
}

KernelResources FunctionAttributes::resources() {
    int capability = current_profile().capability;
    {
        std::lock_guard lock(mutex_);
        if (assembled_for_ == capability) return resources_;
    }
    std::istringstream reply;
    try {
        reply.str(function_.module().ask("resources", {function_.name(), std::to_string(capability)}));
    } catch (const Error& error) {
        if (error.code() != cudaErrorInvalidPtx) throw;
        throw Failure(error.code(), error.explanation());  // For a GPU, ptxas would have stopped the build.
    }
    KernelResources found = {};
    reply >> found.registers >> found.barriers >> found.shared >> found.constant >> found.local >> found.spill_stores >>
        found.spill_loads;
    require(!reply.fail(), cudaErrorUnknown, "the cached resources of a kernel are damaged: clear CUDAEMU_CACHE_DIR");
    std::lock_guard lock(mutex_);
    assembled_for_ = capability;
    return resources_ = found;
}

FunctionAttributes::Settings& FunctionAttributes::locked_settings(int device) {
    settings_.resize(std::max<size_t>(settings_.size(), device + 1));
    if (uint64_t epoch = settings_epoch; settings_[device].epoch != epoch) {
        settings_[device] = {};
        settings_[device].epoch = epoch;
    }
    customised_ = true;
    return settings_[device];
}

FunctionAttributes::Settings FunctionAttributes::settings(int device) {
    if (!customised_.load(std::memory_order_acquire)) return {};
    std::lock_guard lock(mutex_);
    return locked_settings(device);
}

int FunctionAttributes::max_threads() {
    int by_registers = max_threads_with(resources().registers);
    return bounded_threads_ ? static_cast<int>(std::min<uint64_t>(bounded_threads_, by_registers)) : by_registers;
}

Dim3 FunctionAttributes::required_cluster(const Settings& settings) const {
    return compiled_cluster_.x ? compiled_cluster_ : settings.cluster;
}

AttributeValues FunctionAttributes::values(int device) {
    KernelResources used = resources();
    Settings chosen = settings(device);
    Dim3 cluster = required_cluster(chosen);
    return {
        .sharedSizeBytes = static_cast<size_t>(used.shared),
        .constSizeBytes = static_cast<size_t>(used.constant),
        .localSizeBytes = static_cast<size_t>(used.local),
        .maxThreadsPerBlock = max_threads(),
        .numRegs = used.registers,
        .ptxVersion = function_.module().manifest().target,
        .binaryVersion = current_profile().capability,
        .cacheModeCA = 0,  // An H100 says so even with -dlcm=ca.
        .maxDynamicSharedSizeBytes = needs(device, chosen).max_dynamic_shared,
        .preferredShmemCarveout = chosen.carveout,
        .clusterDimMustBeSet = explicit_cluster_,
        .requiredClusterWidth = static_cast<int>(cluster.x),
        .requiredClusterHeight = static_cast<int>(cluster.y),
        .requiredClusterDepth = static_cast<int>(cluster.z),
        .clusterSchedulingPolicyPreference = chosen.cluster_policy,
        .nonPortableClusterSizeAllowed = chosen.non_portable_clusters,
    };
}

int FunctionAttributes::get(int device, FunctionAttribute attribute) {
    require(attribute >= FunctionAttribute::max_threads && attribute <= FunctionAttribute::cluster_policy);
    AttributeValues all = values(device);
    const int by_number[] = {
        all.maxThreadsPerBlock,
        static_cast<int>(all.sharedSizeBytes),
        static_cast<int>(all.constSizeBytes),
        static_cast<int>(all.localSizeBytes),
        all.numRegs,
        all.ptxVersion,
        all.binaryVersion,
        all.cacheModeCA,
        all.maxDynamicSharedSizeBytes,
        all.preferredShmemCarveout,
        all.clusterDimMustBeSet,
        all.requiredClusterWidth,
        all.requiredClusterHeight,
        all.requiredClusterDepth,
        all.nonPortableClusterSizeAllowed,
        all.clusterSchedulingPolicyPreference,
    };
    return by_number[static_cast<int>(attribute)];
}

void FunctionAttributes::set(int device, FunctionAttribute attribute, int value) {
    if (attribute == FunctionAttribute::max_dynamic_shared) {
        const Profile& profile = current_profile();
        int fixed = resources_if_knowable().value_or(declared_resources()).shared;
        int most = profile.architecture().shared_per_block_optin() - fixed;
        if (value < 0 || value > most)
            throw Error(cudaErrorInvalidValue, source_name() + " cannot have " + std::to_string(value) +
                                                   " bytes of dynamic shared memory: beside its " +
                                                   std::to_string(fixed) + " static bytes, the " +
                                                   std::string(profile.name) + " allows " + std::to_string(most));
    }

    std::lock_guard lock(mutex_);
    Settings& chosen = locked_settings(device);
    auto set_cluster = [&](uint32_t Dim3::* axis) {
        require(value >= 0, cudaErrorInvalidValue, "a cluster's size cannot be negative");
        require(!compiled_cluster_.x || compiled_cluster_.*axis == static_cast<uint32_t>(value), cudaErrorInvalidValue,
                "a cluster size that the source gives with __cluster_dims__ cannot be changed");
        chosen.cluster.*axis = value;
    };
    switch (attribute) {
        case FunctionAttribute::max_dynamic_shared:
            chosen.max_dynamic_shared = value;
            return;
        case FunctionAttribute::carveout:
            require(value >= kDefaultCarveout && value <= 100, cudaErrorInvalidValue,
                    "the shared memory carveout is a percentage, or -1 for the default");
            chosen.carveout = value;
            return;
        case FunctionAttribute::cluster_width:
            return set_cluster(&Dim3::x);
        case FunctionAttribute::cluster_height:
            return set_cluster(&Dim3::y);
        case FunctionAttribute::cluster_depth:
            return set_cluster(&Dim3::z);
        case FunctionAttribute::non_portable_clusters:
            chosen.non_portable_clusters = value;
            return;
        case FunctionAttribute::cluster_policy:
            require(value >= 0 && value <= 2, cudaErrorInvalidValue, "that is no cudaClusterSchedulingPolicy");
            chosen.cluster_policy = value;
            return;
        default:
            // Libraries probe for the attributes of newer drivers.
            require(attribute <= FunctionAttribute::cluster_policy);
            throw Error(cudaErrorInvalidValue,
                        "function attribute " + std::to_string(static_cast<int>(attribute)) + " cannot be set");
    }
}

void FunctionAttributes::set_cache_preference(int device, CachePreference preference) {
    check_preference(preference);
    std::lock_guard lock(mutex_);
    locked_settings(device).cache = preference;
}

KernelNeeds FunctionAttributes::needs(int device, const Settings& chosen) {
    KernelResources used = resources();
    int carveout = chosen.carveout;
    if (carveout == kDefaultCarveout) carveout = carveout_of(chosen.cache);
    if (carveout == kDefaultCarveout) carveout = carveout_of(device_cache_preference(device));
    return {used.registers, used.shared, used.barriers, chosen.dynamic_shared_limit(used.shared), carveout};
}

KernelNeeds FunctionAttributes::needs(int device) { return needs(device, settings(device)); }

int FunctionAttributes::active_blocks(int device, int block_size, uint64_t dynamic_shared, unsigned flags) {
    check_block_size(block_size);
    check_flags(flags);
    return occupancy(current_profile().architecture(), needs(device), block_size, dynamic_shared).blocks();
}

int FunctionAttributes::active_blocks_on_device(int device, int block_size, uint64_t dynamic_shared) {
    check_block_size(block_size);
    Settings chosen = settings(device);
    chosen.carveout = kDefaultCarveout;
    return occupancy(current_profile().architecture(), needs(device, chosen), block_size, dynamic_shared).blocks();
}

int FunctionAttributes::available_dynamic_shared(int device, int blocks, int block_size) {
    check_block_size(block_size);
    require(blocks > 0, cudaErrorInvalidValue, "the number of blocks must be 1 or more");
    auto bytes = cudaemu::available_dynamic_shared(current_profile().architecture(), needs(device), blocks, block_size);
    if (!bytes)
        throw Error(cudaErrorInvalidValue, "a multiprocessor holds at most " +
                                               std::to_string(active_blocks(device, block_size, 0)) + " blocks of " +
                                               std::to_string(block_size) + " threads of " + source_name() + ", not " +
                                               std::to_string(blocks));
    return *bytes;
}

SuggestedLaunch FunctionAttributes::best_block_size(int device, const std::function<uint64_t(int)>& dynamic_shared,
                                                    int limit, unsigned flags) {
    check_flags(flags);
    int most = max_threads();
    return cudaemu::best_block_size(current_profile(), needs(device), limit ? std::min(limit, most) : most,
                                    dynamic_shared);
}

int FunctionAttributes::active_clusters(int device, const LaunchConfig& config) {
    int blocks = blocks_for_clusters(device, config);
    uint64_t size = check_cluster(settings(device), config).volume();
    const Profile& profile = current_profile();
    if (size == 0 || size > static_cast<uint64_t>(profile.architecture().max_cluster_size)) return 0;
    return cudaemu::active_clusters(profile, blocks, static_cast<int>(size));
}

int FunctionAttributes::largest_cluster(int device, const LaunchConfig& config) {
    int blocks = blocks_for_clusters(device, config);
    Settings chosen = settings(device);
    check_cluster(chosen, config);
    int largest = blocks ? current_profile().architecture().max_cluster_size : 0;
    return chosen.non_portable_clusters ? largest : std::min(largest, kMaxPortableClusterSize);
}

int FunctionAttributes::blocks_for_clusters(int device, const LaunchConfig& config) {
    require(config.grid.x && config.grid.y && config.grid.z, cudaErrorInvalidValue, "the grid is empty");
    auto capped = [](uint32_t size) { return static_cast<int>(std::min<uint32_t>(size, kMaxThreadsPerBlock + 1)); };
    int threads = capped(config.block.x) * capped(config.block.y) * capped(config.block.z);
    return active_blocks(device, threads, config.dynamic_shared);
}

KernelResources FunctionAttributes::declared_resources() const {
    KernelResources declared = {};
    declared.shared = static_cast<int>(std::min<uint64_t>(function_.static_shared(), INT32_MAX));
    return declared;
}

// A kernel that is too new for ptxas still runs.
std::optional<KernelResources> FunctionAttributes::resources_if_knowable() {
    try {
        if (!too_new_) return resources();
    } catch (const Error& error) {
        if (error.code() != cudaErrorUnsupportedPtxVersion) throw;
        too_new_ = true;
    }
    return std::nullopt;
}

std::string FunctionAttributes::source_name() const { return demangle(function_.name()); }

}  // namespace cudaemu
