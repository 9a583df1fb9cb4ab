// Choosing, configuring and resetting devices, and access between them.
#include <cstdio>

#include "abi/cudart/api.h"

namespace cudaemu::cudart {
namespace {

constexpr int kVersion = 13000;
constexpr unsigned kDeviceMapHost = 8, kInitDeviceFlagsAreValid = 1;

enum class PeerAttribute : int { performance_rank = 1, access, native_atomics, array_access, only_partial_atomics };

}  // namespace

extern "C" {

cudaError_t cudaRuntimeGetVersion(int* version) {
    return guard([&] { deref(version) = kVersion; });
}

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaGetDeviceCount(int* count) {
    return guard([&] { deref(count) = device_count(); });
}

cudaError_t cudaGetDevice(int* device) {
    return guard([&] { deref(device) = calling_context().device(); });
}

cudaError_t cudaSetDevice(int device) {
    return guard([&] { choose_device(device); });
}

cudaError_t cudaSetValidDevices(const int* devices, int count) {
    return guard([&] {
        require(count >= 0 && count <= device_count());
        for (int device : array_of(devices, count)) check_device(device);
        if (count != 0 && bound_context() == nullptr) choose_device(devices[0]);
    });
}

cudaError_t cudaInitDevice(int device, unsigned device_flags, unsigned flags) {
    return guard([&] {
        Context& context = primary_context(device);
        require(flags <= kInitDeviceFlagsAreValid);
        if (flags == kInitDeviceFlagsAreValid) context.set_flags(device_flags);
    });
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
    return guard([&] { current_context().set_flags(flags & ~kDeviceMapHost); });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
    return guard([&] { deref(flags) = current_context().flags() | kDeviceMapHost; });
}

cudaError_t cudaDeviceSynchronize() {
    return guard([] { calling_context().synchronize(); });
}

cudaError_t cudaDeviceReset() {
    return guard([] { calling_context().reset(); });
}

cudaError_t cudaDeviceGetLimit(size_t* value, Limit limit) {
    return guard([&] { deref(value) = working_context().limits.get(limit); });
}

cudaError_t cudaDeviceSetLimit(Limit limit, size_t value) {
    return guard([&] { working_context().limits.set(limit, value); });
}

cudaError_t cudaDeviceGetPCIBusId(char* text, int size, int device) {
    return guard([&] {
        require(text != nullptr && size > 0);
        require(std::snprintf(text, size, "%s", pci_bus_id(device).c_str()) < size);
    });
}

cudaError_t cudaDeviceGetByPCIBusId(int* device, const char* text) {
    return guard([&] { deref(device) = device_at(text); });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
    return guard([&] {
        check_device(device), check_device(peer);
        deref(can) = device != peer;
    });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    return guard([&] {
        require(flags == 0);
        working_context().enable_peer_access(peer);
    });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
    return guard([&] { working_context().disable_peer_access(peer); });
}

cudaError_t cudaDeviceGetP2PAttribute(int* value, PeerAttribute attribute, int device, int peer) {
    return guard([&] {
        using enum PeerAttribute;
        check_device(device), check_device(peer);
        require(device != peer, cudaErrorInvalidDevice);
        require(attribute >= performance_rank && attribute <= only_partial_atomics);
        deref(value) = attribute != performance_rank && attribute != only_partial_atomics;
    });
}

// No line of a CPU's cache is ever set aside, and no profiler is attached: as on a GPU then, these have nothing to do.
cudaError_t cudaCtxResetPersistingL2Cache() {
    return guard([] { working_context(); });
}

cudaError_t cudaProfilerStart() {
    return guard([] { working_context(); });
}

cudaError_t cudaProfilerStop() {
    return guard([] { working_context(); });
}

}  // extern "C"
}  // namespace cudaemu::cudart
