#include "checks/transfers.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "checks/allocations.h"
#include "runtime/copy.h"

namespace cudaemu::checks {
namespace {

constexpr uint64_t kWidest = 32;

// Records an operation's accesses as if the lanes of a gang had made them.
class Accessor final : Judge {
  public:
    explicit Accessor(OperationPtr operation) : operation_(std::move(operation)) {}

    void touch(Tracked& memory, uint64_t address, uint64_t size, bool writes) {
        if (!wanted(Kind::missing_sync) || (operation_->alone && !memory.host_visible())) return;
        if (stamp_ == 0) {
            const std::shared_ptr<Chunk> chunk = Chunk::take(operation_);
            chunk->assign(chunk->first, chunk->first, {});
            stamp_ = chunk->first;
        }
        memory_ = &memory;
        writes_ = writes;
        const Frontier frontier{cell_of(operation_->horizon), cell_of(stamp_), cell_of(1), cell_of(1), cell_of(1)};
        for (uint64_t offset = address - memory.base(), end = offset + size; offset < end;) {
            const auto width =
                std::min({kWidest, std::bit_floor(end - offset), uint64_t{1} << std::countr_zero(offset | kWidest)});
            const uint64_t lanes = width == kWidest ? std::min<uint64_t>((end - offset) / kWidest, 64) : 1;
            const Touch touch{writes ? kWrite : kRead, writes ? kWithAll : kWithWrites, static_cast<uint32_t>(width),
                              cell_of(stamp_), frontier};
            memory.cells.touch_run(touch, ~uint64_t{0} >> (64 - lanes), offset, *this);
            offset += lanes * width;
        }
    }

  private:
    void examine(const Doubt& doubt) override {
        const Stamp stamp = stamp_of(doubt.earlier);
        if (std::exchange(examined_, stamp) == stamp) return;
        const std::optional<Owner> owner = owner_of(stamp);
        if (!owner || owner->operation->is_ordered_with(*operation_) || owner->operation == blamed_) return;
        // A copy may poll a flag, or set one that a kernel polls.
        const Source& source = source_of(doubt.earlier);
        if (source.strong && source.kind != engine::abi::SiteKind::atomic) return;
        blamed_ = owner->operation;
        const bool wrote = doubt.record < kRead;
        report_missing_sync({*operation_, {.host = operation_->submitted}, writes_ ? "write" : "read", writes_},
                            {*blamed_, owner->actor(doubt.earlier), wrote ? "write" : "read", wrote},
                            "byte " + std::to_string(doubt.offset - memory_->begin) + " of " + memory_->description);
    }

    const OperationPtr operation_;
    OperationPtr blamed_;
    Stamp stamp_ = 0, examined_ = 0;
    Tracked* memory_ = nullptr;
    bool writes_ = false;
};

// With no source, or one whose state is not followed, the bytes count as set.
void copy_state(Tracked& to, uint64_t to_address, Tracked* from, uint64_t from_address, uint64_t size) {
    if (!to.starts_unset) return;
    const uint64_t offset = to_address - to.base();
    if (!from || from->host_visible() || from->is_set_until(from_address - from->base() + size))
        return to.mark_set(offset, size);
    std::memmove(to.cells.set_bytes() + offset, from->cells.set_bytes() + (from_address - from->base()), size);
    to.note_unset(offset);
}

}  // namespace

void check_transfer(const Command& command) {
    const bool copies = command.kind() == CommandKind::copy;
    const Copy copy = copies ? copy_of(command) : Copy{fill_of(command).to, {}, fill_of(command).extent};
    const TrackedPtr to = find_tracked(copy.to.address), from = copies ? find_tracked(copy.from.address) : nullptr;
    Accessor accessor(start_operation(command));
    const uint64_t width = copy.extent.width;
    for (uint64_t slice = 0; slice < copy.extent.depth; ++slice) {
        for (uint64_t row = 0; row < copy.extent.height; ++row) {
            const auto start_in = [&](const Place& place) {
                return place.address + slice * place.slice_pitch + row * place.pitch;
            };
            const auto holds = [&](const TrackedPtr& memory, const Place& place) {
                return memory && start_in(place) - memory->base() + width <= memory->end;
            };
            const bool has_source = holds(from, copy.from);
            if (has_source) accessor.touch(*from, start_in(copy.from), width, false);
            if (!holds(to, copy.to)) continue;
            accessor.touch(*to, start_in(copy.to), width, true);
            copy_state(*to, start_in(copy.to), has_source ? from.get() : nullptr, start_in(copy.from), width);
        }
    }
}

void check_host_access(uint64_t address, bool writes, HostStack stack) {
    if (const TrackedPtr memory = find_tracked(address))
        Accessor(start_host_access(std::move(stack))).touch(*memory, address, 1, writes);
}

}  // namespace cudaemu::checks
