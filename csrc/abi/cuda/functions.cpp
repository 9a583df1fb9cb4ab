// Kernels: their attributes, their occupancy and their launches. A CUfunction and a CUkernel are the same handle.
#include "abi/cuda/api.h"
#include "abi/cudart/types.h"
#include "runtime/capture.h"
#include "runtime/function_attributes.h"
#include "runtime/module.h"

namespace cudaemu::cuda {
namespace {

constexpr int kLoaded = 1;

struct CUlaunchConfig {
    Dim3 grid, block;
    unsigned dynamic_shared;
    Handle stream;
    const LaunchAttribute* attributes;
    unsigned attribute_count;

    LaunchConfig shape() const { return {.grid = grid, .block = block, .dynamic_shared = dynamic_shared}; }
    LaunchConfig with_attributes() const {
        return cudart::to_config({grid, block, dynamic_shared, stream, attributes, attribute_count});
    }
};

FunctionAttributes& attributes_of(Handle kernel) { return from_handle<Function>(kernel)->attributes(); }
int this_device() { return working_context().device(); }

void get_attribute(int* value, FunctionAttribute attribute, Handle kernel, int device) {
    check_device(device);
    deref(value) = attributes_of(kernel).get(device, attribute);
}

void set_attribute(FunctionAttribute attribute, int value, Handle kernel, int device) {
    check_device(device);
    attributes_of(kernel).set(device, attribute, value);
}

void set_cache_preference(Handle kernel, CachePreference preference, int device) {
    check_device(device);
    attributes_of(kernel).set_cache_preference(device, preference);
}

void get_module(Handle* module, Handle kernel) { deref(module) = from_handle<Function>(kernel)->module().handle(); }

void suggest_block(int* grid, int* block, Handle kernel, size_t (*shared_for)(int), size_t shared, int limit,
                   unsigned flags) {
    const auto dynamic_shared = [&](int threads) { return shared_for ? shared_for(threads) : shared; };
    const auto [blocks, threads] = attributes_of(kernel).best_block_size(this_device(), dynamic_shared, limit, flags);
    deref(grid) = blocks;
    deref(block) = threads;
}

void launch_in(Stream& stream, Handle kernel, const LaunchConfig& config, void** arguments, void** extra,
               std::span<const LaunchAttribute> attributes = {}) {
    Capture::attempt(stream, [&] {
        std::shared_ptr<Function> function = from_handle<Function>(kernel);
        std::vector<std::byte> parameters = pack_arguments(*function, arguments, extra);
        launch(stream, {std::move(function), config, std::move(parameters)}, attributes);
    });
}

template <bool cooperative>
void launch_plainly(DefaultStream stream_of, Handle kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                    unsigned x, unsigned y, unsigned z, unsigned shared, Handle stream, void** arguments,
                    void** extra) {
    const LaunchConfig config = {
        .grid = {grid_x, grid_y, grid_z}, .block = {x, y, z}, .dynamic_shared = shared, .cooperative = cooperative};
    // A cooperative launch has no such argument.
    launch_in(*stream_of(stream), kernel, config, arguments, cooperative ? nullptr : extra);
}

void launch_extended(DefaultStream stream_of, const CUlaunchConfig* config, Handle kernel, void** arguments,
                     void** extra) {
    require(config != nullptr);
    launch_in(*stream_of(config->stream), kernel, config->shape(), arguments, extra,
              array_of(config->attributes, config->attribute_count));
}

}  // namespace

CUDA_CALL(cuFuncGetAttribute, context, [](int* value, FunctionAttribute attribute, Handle kernel) {
    get_attribute(value, attribute, kernel, this_device());
})
CUDA_CALL(cuFuncGetModule, driver, get_module)
CUDA_CALL(cuFuncIsLoaded, driver, [](int* state, Handle kernel) { attributes_of(kernel), deref(state) = kLoaded; })
CUDA_CALL(cuFuncLoad, driver, [](Handle kernel) { attributes_of(kernel); })
CUDA_SAME(cuFuncSetAttribute, context, cudaFuncSetAttribute)
CUDA_SAME(cuFuncSetCacheConfig, context, cudaFuncSetCacheConfig)
CUDA_SAME(cuFuncSetSharedMemConfig, context, cudaFuncSetSharedMemConfig)
CUDA_SAME(cuFuncGetName, driver, cudaFuncGetName)
CUDA_SAME(cuFuncGetParamInfo, driver, cudaFuncGetParamInfo)

CUDA_CALL(cuKernelGetAttribute, driver, get_attribute)
CUDA_CALL(cuKernelSetAttribute, driver, set_attribute)
CUDA_CALL(cuKernelSetCacheConfig, driver, set_cache_preference)
CUDA_CALL(cuKernelGetLibrary, driver, get_module)
CUDA_CALL(cuKernelGetFunction, context,
          [](Handle* function, Handle kernel) { deref(function) = from_handle<Function>(kernel)->handle(); })
CUDA_SAME(cuKernelGetName, driver, cudaFuncGetName)
CUDA_SAME(cuKernelGetParamInfo, driver, cudaFuncGetParamInfo)

CUDA_CALL(cuOccupancyMaxPotentialBlockSizeWithFlags, context, suggest_block)
CUDA_CALL(cuOccupancyMaxPotentialBlockSize, context,
          [](int* grid, int* block, Handle kernel, size_t (*shared_for)(int), size_t shared, int limit) {
              suggest_block(grid, block, kernel, shared_for, shared, limit, 0);
          })
CUDA_CALL(cuOccupancyMaxActiveClusters, context, [](int* clusters, Handle kernel, const CUlaunchConfig* config) {
    deref(clusters) = attributes_of(kernel).active_clusters(this_device(), deref(config).with_attributes());
})
CUDA_CALL(cuOccupancyMaxPotentialClusterSize, context, [](int* size, Handle kernel, const CUlaunchConfig* config) {
    deref(size) = attributes_of(kernel).largest_cluster(this_device(), deref(config).with_attributes());
})
CUDA_SAME(cuOccupancyMaxActiveBlocksPerMultiprocessor, context, cudaOccupancyMaxActiveBlocksPerMultiprocessor)
CUDA_SAME(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, context,
          cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)
CUDA_SAME(cuOccupancyAvailableDynamicSMemPerBlock, context, cudaOccupancyAvailableDynamicSMemPerBlock)

CUDA_STREAM_CALL(cuLaunchKernel, _ptsz, context, launch_plainly<false>)
CUDA_STREAM_CALL(cuLaunchCooperativeKernel, _ptsz, context, launch_plainly<true>)
CUDA_STREAM_CALL(cuLaunchKernelEx, _ptsz, context, launch_extended)

}  // namespace cudaemu::cuda
