#include "checks/host_pages.h"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <mutex>

#include "checks/checker.h"
#include "checks/transfers.h"
#include "runtime/copy.h"
#include "runtime/launch.h"
#include "runtime/memory.h"
#include "runtime/ranges.h"

namespace cudaemu::checks {
namespace {

struct Views {
    uint64_t size;
    void* own;
    bool is_managed;
    std::map<uint64_t, OperationPtr> users = {};  // The latest of each timeline.
    bool is_wholly_guarded = false;
};

struct State {
    std::mutex mutex;
    std::map<uint64_t, Views> views;  // By the program's first page.
    std::atomic<bool> any = false;
};

State& state() {
    static State& instance = *new State;
    return instance;
}

thread_local bool is_exempt = false;

uint64_t page_of(uint64_t address) { return address - address % getpagesize(); }

void protect(uint64_t address, uint64_t size, int access) {
    mprotect(pointer_to(page_of(address)), address + size - page_of(address), access);
}

std::pair<const uint64_t, Views>* views_at(uint64_t address) {
    const auto above = state().views.upper_bound(address);
    if (above == state().views.begin()) return nullptr;
    auto& entry = *std::prev(above);
    return address - entry.first < entry.second.size ? &entry : nullptr;
}

void guard(const OperationPtr& user, uint64_t address, uint64_t size, int access) {
    auto* const entry = views_at(address);
    if (!entry) return;
    auto& [start, views] = *entry;
    // What is only read may still be read, unless other work writes it.
    if (!views.users.empty()) access = PROT_NONE;
    views.users[user->timeline] = user;
    if (!views.is_wholly_guarded) protect(address, std::min(size, start + views.size - address), access);
    views.is_wholly_guarded |= address == start && size >= views.size && access == PROT_NONE;
}

void guard_box(const OperationPtr& user, const Place& place, Extent extent, int access) {
    if (!extent.empty())
        guard(user, place.address,
              (extent.depth - 1) * place.slice_pitch + (extent.height - 1) * place.pitch + extent.width, access);
}

// Managed memory may be reached through pointers in other memory. Pinned memory seldom is, and the program may be
// filling the rest of it with system calls, which would fail.
void guard_for_kernel(const OperationPtr& user, const Launch& launch) {
    for (auto& [start, views] : state().views)
        if (views.is_managed) guard(user, start, views.size, PROT_NONE);
    for (size_t at = 0; at + sizeof(uint64_t) <= launch.parameters.size(); at += sizeof(uint64_t)) {
        uint64_t pointer;
        std::memcpy(&pointer, launch.parameters.data() + at, sizeof pointer);
        if (const auto* entry = views_at(pointer)) guard(user, entry->first, entry->second.size, PROT_NONE);
    }
}

void open_pages(bool all) {
    if (!state().any) return;
    const std::lock_guard lock(state().mutex);
    for (auto& [start, views] : state().views) {
        if (views.users.empty()) continue;
        std::erase_if(views.users, [&](const auto& user) { return all || is_known_to_host(*user.second); });
        if (!views.users.empty()) continue;
        protect(start, views.size, PROT_READ | PROT_WRITE);
        views.is_wholly_guarded = false;
    }
}

struct Interruption {
    void* instruction;
    bool writes;
};

Interruption interruption_of(const ucontext_t& context) {
#if defined(__x86_64__)
    constexpr greg_t kWriteBit = 2;
    return {pointer_to(context.uc_mcontext.gregs[REG_RIP]), (context.uc_mcontext.gregs[REG_ERR] & kWriteBit) != 0};
#else
    return {pointer_to(context.uc_mcontext.pc), false};
#endif
}

}  // namespace

void separate_views(Allocation& allocation) {
    if (!wanted(Kind::missing_sync) || !allocation.host_visible() || allocation.kind == MemoryKind::registered) return;
    const uint64_t start = page_of(allocation.address);
    const uint64_t size = round_up(allocation.address + std::max<uint64_t>(allocation.size, 1), getpagesize()) - start;
    void* const own = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (own == MAP_FAILED) return;
    // With an old size of 0, this maps the same pages again.
    if (mremap(own, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, pointer_to(start)) == MAP_FAILED)
        return void(munmap(own, size));
    allocation.host = static_cast<std::byte*>(own) + (allocation.address - start);
    const std::lock_guard lock(state().mutex);
    state().views.insert_or_assign(start, Views{size, own, allocation.kind != MemoryKind::pinned});
    state().any = true;
}

void join_views(const Allocation& allocation) {
    if (!state().any || !allocation.host_visible() || allocation.kind == MemoryKind::registered) return;
    const std::lock_guard lock(state().mutex);
    const auto entry = state().views.extract(page_of(allocation.address));
    if (!entry) return;
    // The device's view stays mapped, though empty, for a kernel that races with the free.
    for (void* view : {pointer_to(entry.key()), entry.mapped().own})
        mmap(view, entry.mapped().size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED,
             -1, 0);
}

void guard_pages(const Queued& queued) {
    if (!state().any || !wanted(Kind::missing_sync)) return;
    const auto& [user, command] = queued;
    const std::lock_guard lock(state().mutex);
    if (command->kind() == CommandKind::kernel) guard_for_kernel(user, launch_of(*command));
    if (command->kind() == CommandKind::fill)
        guard_box(user, fill_of(*command).to, fill_of(*command).extent, PROT_NONE);
    if (command->kind() != CommandKind::copy) return;
    guard_box(user, copy_of(*command).from, copy_of(*command).extent, PROT_READ);
    guard_box(user, copy_of(*command).to, copy_of(*command).extent, PROT_NONE);
}

void open_finished_pages() { open_pages(false); }
void open_all_pages() { open_pages(true); }
void exempt_this_thread() { is_exempt = true; }

// Only the first read and the first write of each page are seen, until more work is queued.
bool handle_host_fault(uint64_t address, void* context) {
    if (!state().any) return false;
    thread_local uint64_t last_read = 0;
    const auto [instruction, surely_writes] = interruption_of(*static_cast<ucontext_t*>(context));
    const bool is_repeated = std::exchange(last_read, surely_writes ? 0 : address) == address;
    {
        const std::lock_guard lock(state().mutex);
        auto* const entry = views_at(address);
        if (!entry) return false;
        entry->second.is_wholly_guarded = false;
        const bool stays_guarded = !surely_writes && !is_repeated && !entry->second.users.empty();
        protect(address, 1, stays_guarded ? PROT_READ : PROT_READ | PROT_WRITE);
    }
    if (!is_exempt) check_host_access(address, surely_writes, HostStack::interrupted_at(instruction));
    return true;
}

}  // namespace cudaemu::checks
