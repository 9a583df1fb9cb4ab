#include "runtime/allocation.h"

#include <sys/mman.h>
#include <unistd.h>

#include "runtime/capture.h"
#include "runtime/context.h"
#include "runtime/graph_memory.h"
#include "runtime/memory.h"
#include "runtime/profile.h"
#include "runtime/ranges.h"

namespace cudaemu {
namespace {

constexpr unsigned kAttachGlobal = 1, kAttachHost = 2;
constexpr unsigned kHostMapped = 2, kAllHostAllocFlags = 7;
constexpr unsigned kRegisterReadOnly = 8, kAllRegisterFlags = 15;
constexpr int kNoDevice = -2;

// The context for a call that a graph could not replay.
Context& allocating_context() {
    Context& context = working_context();
    Capture::check_unsafe_call();
    return context;
}

uint64_t allocate_in(Context& context, MemoryKind kind, uint64_t size, unsigned flags = 0) {
    return size == 0 ? 0 : allocate(context, kind, size, {.flags = flags})->address;
}

void wait_and_release(const Allocation& allocation) {
    allocation.context->finish_work();
    allocation.context->check();
    require(release(allocation));
}

std::shared_ptr<Allocation> find_host_allocation(uint64_t address) {
    working_context();
    auto allocation = find_allocation(address);
    require(allocation && allocation->kind >= MemoryKind::pinned);
    return allocation;
}

const char* how_to_free(MemoryKind kind) {
    switch (kind) {
        case MemoryKind::device:
        case MemoryKind::managed:
            return "memory that needs cudaFree";
        case MemoryKind::pinned:
            return "pinned memory, which needs cudaFreeHost";
        case MemoryKind::registered:
            return "registered memory, which needs cudaHostUnregister";
        case MemoryKind::heap:
            return "memory from malloc in a kernel, which needs free in a kernel";
        default:
            return "a variable or an array";
    }
}

}  // namespace

uint64_t allocate_device(uint64_t size) { return allocate_in(allocating_context(), MemoryKind::device, size); }

uint64_t allocate_managed(uint64_t size, unsigned flags) {
    Context& context = allocating_context();
    require(flags == kAttachGlobal || flags == kAttachHost);
    return allocate_in(context, MemoryKind::managed, size, flags);
}

uint64_t allocate_pinned(uint64_t size, unsigned flags) {
    Context& context = allocating_context();
    require(flags <= kAllHostAllocFlags);
    return allocate_in(context, MemoryKind::pinned, size, flags | kHostMapped);
}

Pitched allocate_pitched(uint64_t width, uint64_t height, uint64_t depth) {
    const uint64_t pitch = height == 0 || depth == 0 ? 0 : round_up(width, kTextureAlignment);
    uint64_t size = 0;
    require(width <= kMaxPitch && !__builtin_mul_overflow(pitch, height, &size) &&
            !__builtin_mul_overflow(size, depth, &size));
    return {allocate_device(size), pitch};
}

std::shared_ptr<Allocation> find_freeable(uint64_t address, const char* call, std::initializer_list<MemoryKind> kinds) {
    auto allocation = find_allocation(address);
    const auto refusal = [&](const std::string& why) {
        return refusal_of(address, std::string("invalid-free: ") + call + " of " + why);
    };
    if (!allocation && !is_runtime_address(address)) throw refusal("ordinary host memory");
    if (!allocation || allocation->address != address)
        throw refusal("an address " + describe_address(current_context(), address));
    if (allocation->doomed) throw refusal("memory whose free is already queued");
    for (MemoryKind kind : kinds)
        if (allocation->kind == kind) return allocation;
    throw refusal(how_to_free(allocation->kind));
}

void free_device(uint64_t address) {
    working_context();
    if (address == 0) return;
    Capture::check_unsafe_call();
    const auto allocation = find_freeable(address, "cudaFree", {MemoryKind::device, MemoryKind::managed});
    if (!is_graph_memory(*allocation)) return wait_and_release(*allocation);
    allocation->context->finish_work();
    allocation->doomed = true;
    free_graph_memory(*allocation);
}

void free_pinned(uint64_t address) {
    working_context();
    if (address == 0) return;
    Capture::check_unsafe_call();
    wait_and_release(*find_freeable(address, "cudaFreeHost", {MemoryKind::pinned}));
}

void register_host(uint64_t address, uint64_t size, unsigned flags) {
    Context& context = allocating_context();
    require(size != 0 && address + size > address && flags <= kAllRegisterFlags && !is_runtime_address(address));
    const uint64_t page = address / getpagesize() * getpagesize();
    require(msync(pointer_to(page), address + size - page, MS_ASYNC) == 0, cudaErrorInvalidValue,
            "cudaHostRegister of a range that is not all mapped");
    const bool writable = !(flags & kRegisterReadOnly);
    adopt(context, MemoryKind::registered, {address, size, static_cast<std::byte*>(pointer_to(address)), writable},
          flags | kHostMapped);
}

void unregister_host(uint64_t address) {
    allocating_context();
    require(address != 0);
    const auto allocation = find_allocation(address);
    require(allocation != nullptr, cudaErrorHostMemoryNotRegistered);
    require(allocation->kind == MemoryKind::registered && allocation->address == address);
    wait_and_release(*allocation);
}

unsigned host_flags(uint64_t address) { return find_host_allocation(address)->flags; }

uint64_t mapped_address(uint64_t address) {
    find_host_allocation(address);
    return address;
}

PointerAttributes pointer_attributes(uint64_t address) {
    current_context();
    const auto allocation = find_allocation(address);
    if (!allocation) return {MemoryType::unregistered, kNoDevice, 0, address};
    const int device = allocation->context->device();
    if (!allocation->host_visible()) return {MemoryType::device, device, address, 0};
    return {allocation->kind >= MemoryKind::pinned ? MemoryType::host : MemoryType::managed, device, address, address};
}

}  // namespace cudaemu
