// Virtual memory management.
#include "runtime/virtual_memory.h"

#include "abi/cuda/api.h"
#include "runtime/pool.h"

namespace cudaemu::cuda {
namespace {

constexpr int kRecommendedGranularity = 1;

std::shared_ptr<PhysicalMemory> find_memory(Handle handle) {
    return from_handle<PhysicalMemory>(handle, cudaErrorInvalidValue);
}

void get_granularity(size_t* granularity, const PhysicalProperties* properties, int option) {
    deref(properties).check();
    require(option >= 0 && option <= kRecommendedGranularity);
    deref(granularity) = kMappingGranularity;
}

void reserve(uint64_t* address, size_t size, size_t alignment, uint64_t wish, uint64_t flags) {
    require(address && flags == 0);
    *address = reserve_addresses(size, alignment, wish);
}

void create(Handle* memory, size_t size, const PhysicalProperties* properties, uint64_t flags) {
    require(memory && flags == 0);
    *memory = PhysicalMemory::create(size, deref(properties));
}

void map(uint64_t address, size_t size, size_t offset, Handle memory, uint64_t flags) {
    require(flags == 0);
    map_memory(address, size, offset, find_memory(memory));
}

void set_access(uint64_t address, size_t size, const Access* accesses, size_t count) {
    require(count != 0);
    for (const auto& [location, flags] : array_of(accesses, count)) set_mapping_access(address, size, location, flags);
}

void retain(Handle* handle, uint64_t address) {
    const auto memory = memory_mapped_at(address);
    deref(handle) = memory->handle();
    memory->retain();
}

void export_memory(int* descriptor, Handle memory, int handle_type, uint64_t flags) {
    require(descriptor && handle_type == PhysicalProperties::kFileDescriptor && flags == 0);
    *descriptor = find_memory(memory)->export_descriptor();
}

void import_memory(Handle* memory, int descriptor, int handle_type) {
    require(memory && handle_type == PhysicalProperties::kFileDescriptor);
    *memory = PhysicalMemory::import(descriptor);
}

}  // namespace

CUDA_CALL(cuMemGetAllocationGranularity, driver, get_granularity)
CUDA_CALL(cuMemAddressReserve, driver, reserve)
CUDA_CALL(cuMemAddressFree, driver, free_addresses)
CUDA_CALL(cuMemCreate, driver, create)
CUDA_CALL(cuMemRelease, driver, [](Handle memory) { find_memory(memory)->release(); })
CUDA_CALL(cuMemMap, driver, map)
CUDA_CALL(cuMemUnmap, driver, unmap_memory)
CUDA_CALL(cuMemSetAccess, driver, set_access)
CUDA_CALL(cuMemGetAccess, driver, [](uint64_t* flags, const Location* location, uint64_t address) {
    deref(flags) = mapping_access(address, deref(location));
})
CUDA_CALL(cuMemRetainAllocationHandle, driver, retain)
CUDA_CALL(cuMemGetAllocationPropertiesFromHandle, driver,
          [](PhysicalProperties* properties, Handle memory) { deref(properties) = find_memory(memory)->properties; })
CUDA_CALL(cuMemExportToShareableHandle, driver, export_memory)
CUDA_CALL(cuMemImportFromShareableHandle, driver, import_memory)

}  // namespace cudaemu::cuda
