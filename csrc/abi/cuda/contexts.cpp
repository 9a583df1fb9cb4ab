// Devices and contexts.
#include <cstdio>

#include "abi/cuda/api.h"
#include "runtime/device_properties.h"
#include "runtime/profile.h"

namespace cudaemu::cuda {
namespace {

constexpr unsigned kContextApiVersion = 3020;

struct CUctxCreateParams {
    const void* affinities;
    int affinity_count;
    const void* graphics;
};

void get_device(int* device, int ordinal) {
    check_device(ordinal);
    deref(device) = ordinal;
}

void get_name(char* name, int size, int device) {
    require(name && size > 0);
    std::snprintf(name, size, "%s", device_properties(device).name);
}

void get_uuid(std::array<char, 16>* uuid, int device) {
    check_device(device);
    deref(uuid) = device_uuid(device);
}

void get_capability(int* major, int* minor, int device) {
    check_device(device);
    deref(major) = current_profile().capability / 10;
    deref(minor) = current_profile().capability % 10;
}

void get_primary_state(int device, unsigned* flags, int* active) {
    deref(flags) = primary_context(device).flags();
    deref(active) = is_active(primary_context(device));
}

void set_primary_flags(int device, unsigned flags) { primary_context(device).set_flags(flags); }

void create(Handle* context, unsigned flags, int device) {
    require(context != nullptr);
    *context = &create_context(device, flags);
}

void create_with_affinity(Handle* context, const void*, int affinity_count, unsigned flags, int device) {
    require(affinity_count == 0, cudaErrorUnsupportedExecAffinity);
    create(context, flags, device);
}

void create_with_parameters(Handle* context, const CUctxCreateParams* parameters, unsigned flags, int device) {
    if (parameters && parameters->graphics) throw Unsupported("contexts that are shared with a graphics API");
    create_with_affinity(context, nullptr, parameters ? parameters->affinity_count : 0, flags, device);
}

void pop(Handle* context) {
    Context* popped = pop_context();
    if (context) *context = popped;
}

// Libraries ask this to learn whether there is a context, so the lack of one is not explained.
void get_context_device(int* device, Handle context) {
    require(context || bound_context(), cudaErrorDeviceUninitialized);
    deref(device) = find_context(context).device();
}

void enable_peer(Handle peer, unsigned flags) {
    require(flags == 0 && peer != nullptr);
    working_context().enable_peer_access(find_context(peer).device());
}

}  // namespace

CUDA_CALL(cuDeviceGet, driver, get_device)
CUDA_CALL(cuDeviceGetName, driver, get_name)
CUDA_CALL(cuDeviceGetUuid, driver, get_uuid)
CUDA_CALL(cuDeviceGetUuid_v2, driver, get_uuid)
CUDA_CALL(cuDeviceComputeCapability, driver, get_capability)
CUDA_CALL(cuDeviceTotalMem_v2, driver,
          [](size_t* bytes, int device) { deref(bytes) = device_properties(device).totalGlobalMem; })
CUDA_SAME(cuDeviceGetCount, driver, cudaGetDeviceCount)
CUDA_SAME(cuDeviceGetAttribute, driver, cudaDeviceGetAttribute)
CUDA_SAME(cuDeviceGetPCIBusId, driver, cudaDeviceGetPCIBusId)
CUDA_SAME(cuDeviceGetByPCIBusId, driver, cudaDeviceGetByPCIBusId)
CUDA_SAME(cuDeviceCanAccessPeer, driver, cudaDeviceCanAccessPeer)
CUDA_SAME(cuDeviceGetP2PAttribute, driver, cudaDeviceGetP2PAttribute)

CUDA_CALL(cuDevicePrimaryCtxRetain, driver, [](Handle* context, int device) {
    require(context != nullptr);
    *context = &retain_primary_context(device);
})
CUDA_CALL(cuDevicePrimaryCtxRelease, driver, release_primary_context)
CUDA_CALL(cuDevicePrimaryCtxRelease_v2, driver, release_primary_context)
CUDA_CALL(cuDevicePrimaryCtxReset, driver, reset_primary_context)
CUDA_CALL(cuDevicePrimaryCtxReset_v2, driver, reset_primary_context)
CUDA_CALL(cuDevicePrimaryCtxSetFlags, driver, set_primary_flags)
CUDA_CALL(cuDevicePrimaryCtxSetFlags_v2, driver, set_primary_flags)
CUDA_CALL(cuDevicePrimaryCtxGetState, driver, get_primary_state)

CUDA_CALL(cuCtxCreate_v2, driver, create)
CUDA_CALL(cuCtxCreate_v3, driver, create_with_affinity)
CUDA_CALL(cuCtxCreate_v4, driver, create_with_parameters)
CUDA_CALL(cuCtxDestroy_v2, driver, destroy_context)
CUDA_CALL(cuCtxPushCurrent_v2, driver, push_context)
CUDA_CALL(cuCtxPopCurrent_v2, driver, pop)
CUDA_CALL(cuCtxSetCurrent, driver, set_current_context)
CUDA_CALL(cuCtxGetCurrent, driver, [](Handle* context) { deref(context) = bound_context(); })

CUDA_CALL(cuCtxGetDevice, driver, [](int* device) { get_context_device(device, nullptr); })
CUDA_CALL(cuCtxGetDevice_v2, driver, get_context_device)
CUDA_CALL(cuCtxGetFlags, context, [](unsigned* flags) { deref(flags) = driver_context().flags(); })
CUDA_CALL(cuCtxSetFlags, context, [](unsigned flags) { driver_context().set_flags(flags); })
CUDA_CALL(cuCtxGetId, driver, [](Handle context, uint64_t* id) { deref(id) = find_context(context).id(); })
CUDA_CALL(cuCtxGetApiVersion, driver,
          [](Handle context, unsigned* version) { find_context(context), deref(version) = kContextApiVersion; })
CUDA_CALL(cuCtxSynchronize_v2, driver, [](Handle context) { find_context(context).synchronize(); })
CUDA_CALL(cuCtxEnablePeerAccess, context, enable_peer)
CUDA_CALL(cuCtxDisablePeerAccess, context,
          [](Handle peer) { working_context().disable_peer_access(find_context(peer).device()); })
CUDA_SAME(cuCtxSynchronize, context, cudaDeviceSynchronize)
CUDA_SAME(cuCtxGetLimit, context, cudaDeviceGetLimit)
CUDA_SAME(cuCtxSetLimit, context, cudaDeviceSetLimit)
CUDA_SAME(cuCtxGetCacheConfig, context, cudaDeviceGetCacheConfig)
CUDA_SAME(cuCtxSetCacheConfig, context, cudaDeviceSetCacheConfig)
CUDA_SAME(cuCtxGetSharedMemConfig, context, cudaDeviceGetSharedMemConfig)
CUDA_SAME(cuCtxSetSharedMemConfig, context, cudaDeviceSetSharedMemConfig)
CUDA_SAME(cuCtxGetStreamPriorityRange, context, cudaDeviceGetStreamPriorityRange)
CUDA_SAME(cuCtxResetPersistingL2Cache, context, cudaCtxResetPersistingL2Cache)
CUDA_SAME(cuProfilerStart, context, cudaProfilerStart)
CUDA_SAME(cuProfilerStop, context, cudaProfilerStop)

}  // namespace cudaemu::cuda
