// The allocation calls of the APIs, with their checks and their waits. They work in the current context.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>

#include "runtime/memory.h"

namespace cudaemu {

// A size of 0 gives address 0.
uint64_t allocate_device(uint64_t size);
uint64_t allocate_managed(uint64_t size, unsigned flags);
uint64_t allocate_pinned(uint64_t size, unsigned flags);

struct Pitched {
    uint64_t address, pitch;
};
Pitched allocate_pitched(uint64_t width, uint64_t height, uint64_t depth = 1);

// The allocation of one of `kinds` that starts at `address`. Otherwise throws, and says why `call` cannot free it.
std::shared_ptr<Allocation> find_freeable(uint64_t address, const char* call, std::initializer_list<MemoryKind> kinds);

// These wait for the device first. Address 0 is ignored.
void free_device(uint64_t address);
void free_pinned(uint64_t address);

void register_host(uint64_t address, uint64_t size, unsigned flags);
void unregister_host(uint64_t address);

// Both throw unless `address` is in pinned or registered memory.
unsigned host_flags(uint64_t address);
uint64_t mapped_address(uint64_t address);

// Numbered as cudaMemoryType is.
enum class MemoryType : int { unregistered, host, device, managed };

// Laid out as the start of cudaPointerAttributes.
struct PointerAttributes {
    MemoryType type;
    int device;
    uint64_t device_pointer, host_pointer;
};
PointerAttributes pointer_attributes(uint64_t address);

}  // namespace cudaemu
