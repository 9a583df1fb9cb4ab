// A kernel's attributes, and its occupancy.
#include "abi/cudart/types.h"
#include "runtime/context.h"
#include "runtime/function_attributes.h"
#include "runtime/module.h"
#include "runtime/registry.h"

namespace cudaemu::cudart {
namespace {

struct cudaFuncAttributes {
    AttributeValues values;
    int reserved[16];
};

// Calls `use` with the kernel's attributes and the current device.
template <class Use>
cudaError_t with_kernel(const void* kernel, Use&& use) noexcept {
    return guard([&] {
        int device = working_context().device();
        use(find_function(kernel)->attributes(), device);
    });
}

// No GPU that CUDA 13 supports can change the width of its banks.
void check_bank_size(int configuration) { require(configuration >= 0 && configuration <= 2); }

}  // namespace

extern "C" {

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* result, const void* kernel) {
    return with_kernel(
        kernel, [&](FunctionAttributes& attributes, int device) { deref(result) = {attributes.values(device), {}}; });
}

cudaError_t cudaFuncSetAttribute(const void* kernel, FunctionAttribute attribute, int value) {
    return with_kernel(kernel,
                       [&](FunctionAttributes& attributes, int device) { attributes.set(device, attribute, value); });
}

cudaError_t cudaKernelSetAttributeForDevice(const void* kernel, FunctionAttribute attribute, int value, int device) {
    return guard([&] {
        check_device(device);
        find_function(kernel)->attributes().set(device, attribute, value);
    });
}

cudaError_t cudaFuncSetCacheConfig(const void* kernel, CachePreference preference) {
    return with_kernel(kernel, [&](FunctionAttributes& attributes, int device) {
        attributes.set_cache_preference(device, preference);
    });
}

cudaError_t cudaDeviceSetCacheConfig(CachePreference preference) {
    return guard([&] { set_device_cache_preference(working_context().device(), preference); });
}

cudaError_t cudaDeviceGetCacheConfig(CachePreference* preference) {
    return guard([&] { deref(preference) = device_cache_preference(working_context().device()); });
}

cudaError_t cudaFuncSetSharedMemConfig(const void* kernel, int configuration) {
    return with_kernel(kernel, [&](FunctionAttributes&, int) { check_bank_size(configuration); });
}

cudaError_t cudaDeviceSetSharedMemConfig(int configuration) {
    return guard([&] { check_bank_size(configuration); });
}

cudaError_t cudaDeviceGetSharedMemConfig(int* configuration) {
    return guard([&] { deref(configuration) = kFourByteBanks; });
}

cudaError_t cudaFuncGetName(const char** name, const void* kernel) {
    return guard([&] { deref(name) = find_function(kernel)->name().c_str(); });
}

cudaError_t cudaFuncGetParamInfo(const void* kernel, size_t index, size_t* offset, size_t* size) {
    return guard([&] {
        auto function = find_function(kernel);
        require(index < function->parameters().size());
        deref(offset) = function->parameters()[index].gpu_offset;
        if (size) *size = function->parameters()[index].size;
    });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel, int block_size,
                                                                   size_t dynamic_shared, unsigned flags) {
    return with_kernel(kernel, [&](FunctionAttributes& attributes, int device) {
        deref(blocks) = attributes.active_blocks(device, block_size, dynamic_shared, flags);
    });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int block_size,
                                                          size_t dynamic_shared) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, block_size, dynamic_shared, 0);
}

cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t* bytes, const void* kernel, int blocks, int block_size) {
    return with_kernel(kernel, [&](FunctionAttributes& attributes, int device) {
        deref(bytes) = attributes.available_dynamic_shared(device, blocks, block_size);
    });
}

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* kernel, const cudaLaunchConfig_t* config) {
    return with_kernel(kernel, [&](FunctionAttributes& attributes, int device) {
        deref(clusters) = attributes.active_clusters(device, to_config(deref(config)));
    });
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int* size, const void* kernel, const cudaLaunchConfig_t* config) {
    return with_kernel(kernel, [&](FunctionAttributes& attributes, int device) {
        deref(size) = attributes.largest_cluster(device, to_config(deref(config)));
    });
}

}  // extern "C"
}  // namespace cudaemu::cudart
