// malloc and free in kernels. Each block is an allocation of its own, so that its bounds are exact.

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>

#include "runtime/context.h"
#include "runtime/device_calls.h"
#include "runtime/launch.h"
#include "runtime/memory.h"

namespace cudaemu {
namespace {

using engine::DeviceThread;

constexpr uint64_t kGranule = 16;

// Bytes of a context's heap that are in use for as long as this lives.
class Share {
  public:
    // Null if the heap is too full.
    static std::shared_ptr<Share> take(Context& context, uint64_t size) {
        context.limits.freeze(Limit::malloc_heap_size);
        const uint64_t capacity = context.limits.get(Limit::malloc_heap_size);
        if (size > capacity) return nullptr;
        size = (size + kGranule - 1) / kGranule * kGranule;
        const std::lock_guard lock(ledger().mutex);
        uint64_t& used = ledger().used[context.id()];
        if (used + size > capacity) return nullptr;
        used += size;
        return std::make_shared<Share>(used, size);
    }

    Share(uint64_t& used, uint64_t size) : used_(used), size_(size) {}

    ~Share() {
        const std::lock_guard lock(ledger().mutex);
        used_ -= size_;
    }

  private:
    struct Ledger {
        std::mutex mutex;
        std::map<uint64_t, uint64_t> used;  // By context id.
    };

    static Ledger& ledger() {
        static Ledger& instance = *new Ledger;
        return instance;
    }

    uint64_t& used_;
    const uint64_t size_;
};

uint64_t allocate_block(Context& context, uint64_t size, uint64_t alignment) {
    std::shared_ptr<Share> share = size ? Share::take(context, size) : nullptr;
    if (!share) return 0;
    try {
        return allocate(context, MemoryKind::heap, size, {.alignment = alignment, .owner = std::move(share)})->address;
    } catch (const Error&) {
        return 0;
    }
}

void malloc_call(DeviceThread& thread, const std::byte* arguments, std::byte* results) {
    set_result(results, allocate_block(context_of(thread), arguments_as<uint64_t>(arguments), kGranule));
}

void aligned_malloc_call(DeviceThread& thread, const std::byte* arguments, std::byte* results) {
    struct Arguments {
        uint64_t size, alignment;
    };
    const auto [size, alignment] = arguments_as<Arguments>(arguments);
    const bool valid = std::has_single_bit(alignment);
    set_result(results, valid ? allocate_block(context_of(thread), size, std::max(alignment, kGranule)) : 0);
}

void free_call(DeviceThread& thread, const std::byte* arguments, std::byte*) {
    const auto address = arguments_as<uint64_t>(arguments);
    if (address == 0) return;
    const std::shared_ptr<Allocation> block = find_allocation(address);
    if (block && block->kind == MemoryKind::heap && block->address == address && release(*block)) return;
    const std::string where = block ? "" : ": it is " + thread.environment().describe_address(address);
    thread.fail(engine::FaultKind::illegal_address, "invalid-free",
                "free of " + hex(address) + ", which is no live block from a kernel's malloc" + where);
}

const DeviceCallDefinition definitions[] = {
    {"malloc", malloc_call},
    {"__cuda_syscall_aligned_malloc", aligned_malloc_call},
    {"free", free_call},
};

}  // namespace
}  // namespace cudaemu
