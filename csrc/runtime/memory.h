// Every allocation that a device can reach, in one address space.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "engine/environment.h"
#include "runtime/error.h"

namespace cudaemu {

class Context;
struct PageStates;

// A bit for each other device that may reach a pool's memory.
using PeerMask = std::shared_ptr<const std::atomic<uint32_t>>;

enum class MemoryKind {
    // At addresses that the host cannot dereference.
    device,    // cudaMalloc and pools.
    variable,  // A module's __device__ variable, or other memory that the program may not free.
    constant,  // A __constant__ variable, above engine::kConstBase. Kernels cannot write it.
    heap,      // malloc in a kernel.
    mapped,    // cuMemMap.
    // At the same address on both sides.
    managed,
    managed_variable,
    pinned,
    registered,
};

struct Allocation {
    uint64_t address = 0;
    uint64_t size = 0;
    std::byte* host = nullptr;  // The bytes.
    MemoryKind kind = MemoryKind::device;
    Context* context = nullptr;
    uint64_t id = 0;
    std::string name;  // A variable's, for messages.
    unsigned flags = 0;
    bool writable = true;

    // False once it is released, and while a graph holds the address but has not allocated it.
    std::atomic<bool> live = true;

    // A free has been queued in a stream, or a graph has yet to be launched to allocate it.
    std::atomic<bool> doomed = false;

    // Whatever must live until the memory is released, such as its place in a pool's accounts.
    std::shared_ptr<void> owner;

    // The driver's CU_POINTER_ATTRIBUTE_SYNC_MEMOPS.
    std::atomic<bool> synchronous_operations = false;

    void* pool = nullptr;               // Its handle.
    PeerMask peers;                     // Null unless it is from a pool, or mapped.
    std::shared_ptr<PageStates> pages;  // The advice that managed memory has been given.

    bool host_visible() const { return kind >= MemoryKind::managed; }
    bool holds(uint64_t start, uint64_t bytes) const {
        return start - address <= size && bytes <= size - (start - address);
    }
};

struct AllocationOptions {
    uint64_t alignment = 256;
    unsigned flags = 0;
    std::string name = {};
    std::shared_ptr<void> owner = {};
    PeerMask peers = {};
};

// It holds garbage, unless it is managed. Any thread may call this. Throws cudaErrorMemoryAllocation.
std::shared_ptr<Allocation> allocate(Context& context, MemoryKind kind, uint64_t size, AllocationOptions options = {});

// Lists memory that the caller owns. Throws cudaErrorHostMemoryAlreadyRegistered if it overlaps an allocation.
std::shared_ptr<Allocation> adopt(Context& context, MemoryKind kind, const engine::Region& region, unsigned flags,
                                  PeerMask peers = {});

// Frees it at once, without waiting for work. False if it was gone already, as it is after a reset.
bool release(const Allocation& allocation);

// For a reset. Managed variables stay, since host code holds their addresses.
void release_all(const Context& context);

// The allocation that holds `address`, or null.
std::shared_ptr<Allocation> find_allocation(uint64_t address);

// What a kernel in `context` can reach at `address`. Fast, and threads do not contend.
std::optional<engine::Region> find_region(const Context& context, uint64_t address);

// "just past the end of a 4000-byte allocation", "in freed memory"...
std::string describe_address(const Context& context, uint64_t address);

// The same, if `address` is in or near one of these borrowed host arrays.
std::optional<std::string> describe_near_arrays(std::span<const engine::Region> arrays, uint64_t address);

// "a 4000-byte allocation", "the 4-byte variable count"...
std::string describe(const Allocation& allocation);

// The error for a call that cannot use `address`.
Error refusal_of(uint64_t address, std::string explanation);

// Whether a new allocation has garbage at this offset. A large one has it only near its ends.
bool starts_as_garbage(uint64_t allocation_size, uint64_t offset);

// A large negative number in every signed and floating-point type, and no NaN, which 0 * x would keep.
constexpr int kGarbage = 0xcd;

// Whether `address` can only be the runtime's: it is no ordinary host memory, even if no allocation holds it.
bool is_runtime_address(uint64_t address);

// Whether `address` is in the range that device allocations come from. Safe in a signal handler.
bool is_device_address(uint64_t address);

struct MemoryInfo {
    uint64_t free, total;
};
MemoryInfo memory_info(int device);

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }
inline void* pointer_to(uint64_t address) { return reinterpret_cast<void*>(address); }

}  // namespace cudaemu
