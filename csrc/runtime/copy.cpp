#include "runtime/copy.h"

#include <algorithm>
#include <cstring>

#include "checks/checker.h"
#include "runtime/context.h"
#include "runtime/memory.h"
#include "runtime/stream.h"
#include "runtime/work.h"

namespace cudaemu {
namespace {

// Each thread gets pieces that repay waking it, and are large enough for memcpy to bypass the cache when it should.
constexpr uint64_t kMinPiece = 256 << 10, kMaxPiece = 64 << 20;

// An asynchronous copy from more pageable memory than this waits for its stream, as it may with a GPU.
constexpr uint64_t kMaxStaged = 16 << 20;

enum class Residence { pageable, pinned, managed, device };

// One end of a copy, as the host reaches it.
struct Box {
    std::byte* start = nullptr;
    uint64_t pitch = 0, slice_pitch = 0;
    Residence residence = Residence::pageable;
    std::shared_ptr<const Allocation> allocation = {};

    std::byte* row(uint64_t index, Extent extent) const {
        return start + index % extent.height * pitch + index / extent.height * slice_pitch;
    }
    bool freed() const { return allocation && allocation->kind != MemoryKind::registered && !allocation->live; }
    bool on_host() const { return residence <= Residence::pinned; }
};

uint64_t volume(Extent extent) { return extent.width * extent.height * extent.depth; }

// From the first byte of a box to its last.
uint64_t span_of(Place place, Extent extent) {
    require(extent.height == 1 || extent.width <= place.pitch);
    require(extent.depth == 1 ||
            place.slice_pitch >= static_cast<__uint128_t>(place.pitch) * (extent.height - 1) + extent.width);
    const __uint128_t rows = static_cast<__uint128_t>(place.pitch) * (extent.height - 1);
    const __uint128_t slices = static_cast<__uint128_t>(place.slice_pitch) * (extent.depth - 1);
    require(rows <= INT64_MAX && slices <= INT64_MAX && rows + slices + extent.width <= INT64_MAX);
    return rows + slices + extent.width;
}

// `role` is what the call does there, for messages: "copy to".
Box resolve(Place place, Extent extent, const char* role, bool must_be_on_device) {
    const uint64_t span = span_of(place, extent);
    const auto refusal = [&](const char* label, const std::string& where) {
        return refusal_of(place.address, label + (": " + std::to_string(span)) + "-byte " + role + " " + where);
    };
    const auto allocation = find_allocation(place.address);
    if (!allocation) {
        if (place.address == 0) throw refusal("bad-pointer", "a null pointer");
        if (is_runtime_address(place.address))
            throw refusal("bad-pointer", "an address " + describe_address(current_context(), place.address));
        if (must_be_on_device)
            throw refusal("bad-pointer",
                          "ordinary host memory, where the call expects device memory; check the order "
                          "of the arguments and the direction");
        return {static_cast<std::byte*>(pointer_to(place.address)), place.pitch, place.slice_pitch};
    }
    if (!allocation->holds(place.address, span))
        throw refusal("out-of-bounds", "an address " + describe_address(*allocation->context, place.address));
    const Residence residence = !allocation->host_visible()              ? Residence::device
                                : allocation->kind >= MemoryKind::pinned ? Residence::pinned
                                                                         : Residence::managed;
    return {allocation->host + (place.address - allocation->address), place.pitch, place.slice_pitch, residence,
            allocation};
}

// A command that handles the bytes of a box, in any order and on several threads.
class Sweep : public Command {
  public:
    explicit Sweep(Extent extent) : extent_(extent) {}

    std::unique_ptr<Work> start(Context& context) const final {
        return extent_.empty() ? nullptr : std::make_unique<Run>(*this, context);
    }

    Box to, from;

  protected:
    virtual void handle(uint64_t row, uint64_t offset, uint64_t size) const = 0;

    const Extent extent_;
    bool divisible_ = true;

  private:
    class Run final : public Work {
      public:
        Run(const Sweep& sweep, Context& context) : sweep_(sweep), context_(context), size_(volume(sweep.extent_)) {
            const uint64_t share = std::clamp(size_ / (2 * thread_count()), kMinPiece, kMaxPiece);
            piece_ = sweep.divisible_ ? share / kMinPiece * kMinPiece : size_;
        }

        Progress work(unsigned, bool) noexcept override {
            const uint64_t width = sweep_.extent_.width;
            for (uint64_t first; (first = claimed_.fetch_add(piece_)) < size_;) {
                const uint64_t end = std::min(first + piece_, size_);
                const bool allowed = check(sweep_.to) && check(sweep_.from);
                for (uint64_t at = first, size; allowed && at < end; at += size) {
                    size = std::min(width - at % width, end - at);
                    sweep_.handle(at / width, at % width, size);
                }
                if ((done_ += end - first) == size_) return Progress::finished;
            }
            return Progress::drained;
        }

        bool worth_sharing() const override { return size_ > piece_; }

      private:
        // The memory may have been freed since the command was queued, or put in a graph.
        bool check(const Box& box) const {
            if (!box.freed()) return true;
            const Error fault(cudaErrorIllegalAddress, "use-after-free: a queued copy or memset ran on a " +
                                                           std::to_string(box.allocation->size) +
                                                           "-byte allocation that had been freed");
            if (context_.fail(fault)) explain(fault.explanation());
            return false;
        }

        const Sweep& sweep_;
        Context& context_;
        const uint64_t size_;
        uint64_t piece_;
        std::atomic<uint64_t> claimed_ = 0, done_ = 0;
    };
};

class CopyCommand final : public Sweep {
  public:
    explicit CopyCommand(const Copy& what) : Sweep(what.extent), copy(what) {
        const Direction direction = copy.direction;
        require(direction >= Direction::host_to_host && direction <= Direction::inferred,
                cudaErrorInvalidMemcpyDirection);
        if (extent_.empty()) return;
        const bool within_device = direction == Direction::device_to_device;
        to = resolve(copy.to, extent_, "copy to", within_device || direction == Direction::host_to_device);
        from = resolve(copy.from, extent_, "copy from", within_device || direction == Direction::device_to_host);
        divisible_ = copy.to.address >= copy.from.address + span_of(copy.from, extent_) ||
                     copy.from.address >= copy.to.address + span_of(copy.to, extent_);
    }

    CommandKind kind() const override { return CommandKind::copy; }

    // Takes its own copy of the source now.
    void stage() {
        staged_ = std::make_unique_for_overwrite<std::byte[]>(volume(extent_));
        for (uint64_t row = 0; row < extent_.height * extent_.depth; ++row)
            std::memcpy(staged_.get() + row * extent_.width, from.row(row, extent_), extent_.width);
        from = {staged_.get(), extent_.width, extent_.width * extent_.height};
    }

    const Copy copy;

  private:
    void handle(uint64_t row, uint64_t offset, uint64_t size) const override {
        std::memmove(to.row(row, extent_) + offset, from.row(row, extent_) + offset, size);
    }

    std::unique_ptr<std::byte[]> staged_;
};

class FillCommand final : public Sweep {
  public:
    explicit FillCommand(const Fill& what) : Sweep(what.extent), fill(what) {
        const unsigned element = fill.element_size;
        require(element == 1 || element == 2 || element == 4);
        if (extent_.empty()) return;
        require((fill.to.address | (extent_.height > 1 ? fill.to.pitch : 0)) % element == 0);
        to = resolve(fill.to, extent_, "memset of", true);
    }

    CommandKind kind() const override { return CommandKind::fill; }

    const Fill fill;

  private:
    void handle(uint64_t row, uint64_t offset, uint64_t size) const override {
        std::byte* start = to.row(row, extent_) + offset;
        if (fill.element_size == 4)
            std::fill_n(reinterpret_cast<uint32_t*>(start), size / 4, fill.value);
        else if (fill.element_size == 2)
            std::fill_n(reinterpret_cast<uint16_t*>(start), size / 2, fill.value);
        else
            std::memset(start, fill.value, size);
    }
};

// Running a command here is quicker than queueing it, but is a wait that a GPU would not make.
bool may_run_at_once(Stream& stream) { return !checks::watches_order() && stream.idle(); }

}  // namespace

Copy rectangle_copy(Place to, Place from, uint64_t width, uint64_t height, Direction direction) {
    const Extent extent = {width, height};
    if (!extent.empty()) {
        require(width <= std::min(to.pitch, from.pitch),
                height > 1 ? cudaErrorInvalidPitchValue : cudaErrorInvalidValue,
                "a 2D copy's width, which is in bytes, exceeds a pitch");
    }
    return {to, from, extent, direction};
}

Place box_in(uint64_t address, uint64_t pitch, uint64_t rows, Position position, Extent extent) {
    if (extent.empty()) return {};
    require(address != 0);
    // A pitch or a number of rows that nothing depends on may be left at 0.
    const bool one_slice = extent.depth == 1 && position.z == 0;
    const bool one_row = one_slice && extent.height == 1 && position.y == 0;
    if (!one_row || pitch != 0) {
        require(extent.width <= pitch, one_row ? cudaErrorInvalidValue : cudaErrorInvalidPitchValue,
                "a 3D copy's width, which is in bytes, exceeds a pitch");
        require(position.x <= pitch - extent.width, cudaErrorInvalidValue, "a 3D copy's box leaves its rows");
    }
    if (!one_slice || rows != 0)
        require(extent.height <= rows && position.y <= rows - extent.height, cudaErrorInvalidValue,
                "a 3D copy's box leaves its slice");
    return {address + position.x + (position.y + position.z * rows) * pitch, pitch, pitch * rows};
}

// A copy that involves the host's own memory is over, as far as the host can tell, when the call returns.
void copy(Stream& stream, const Copy& copy, Mode mode) {
    if (copy.extent.empty()) return;
    const auto command = std::make_shared<CopyCommand>(copy);
    const Box &to = command->to, &from = command->from;
    if (mode == Mode::synchronous) {
        const bool within_device = to.residence == Residence::device && from.residence == Residence::device;
        return within_device && !may_run_at_once(stream) ? stream.submit(command) : stream.run(command);
    }
    if (stream.capturing()) return stream.submit(command);
    if (to.residence == Residence::pageable || (to.on_host() && from.on_host())) return stream.run(command);
    if (from.residence == Residence::pageable) {
        if (volume(copy.extent) > kMaxStaged || may_run_at_once(stream)) return stream.run(command);
        command->stage();
    }
    stream.submit(command);
}

void fill(Stream& stream, const Fill& fill, Mode mode) {
    const auto command = std::make_shared<FillCommand>(fill);
    if (fill.extent.empty()) return;
    const bool waits = mode == Mode::synchronous && !stream.capturing() &&
                       (command->to.residence != Residence::device || may_run_at_once(stream));
    waits ? stream.run(command) : stream.submit(command);
}

CommandPtr make_copy(const Copy& copy) { return std::make_shared<CopyCommand>(copy); }
CommandPtr make_fill(const Fill& fill) { return std::make_shared<FillCommand>(fill); }
const Copy& copy_of(const Command& command) { return static_cast<const CopyCommand&>(command).copy; }
const Fill& fill_of(const Command& command) { return static_cast<const FillCommand&>(command).fill; }

}  // namespace cudaemu
