// A loop over the toolkit's own occupancy calculator: the oracle of the tests, and the baseline of the benchmark.
#include <cuda_occupancy.h>

#include <cstdint>

struct Device {
    int64_t major, minor, threads, shared, shared_optin, shared_reserved;
};

struct Row {
    int64_t registers, block_size, static_shared, dynamic_shared, max_dynamic_shared, carveout, barriers;
};

// The blocks of a row that the calculator refuses are -1.
extern "C" void sweep(const Device* device, const Row* rows, int64_t count, int32_t* blocks, uint8_t* limiters) {
    cudaOccDeviceProp properties;
    properties.computeMajor = device->major;
    properties.computeMinor = device->minor;
    properties.maxThreadsPerBlock = 1024;
    properties.maxThreadsPerMultiprocessor = device->threads;
    properties.regsPerBlock = properties.regsPerMultiprocessor = 65536;
    properties.warpSize = 32;
    properties.sharedMemPerBlock = 49152;
    properties.sharedMemPerMultiprocessor = device->shared;
    properties.sharedMemPerBlockOptin = device->shared_optin;
    properties.reservedSharedMemPerBlock = device->shared_reserved;
    properties.numSms = 1;

    for (int64_t i = 0; i < count; i++) {
        cudaOccFuncAttributes kernel;
        kernel.maxThreadsPerBlock = 1024;
        kernel.numRegs = rows[i].registers;
        kernel.sharedSizeBytes = rows[i].static_shared;
        kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
        kernel.maxDynamicSharedSizeBytes = rows[i].max_dynamic_shared;
        kernel.numBlockBarriers = rows[i].barriers;
        cudaOccDeviceState state;
        state.carveoutConfig = rows[i].carveout;
        cudaOccResult result = {};
        bool refused = cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &kernel, &state,
                                                               rows[i].block_size, rows[i].dynamic_shared);
        blocks[i] = refused ? -1 : result.activeBlocksPerMultiprocessor;
        limiters[i] = result.limitingFactors;
    }
}
