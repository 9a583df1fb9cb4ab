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

constexpr uint64_t kWord = 4;
constexpr uint64_t kMappedFrom = 64 << 10, kHugeFrom = 4 << 20;

// In place of a word's last write. No frontier settles it.
constexpr Cell kSplit = INT64_MAX;

// Consecutive cells, of which each lane has 2 to the `shift`.
struct Run {
    Frontier frontier;
    int64_t first;  // The first lane's cell.
    uint64_t lanes;
    int64_t shift, count;

    bool is_active(int64_t index) const { return lanes >> (index >> shift) & 1; }
    bool is_dense() const { return (lanes & (lanes + 1)) == 0 && count % kVectorLength == 0; }

    CUDAEMU_INLINE Vector cells_at(int64_t index) const { return ((kIndices + index) >> shift) + first; }
    CUDAEMU_INLINE Vector active_at(int64_t index) const { return bits_at(lanes, (kIndices + index) >> shift); }

    // As Frontier's, in the sign bits.
    CUDAEMU_INLINE Vector settles(const Vector& earlier, const Vector& present) const {
        const Vector age = earlier - frontier.own, difference = earlier ^ present;
        const Vector in_warp = signs_of((difference & kWarpMask) - 1),
                     in_thread = signs_of((difference & kThreadMask) - 1);
        const Vector reach = (in_warp & (frontier.for_warp - frontier.for_block)) +
                             (in_thread & (frontier.for_thread - frontier.for_warp)) + frontier.for_block;
        return (earlier - frontier.horizon) | ((age - reach) & ~age);
    }

    CUDAEMU_INLINE Vector is_foreign(const Vector& earlier) const {
        const Vector age = earlier - frontier.own;
        return ~((earlier - frontier.horizon) | ((age - frontier.for_thread) & ~age));
    }

    CUDAEMU_INLINE bool all_settled(const Cell* cells) const {
        Vector doubts = {};
        for (int64_t index = 0; index < count; index += kVectorLength)
            doubts |= static_cast<int64_t>(frontier.horizon - 1) - load_vector(cells + index);
        if (or_of(doubts) >= 0) return true;
        doubts = Vector{};
        if (shift == 0 && is_dense()) {  // Often each thread comes back to the word that it has just read.
            Vector expected = kIndices + static_cast<int64_t>(first & ~kSourceMask);
            for (int64_t index = 0; index < count; index += kVectorLength, expected += kVectorLength)
                doubts |= (load_vector(cells + index) & ~kSourceMask) ^ expected;
            if (or_of(doubts) == 0) return true;
            doubts = Vector{};
        }
        for (int64_t index = 0; index < count; index += kVectorLength)
            doubts |= active_at(index) & ~settles(load_vector(cells + index), cells_at(index));
        return or_of(doubts) >= 0;
    }
};

// If only one of the two reads is another block's, it must stay.
bool gives_way(const Frontier& frontier, Cell read, Cell other_read) {
    return frontier.is_foreign(read) | !frontier.is_foreign(other_read);
}

enum class Outcome { recorded, in_doubt, read_before };

CUDAEMU_VECTORIZED Outcome try_run(const Run& run, Cell* const* planes, unsigned conflicts, Record record) {
    for (unsigned other = 0; other < kRecords; ++other) {
        const bool conflicting = conflicts >> other & 1;
        if ((conflicting || other == record) && planes[other] && !run.all_settled(planes[other]))
            return conflicting || record != kRead ? Outcome::in_doubt : Outcome::read_before;
    }
    const Run own = run;  // A copy, which the stores cannot change.
    Cell* const cells = planes[record];
    if (own.is_dense()) {
        for (int64_t index = 0; index < own.count; index += kVectorLength)
            store_vector(cells + index, own.cells_at(index));
    } else {
        for (int64_t index = 0; index < own.count; index += kVectorLength)
            store_vector(cells + index, blend(own.active_at(index), own.cells_at(index), load_vector(cells + index)));
    }
    return Outcome::recorded;
}

CUDAEMU_VECTORIZED void add_reads(const Run run, Cell* reads, Cell* other_reads) {
    for (int64_t index = 0; index < run.count; index += kVectorLength) {
        const Vector read = load_vector(reads + index), other = load_vector(other_reads + index);
        const Vector cells = run.cells_at(index), active = run.active_at(index),
                     settled = signs_of(run.settles(read, cells));
        const Vector giving_way = signs_of(run.is_foreign(read) | ~run.is_foreign(other));
        store_vector(reads + index, blend(active & settled, cells, read));
        store_vector(other_reads + index, blend(active & ~settled & giving_way, cells, other));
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
    return static_cast<Cell*>(layer[record].get((units + 2 * kVectorLength) * sizeof(Cell)));
}

void Shadow::forget_accesses() {
    for (Layer* layer : {&words_, &bytes_})
        for (Plane& plane : *layer) plane.clear();
}

void Shadow::split(uint64_t first_word, uint64_t end_word) {
    Cell* const writes = cells(words_, kWrite);
    for (uint64_t word = first_word; word < end_word; ++word) {
        if (writes[word] == kSplit) [[likely]]
            continue;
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
    const int64_t shift = std::countr_zero(in_parts ? touch.size : touch.size / kWord);
    const Run run{touch.frontier, static_cast<int64_t>(touch.cell + first_lane), lanes >> first_lane, shift,
                  int64_t{lane_count} << shift};

    cells(layer, touch.record);
    Cell* planes[kRecords];
    for (unsigned record = 0; record < kRecords; ++record) {
        auto* const plane = static_cast<Cell*>(layer[record].find());
        planes[record] = plane ? plane + first : nullptr;
    }
    const Outcome outcome = try_run(run, planes, touch.conflicts, touch.record);
    if (outcome == Outcome::read_before) add_reads(run, planes[kRead], cells(layer, kOtherRead) + first);
    if (outcome != Outcome::in_doubt) return;
    for (int64_t index = 0; index < run.count; ++index)
        if (run.is_active(index)) touch_unit(touch, layer, first + index, first_lane + (index >> shift), judge);
}

// Deals with the lanes whose words have nothing above the horizon that could matter, and gives the others.
uint64_t Shadow::touch_plain_words(const Touch& touch, uint64_t lanes, uint64_t start, const uint64_t* offsets) {
    Cell* const kept = cells(words_, touch.record);
    const Cell* planes[kRecords];
    unsigned count = 0;
    for (unsigned record = 0; record < kRecords; ++record)
        if ((touch.conflicts >> record & 1 || (record == kRead && touch.record == kRead)) && words_[record].find())
            planes[count++] = static_cast<const Cell*>(words_[record].find());
    const Frontier frontier = touch.frontier;
    const Cell first = touch.cell;
    const bool yields = touch.record == kAtomic && touch.keeps_foreign;
    uint64_t others = 0;
    for (; lanes != 0; lanes &= lanes - 1) {
        const uint64_t lane = std::countr_zero(lanes), word = (start + offsets[lane]) / kWord;
        Cell latest = 0;
        for (unsigned plane = 0; plane < count; ++plane) latest = std::max(latest, planes[plane][word]);
        if (latest >= frontier.horizon)
            others |= uint64_t{1} << lane;
        else if (!(yields && frontier.is_foreign(kept[word])))
            kept[word] = first + lane;
    }
    return others;
}

void Shadow::touch_each(const Touch& given, uint64_t lanes, uint64_t start, const uint64_t* offsets, Judge& judge) {
    const Touch touch = given;  // A copy, which the stores to cells cannot change.
    if (touch.size == kWord) lanes = touch_plain_words(touch, lanes, start, offsets);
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
