// Allocations, pools, and what the driver knows of an address.
#include "abi/cuda/api.h"
#include "runtime/allocation.h"

namespace cudaemu::cuda {
namespace {

enum class PointerAttribute : int {
    context = 1,
    memory_type,
    device_pointer,
    host_pointer,
    sync_memops = 6,
    buffer_id,
    is_managed,
    device_ordinal,
    is_ipc_capable,
    range_start,
    range_size,
    mapped,
    allowed_handle_types,
    is_rdma_capable,
    access_flags,
    pool,
    mapping_size,
    mapping_base,
    block_id,
    is_decompress_capable,
};

constexpr unsigned kHostMemory = 1, kDeviceMemory = 2, kRead = 1, kReadWrite = 3;
constexpr int kNoDevice = -2;

std::shared_ptr<Allocation> allocation_at(uint64_t address, cudaError_t otherwise = cudaErrorInvalidValue) {
    std::shared_ptr<Allocation> allocation = find_allocation(address);
    require(allocation != nullptr, otherwise);
    return allocation;
}

// `allocation` is null for ordinary host memory.
void write_attribute(void* result, PointerAttribute attribute, uint64_t address, const Allocation* allocation) {
    const auto write = [&](auto value) { std::memcpy(&deref(static_cast<char*>(result)), &value, sizeof value); };
    const auto if_known = [&](auto value) { write(allocation ? value(*allocation) : decltype(value(*allocation)){}); };
    const MemoryType type = pointer_attributes(address).type;
    using enum PointerAttribute;
    switch (attribute) {
        case context:
            return if_known([](const Allocation& known) { return known.context; });
        case memory_type:
            return write(!allocation ? 0 : type == MemoryType::host ? kHostMemory : kDeviceMemory);
        case device_pointer:
            return write(allocation ? address : 0);
        case host_pointer:
            return write(!allocation || allocation->host_visible() ? address : 0);
        case sync_memops:
            return write(unsigned{type == MemoryType::managed || (allocation && allocation->synchronous_operations)});
        case is_managed:
            return write(unsigned{type == MemoryType::managed});
        case buffer_id:
        case block_id:
            return if_known([](const Allocation& known) { return known.id; });
        case device_ordinal:
            return write(allocation ? allocation->context->device() : kNoDevice);
        case range_start:
        case mapping_base:
            return if_known([](const Allocation& known) { return known.address; });
        case range_size:
        case mapping_size:
            return if_known([](const Allocation& known) { return known.size; });
        case mapped:
            return write(allocation && allocation->live);
        case access_flags:
            return if_known([](const Allocation& known) { return known.writable ? kReadWrite : kRead; });
        case is_ipc_capable:
        case is_rdma_capable:
        case is_decompress_capable:
            return write(false);
        case allowed_handle_types:
            return write(uint64_t{0});
        case pool:
            return if_known([](const Allocation& known) { return known.pool; });
    }
    throw Error(cudaErrorInvalidValue);
}

void get_attribute(void* result, PointerAttribute attribute, uint64_t address) {
    const auto allocation = allocation_at(address);
    require(attribute != PointerAttribute::host_pointer || allocation->host_visible());
    write_attribute(result, attribute, address, allocation.get());
}

void get_attributes(unsigned count, const PointerAttribute* attributes, void** results, uint64_t address) {
    require(attributes && results);
    const auto allocation = find_allocation(address);
    for (unsigned i = 0; i < count; i++) write_attribute(results[i], attributes[i], address, allocation.get());
}

// Copies are ordered as it asks in any case.
void set_attribute(const bool* value, PointerAttribute attribute, uint64_t address) {
    require(attribute == PointerAttribute::sync_memops);
    allocation_at(address)->synchronous_operations = deref(value);
}

void get_range(uint64_t* start, size_t* size, uint64_t address) {
    const auto allocation = allocation_at(address, cudaErrorSymbolNotFound);
    if (start) *start = allocation->address;
    if (size) *size = allocation->size;
}

void allocate_plain(uint64_t* address, size_t size) {
    require(address && size != 0);
    *address = allocate_device(size);
}

void allocate_unified(uint64_t* address, size_t size, unsigned flags) {
    require(address && size != 0);
    *address = allocate_managed(size, flags);
}

void allocate_rows(uint64_t* address, size_t* pitch, size_t width, size_t height, unsigned element_size) {
    require(address && pitch && width != 0 && height != 0);
    require(element_size == 4 || element_size == 8 || element_size == 16);
    const Pitched rows = allocate_pitched(width, height);
    *address = rows.address;
    *pitch = rows.pitch;
}

}  // namespace

CUDA_CALL(cuMemAlloc_v2, context, allocate_plain)
CUDA_CALL(cuMemAllocManaged, context, allocate_unified)
CUDA_CALL(cuMemAllocPitch_v2, context, allocate_rows)
CUDA_SAME(cuMemFree_v2, any_context, cudaFree)
CUDA_SAME(cuMemGetInfo_v2, context, cudaMemGetInfo)
CUDA_SAME(cuMemAllocHost_v2, context, cudaMallocHost)
CUDA_SAME(cuMemHostAlloc, context, cudaHostAlloc)
CUDA_SAME(cuMemFreeHost, any_context, cudaFreeHost)
CUDA_SAME(cuMemHostRegister_v2, context, cudaHostRegister)
CUDA_SAME(cuMemHostUnregister, any_context, cudaHostUnregister)
CUDA_SAME(cuMemHostGetFlags, context, cudaHostGetFlags)
CUDA_SAME(cuMemHostGetDevicePointer_v2, context, cudaHostGetDevicePointer)

CUDA_CALL(cuMemGetAddressRange_v2, context, get_range)
CUDA_CALL(cuPointerGetAttribute, any_context, get_attribute)
CUDA_CALL(cuPointerGetAttributes, any_context, get_attributes)
CUDA_CALL(cuPointerSetAttribute, driver, set_attribute)

CUDA_SAME(cuMemAdvise_v2, any_context, cudaMemAdvise)
CUDA_SAME(cuMemRangeGetAttribute, any_context, cudaMemRangeGetAttribute)
CUDA_SAME(cuMemRangeGetAttributes, any_context, cudaMemRangeGetAttributes)
CUDA_SAME_STREAM(cuMemPrefetchAsync_v2, any_context, cudaMemPrefetchAsync)
CUDA_SAME_STREAM(cuMemPrefetchBatchAsync, any_context, cudaMemPrefetchBatchAsync)
CUDA_SAME_STREAM(cuMemDiscardBatchAsync, any_context, cudaMemDiscardBatchAsync)
CUDA_SAME_STREAM(cuMemDiscardAndPrefetchBatchAsync, any_context, cudaMemDiscardAndPrefetchBatchAsync)

CUDA_SAME_STREAM(cuMemAllocAsync, any_context, cudaMallocAsync)
CUDA_SAME_STREAM(cuMemAllocFromPoolAsync, any_context, cudaMallocFromPoolAsync)
CUDA_SAME_STREAM(cuMemFreeAsync, any_context, cudaFreeAsync)
CUDA_SAME(cuMemPoolCreate, any_context, cudaMemPoolCreate)
CUDA_SAME(cuMemPoolDestroy, any_context, cudaMemPoolDestroy)
CUDA_SAME(cuMemPoolTrimTo, any_context, cudaMemPoolTrimTo)
CUDA_SAME(cuMemPoolGetAttribute, any_context, cudaMemPoolGetAttribute)
CUDA_SAME(cuMemPoolSetAttribute, any_context, cudaMemPoolSetAttribute)
CUDA_SAME(cuMemPoolGetAccess, any_context, cudaMemPoolGetAccess)
CUDA_SAME(cuMemPoolSetAccess, any_context, cudaMemPoolSetAccess)
CUDA_SAME(cuMemGetDefaultMemPool, any_context, cudaMemGetDefaultMemPool)
CUDA_SAME(cuMemGetMemPool, any_context, cudaMemGetMemPool)
CUDA_SAME(cuMemSetMemPool, any_context, cudaMemSetMemPool)
CUDA_SAME(cuDeviceGetDefaultMemPool, any_context, cudaDeviceGetDefaultMemPool)
CUDA_SAME(cuDeviceGetMemPool, any_context, cudaDeviceGetMemPool)
CUDA_SAME(cuDeviceSetMemPool, any_context, cudaDeviceSetMemPool)

}  // namespace cudaemu::cuda
