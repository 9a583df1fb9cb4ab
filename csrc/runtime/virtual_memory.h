// The driver's virtual memory management: addresses and memory that a program obtains apart, and joins itself.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "runtime/file.h"
#include "runtime/handle.h"
#include "runtime/location.h"

namespace cudaemu {

constexpr uint64_t kMappingGranularity = 2 << 20;

// Laid out as CUmemAllocationProp.
struct PhysicalProperties {
    static constexpr int kPinned = 1, kFileDescriptor = 1;

    int type, handle_types;
    Location location;
    void* windows_metadata;
    uint64_t flags;

    void check() const;
};

// Memory without an address. It is an anonymous file, so it can be mapped twice and passed to another process.
class PhysicalMemory : public Object {
  public:
    // These give a handle.
    static void* create(uint64_t size, const PhysicalProperties& properties);
    static void* import(int descriptor);

    PhysicalMemory(File file, uint64_t size, const PhysicalProperties& properties)
        : file(std::move(file)), size(size), properties(properties) {}

    // The handle ends when the program has released it and nothing maps it.
    void retain() { references_++; }
    void release();

    int export_descriptor() const;

    const File file;
    const uint64_t size;
    const PhysicalProperties properties;

  private:
    std::atomic<int> references_ = 1;
};

uint64_t reserve_addresses(uint64_t size, uint64_t alignment, uint64_t wish);
void free_addresses(uint64_t address, uint64_t size);

void map_memory(uint64_t address, uint64_t size, uint64_t offset, std::shared_ptr<PhysicalMemory> memory);
void unmap_memory(uint64_t address, uint64_t size);
std::shared_ptr<PhysicalMemory> memory_mapped_at(uint64_t address);

// `flags` is a CUmemAccess_flags: 0, 1 to read, or 3 to write too.
void set_mapping_access(uint64_t address, uint64_t size, Location location, int flags);
int mapping_access(uint64_t address, Location location);

}  // namespace cudaemu
