#include "checks/shadow.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <new>

#include "checks/vectors.h"

namespace cudaemu::checks {
namespace {

constexpr uint64_t kWord = 4, kVector = 8;
constexpr uint64_t kMappedFrom = 64 << 10, kHugeFrom = 4 << 20;

// In place of a word's last write. No frontier settles it.
constexpr Cell kSplit = ~Cell{0};

// Consecutive cells, of which each lane has 2 to the `shift`.
struct Run {
    Frontier frontier;
    Cell first;
    uint64_t lanes, shift, count;

    uint64_t padded() const { return (count + kVector - 1) / kVector * kVector; }
    Cell cell(uint64_t index) const { return first + (index >> shift); }
    bool is_active(uint64_t index) const { return (index < count) & (lanes >> (index >> shift & 63) & 1); }
};

bool all_settled(const Run run, const Cell* cells) {
    uint64_t doubts = 0;
    for (uint64_t index = 0; index < run.padded(); ++index)
        doubts |= run.is_active(index) & !run.frontier.settles(cells[index], run.cell(index));
    return doubts == 0;
}

void overwrite(const Run run, Cell* cells) {
    for (uint64_t index = 0; index < run.padded(); ++index)
        if (run.is_active(index)) cells[index] = run.cell(index);
}

// If only one of the two reads is another block's, it must stay.
bool gives_way(const Frontier& frontier, Cell read, Cell other_read) {
    return frontier.is_foreign(read) | !frontier.is_foreign(other_read);
}

enum class Outcome { recorded, in_doubt, read_before };

CUDAEMU_VECTORIZED Outcome try_run(const Run& run, Cell* const* planes, unsigned conflicts, Record record) {
    for (unsigned other = 0; other < kRecords; ++other)
        if ((conflicts >> other & 1) && planes[other] && !all_settled(run, planes[other])) return Outcome::in_doubt;
    if (record != kWrite && !all_settled(run, planes[record]))
        return record == kRead ? Outcome::read_before : Outcome::in_doubt;
    overwrite(run, planes[record]);
    return Outcome::recorded;
}

CUDAEMU_VECTORIZED void add_reads(const Run run, Cell* __restrict reads, Cell* __restrict other_reads) {
    for (uint64_t index = 0; index < run.padded(); ++index) {
        const Cell read = reads[index], other_read = other_reads[index], cell = run.cell(index);
        const bool settled = run.frontier.settles(read, cell), active = run.is_active(index);
        const bool replaces_other = active & !settled & gives_way(run.frontier, read, other_read);
        if (active & settled) reads[index] = cell;
        if (replaces_other) other_reads[index] = cell;
    }
}

}  // namespace

void* Plane::make(uint64_t size) {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    if (find()) return find();
    constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void* data =
        size < kMappedFrom ? std::calloc(size + 1, 1) : mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (data == nullptr || data == MAP_FAILED) throw std::bad_alloc();
    if (size >= kHugeFrom) madvise(data, size, MADV_HUGEPAGE);
    size_ = size;
    return data_ = data;
}

void Plane::clear() {
    if (void* data = data_.exchange(nullptr)) size_ < kMappedFrom ? std::free(data) : void(munmap(data, size_));
}

Cell* Shadow::cells(Layer& layer, unsigned record) {
    const uint64_t units = &layer == &words_ ? size_ / kWord : size_;
    return static_cast<Cell*>(layer[record].get((units + 2 * kVector) * sizeof(Cell)));
}

void Shadow::forget_accesses() {
    for (Layer* layer : {&words_, &bytes_})
        for (Plane& plane : *layer) plane.clear();
}

void Shadow::split(uint64_t first_word, uint64_t end_word) {
    Cell* const writes = cells(words_, kWrite);
    for (uint64_t word = first_word; word < end_word; ++word) {
        if (writes[word] == kSplit) continue;
        for (unsigned record = 0; record < kRecords; ++record) {
            const auto* const whole = static_cast<const Cell*>(words_[record].find());
            if (const Cell cell = whole ? whole[word] : 0; cell != 0 && cell != kSplit)
                std::fill_n(cells(bytes_, record) + word * kWord, kWord, cell);
        }
        writes[word] = kSplit;
    }
}

inline void Shadow::touch_unit(const Touch& touch, Layer& layer, uint64_t unit, uint32_t lane, Judge& judge) {
    const Frontier& frontier = touch.frontier;
    const Cell cell = touch.cell + lane;
    const uint32_t size = &layer == &words_ ? kWord : 1;
    for (unsigned record = 0; record < kRecords; ++record) {
        const auto* const plane = static_cast<const Cell*>(layer[record].find());
        if (!plane || !(touch.conflicts >> record & 1)) continue;
        const Cell earlier = plane[unit];
        if (earlier < frontier.horizon || frontier.settles(earlier, cell)) [[likely]]
            continue;
        if (earlier == kSplit) {
            for (uint64_t byte = 0; byte < kWord; ++byte) touch_unit(touch, bytes_, unit * kWord + byte, lane, judge);
            return;
        }
        judge.examine({earlier, static_cast<Record>(record), lane, unit * size, size});
    }
    Cell& kept = cells(layer, touch.record)[unit];
    if (touch.record == kRead && !frontier.settles(kept, cell)) {
        if (Cell& other = cells(layer, kOtherRead)[unit]; gives_way(frontier, kept, other)) other = cell;
    } else if (touch.record != kAtomic || !(touch.keeps_foreign && frontier.is_foreign(kept))) {
        kept = cell;
    }
}

void Shadow::touch_run(const Touch& touch, uint64_t lanes, uint64_t start, Judge& judge) {
    const uint32_t first_lane = std::countr_zero(lanes), lane_count = std::bit_width(lanes) - first_lane;
    const uint64_t offset = start + first_lane * touch.size;
    const bool in_parts = touch.size < kWord;
    if (in_parts) split(offset / kWord, (offset + lane_count * touch.size + kWord - 1) / kWord);
    Layer& layer = in_parts ? bytes_ : words_;
    const uint64_t first = in_parts ? offset : offset / kWord;
    const uint64_t shift = std::countr_zero(in_parts ? touch.size : touch.size / kWord);
    const Run run{touch.frontier, touch.cell + first_lane, lanes >> first_lane, shift, uint64_t{lane_count} << shift};

    cells(layer, touch.record);
    Cell* planes[kRecords];
    for (unsigned record = 0; record < kRecords; ++record) {
        auto* const plane = static_cast<Cell*>(layer[record].find());
        planes[record] = plane ? plane + first : nullptr;
    }
    const Outcome outcome = try_run(run, planes, touch.conflicts, touch.record);
    if (outcome == Outcome::read_before) add_reads(run, planes[kRead], cells(layer, kOtherRead) + first);
    if (outcome != Outcome::in_doubt) return;
    for (uint64_t index = 0; index < run.count; ++index)
        if (run.is_active(index)) touch_unit(touch, layer, first + index, first_lane + (index >> shift), judge);
}

void Shadow::touch_each(const Touch& given, uint64_t lanes, uint64_t start, const uint64_t* offsets, Judge& judge) {
    const Touch touch = given;  // A copy, which the stores to cells cannot change.
    for (; lanes != 0; lanes &= lanes - 1) {
        const uint32_t lane = std::countr_zero(lanes);
        const uint64_t offset = start + offsets[lane];
        if (touch.size < kWord) {
            split(offset / kWord, offset / kWord + 1);
            for (uint64_t byte = 0; byte < touch.size; ++byte) touch_unit(touch, bytes_, offset + byte, lane, judge);
        } else {
            for (uint64_t word = 0; word < touch.size / kWord; ++word)
                touch_unit(touch, words_, offset / kWord + word, lane, judge);
        }
    }
}

}  // namespace cudaemu::checks
