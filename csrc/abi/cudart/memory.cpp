// Device, pinned, registered and managed memory.
#include "abi/cudart/types.h"
#include "runtime/allocation.h"
#include "runtime/managed.h"

namespace cudaemu::cudart {
namespace {

struct cudaPointerAttributes {
    PointerAttributes known;
    long reserved[8];
};

// The pointer is null if the allocation fails.
template <class Allocate>
cudaError_t allocate_into(void** pointer, Allocate allocate) {
    return guard([&] {
        deref(pointer) = nullptr;
        *pointer = pointer_to(allocate());
    });
}

struct Ranges {
    void* const* pointers;
    const size_t* sizes;
    size_t count;
};

void check_discard(Ranges ranges, unsigned long long flags) {
    require(flags == 0 && ranges.count != 0 && ranges.pointers && ranges.sizes);
    for (size_t i = 0; i < ranges.count; ++i) check_managed(address_of(ranges.pointers[i]), ranges.sizes[i]);
}

// Each location holds from its index up to the next one's.
void prefetch_batch(Ranges ranges, std::span<const Location> locations, const size_t* indices,
                    unsigned long long flags) {
    check_discard(ranges, flags);
    require(!locations.empty() && deref(indices) == 0);
    for (size_t i = 0, location = 0; i < ranges.count; ++i) {
        if (location + 1 < locations.size() && indices[location + 1] == i) ++location;
        prefetch(address_of(ranges.pointers[i]), ranges.sizes[i], locations[location], 0);
    }
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t size) {
    return allocate_into(pointer, [&] { return allocate_device(size); });
}

cudaError_t cudaMallocManaged(void** pointer, size_t size, unsigned flags) {
    return allocate_into(pointer, [&] { return allocate_managed(size, flags); });
}

cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned flags) {
    return allocate_into(pointer, [&] { return allocate_pinned(size, flags); });
}

cudaError_t cudaMallocHost(void** pointer, size_t size) { return cudaHostAlloc(pointer, size, 0); }

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
    return allocate_into(pointer, [&] {
        require(pitch != nullptr);
        const Pitched pitched = allocate_pitched(width, height);
        *pitch = pitched.pitch;
        return pitched.address;
    });
}

cudaError_t cudaMalloc3D(cudaPitchedPtr* pointer, Extent extent) {
    return guard([&] {
        require(pointer != nullptr);
        const Pitched pitched = allocate_pitched(extent.width, extent.height, extent.depth);
        *pointer = {pointer_to(pitched.address), pitched.pitch, extent.width, extent.height};
    });
}

cudaError_t cudaFree(void* pointer) {
    return guard([&] { free_device(address_of(pointer)); });
}

cudaError_t cudaFreeHost(void* pointer) {
    return guard([&] { free_pinned(address_of(pointer)); });
}

cudaError_t cudaHostRegister(void* pointer, size_t size, unsigned flags) {
    return guard([&] { register_host(address_of(pointer), size, flags); });
}

cudaError_t cudaHostUnregister(void* pointer) {
    return guard([&] { unregister_host(address_of(pointer)); });
}

cudaError_t cudaHostGetFlags(unsigned* flags, void* pointer) {
    return guard([&] { deref(flags) = host_flags(address_of(pointer)); });
}

cudaError_t cudaHostGetDevicePointer(void** device, void* host, unsigned flags) {
    return guard([&] {
        require(flags == 0);
        deref(device) = pointer_to(mapped_address(address_of(host)));
    });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
    return guard([&] { deref(attributes) = {pointer_attributes(address_of(pointer)), {}}; });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
    return guard([&] {
        const MemoryInfo info = memory_info(working_context().device());
        if (free) *free = info.free;
        if (total) *total = info.total;
    });
}

cudaError_t cudaMemAdvise(const void* pointer, size_t size, Advice advice, Location location) {
    return guard([&] { advise(address_of(pointer), size, advice, location); });
}

cudaError_t cudaMemRangeGetAttribute(void* data, size_t data_size, RangeAttribute attribute, const void* pointer,
                                     size_t size) {
    return guard([&] { get_range_attribute(data, data_size, attribute, address_of(pointer), size); });
}

cudaError_t cudaMemRangeGetAttributes(void** data, size_t* data_sizes, RangeAttribute* attributes, size_t count,
                                      const void* pointer, size_t size) {
    return guard([&] {
        require(data && data_sizes && attributes && count != 0);
        for (size_t i = 0; i < count; ++i)
            get_range_attribute(data[i], data_sizes[i], attributes[i], address_of(pointer), size);
    });
}

}  // extern "C"

CUDART_STREAM_API(cudaMemPrefetchAsync, _ptsz,
                  (const void* pointer, size_t size, Location location, unsigned flags, cudaStream_t stream),
                  (pointer, size, location, flags, stream)) {
    return guard([&] { stream_of(stream), prefetch(address_of(pointer), size, location, flags); });
}

CUDART_STREAM_API(cudaStreamAttachMemAsync, _ptsz, (cudaStream_t stream, void* pointer, size_t size, unsigned flags),
                  (stream, pointer, size, flags)) {
    return guard([&] { stream_of(stream), attach(address_of(pointer), size, flags); });
}

CUDART_STREAM_API(cudaMemPrefetchBatchAsync, _ptsz,
                  (void** pointers, size_t* sizes, size_t count, const Location* locations, size_t* indices,
                   size_t location_count, unsigned long long flags, cudaStream_t stream),
                  (pointers, sizes, count, locations, indices, location_count, flags, stream)) {
    return guard([&] {
        stream_of(stream);
        prefetch_batch({pointers, sizes, count}, array_of(locations, location_count), indices, flags);
    });
}

// Discarded memory may hold anything, so it may as well keep its contents.
CUDART_STREAM_API(cudaMemDiscardBatchAsync, _ptsz,
                  (void** pointers, size_t* sizes, size_t count, unsigned long long flags, cudaStream_t stream),
                  (pointers, sizes, count, flags, stream)) {
    return guard([&] { stream_of(stream), check_discard({pointers, sizes, count}, flags); });
}

CUDART_STREAM_API(cudaMemDiscardAndPrefetchBatchAsync, _ptsz,
                  (void** pointers, size_t* sizes, size_t count, const Location* locations, size_t* indices,
                   size_t location_count, unsigned long long flags, cudaStream_t stream),
                  (pointers, sizes, count, locations, indices, location_count, flags, stream)) {
    return cudaMemPrefetchBatchAsync_guarded(stream_of, pointers, sizes, count, locations, indices, location_count,
                                             flags, stream);
}

}  // namespace cudaemu::cudart
