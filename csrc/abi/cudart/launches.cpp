// Kernel launches.
#include <array>

#include "abi/cudart/types.h"
#include "runtime/capture.h"
#include "runtime/registry.h"

namespace cudaemu::cudart {
namespace {

// What <<<>>> leaves for the kernel's stub. An argument's expression may launch kernels too, so they nest.
struct CallConfiguration {
    Dim3 grid, block;
    size_t dynamic_shared = 0;
    cudaStream_t stream = nullptr;
};

thread_local std::array<CallConfiguration, 64> configurations;
thread_local size_t configuration_count = 0;

void launch_in(Stream& stream, const void* kernel, const LaunchConfig& config, void** arguments,
               std::span<const LaunchAttribute> attributes = {}) {
    Capture::attempt(stream, [&] {
        require(stream.context().device() == current_context().device(), cudaErrorInvalidResourceHandle,
                "a kernel was launched in a stream of another device than the current one: call cudaSetDevice first");
        std::shared_ptr<Function> function = find_function(kernel);
        std::vector<std::byte> parameters = pack_arguments(*function, arguments);
        launch(stream, {std::move(function), config, std::move(parameters)}, attributes);
    });
}

LaunchConfig shape_of(const cudaLaunchConfig_t& config) {
    return {.grid = config.gridDim, .block = config.blockDim, .dynamic_shared = config.dynamicSmemBytes};
}

}  // namespace

LaunchConfig to_config(const cudaLaunchConfig_t& config) {
    LaunchConfig result = shape_of(config);
    for (const LaunchAttribute& attribute : array_of(config.attrs, config.numAttrs)) apply_attribute(result, attribute);
    return result;
}

extern "C" cudaError_t __cudaPushCallConfiguration(Dim3 grid, Dim3 block, size_t dynamic_shared, cudaStream_t stream) {
    return guard([&] {
        if (configuration_count == configurations.size()) throw Unsupported("launches nested this deeply in arguments");
        configurations[configuration_count++] = {grid, block, dynamic_shared, stream};
    });
}

extern "C" cudaError_t __cudaPopCallConfiguration(Dim3* grid, Dim3* block, size_t* dynamic_shared,
                                                  cudaStream_t* stream) {
    return guard([&] {
        require(configuration_count != 0, cudaErrorMissingConfiguration,
                "a kernel was called without <<<grid, block>>>");
        const CallConfiguration& top = configurations[--configuration_count];
        *grid = top.grid, *block = top.block, *dynamic_shared = top.dynamic_shared, *stream = top.stream;
    });
}

CUDART_STREAM_API(cudaLaunchKernel, _ptsz,
                  (const void* kernel, Dim3 grid, Dim3 block, void** arguments, size_t shared, cudaStream_t stream),
                  (kernel, grid, block, arguments, shared, stream)) {
    return guard([&] {
        launch_in(*stream_of(stream), kernel, {.grid = grid, .block = block, .dynamic_shared = shared}, arguments);
    });
}

CUDART_STREAM_API(__cudaLaunchKernel, _ptsz,
                  (const void* kernel, Dim3 grid, Dim3 block, void** arguments, size_t shared, cudaStream_t stream),
                  (kernel, grid, block, arguments, shared, stream)) {
    return cudaLaunchKernel_guarded(stream_of, kernel, grid, block, arguments, shared, stream);
}

CUDART_STREAM_API(cudaLaunchCooperativeKernel, _ptsz,
                  (const void* kernel, Dim3 grid, Dim3 block, void** arguments, size_t shared, cudaStream_t stream),
                  (kernel, grid, block, arguments, shared, stream)) {
    return guard([&] {
        launch_in(*stream_of(stream), kernel,
                  {.grid = grid, .block = block, .dynamic_shared = shared, .cooperative = true}, arguments);
    });
}

CUDART_STREAM_API(cudaLaunchKernelExC, _ptsz, (const cudaLaunchConfig_t* config, const void* kernel, void** arguments),
                  (config, kernel, arguments)) {
    return guard([&] {
        require(config != nullptr);
        launch_in(*stream_of(config->stream), kernel, shape_of(*config), arguments,
                  array_of(config->attrs, config->numAttrs));
    });
}

}  // namespace cudaemu::cudart
