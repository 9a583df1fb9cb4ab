// Shadow memory: the latest accesses to each word, and whether each byte has been set.
//
// A word has four cells: its last plain write, its last atomic one, and two reads that are as far apart as could be
// found. A word that is ever accessed in parts has four cells for each byte instead. Each kind of cell is a plane of
// its own, made on first use. Workers share the cells without locks: a collision can lose a record, but never invent
// one.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "checks/cell.h"

namespace cudaemu::checks {

// Zeroed memory that is made when it is first needed.
class Plane {
  public:
    Plane() = default;
    Plane(const Plane&) = delete;
    ~Plane() { clear(); }

    void* find() const { return data_.load(std::memory_order_acquire); }
    void* get(uint64_t size) { return find() ? find() : make(size); }
    void clear();

  private:
    void* make(uint64_t size);

    std::atomic<void*> data_ = nullptr;
    uint64_t size_ = 0;
};

enum Record : unsigned { kWrite, kAtomic, kRead, kOtherRead, kRecords };

// One instruction's access, for up to 64 lanes.
struct Touch {
    Record record;       // Not kOtherRead.
    unsigned conflicts;  // A bit for each Record that it must be ordered with.
    uint32_t size;       // A power of two.
    Cell cell;           // Lane 0's.
    Frontier frontier;
    bool keeps_foreign = true;  // Whether another block's atomic says more than its own would.
};

constexpr unsigned kWithPlainWrites = 1 << kWrite, kWithWrites = kWithPlainWrites | 1 << kAtomic;
constexpr unsigned kWithReads = 1 << kRead | 1 << kOtherRead, kWithAll = kWithWrites | kWithReads;

// An earlier access to the `size` bytes at `offset`, which the frontier does not settle.
struct Doubt {
    Cell earlier;
    Record record;
    uint32_t lane;
    uint64_t offset;
    uint32_t size;
};

class Judge {
  public:
    virtual void examine(const Doubt& doubt) = 0;

  protected:
    ~Judge() = default;
};

class Shadow {
  public:
    explicit Shadow(uint64_t size) : size_(size) {}

    uint64_t size() const { return size_; }

    // Tests and records the access of each lane in `lanes`: lane n is at `start + n * touch.size`,
    void touch_run(const Touch& touch, uint64_t lanes, uint64_t start, Judge& judge);

    // or at `start + offsets[n]`.
    void touch_each(const Touch& touch, uint64_t lanes, uint64_t start, const uint64_t* offsets, Judge& judge);

    bool has_split_words() const { return bytes_[kWrite].find() || bytes_[kRead].find() || bytes_[kAtomic].find(); }
    void forget_accesses();

    // 1 for each byte that has been set, else 0.
    uint8_t* set_bytes() { return static_cast<uint8_t*>(set_.get(size_)); }

  private:
    using Layer = std::array<Plane, kRecords>;

    Cell* cells(Layer& layer, unsigned record);
    void split(uint64_t first_word, uint64_t end_word);
    uint64_t touch_plain_words(const Touch& touch, uint64_t lanes, uint64_t start, const uint64_t* offsets);
    void touch_unit(const Touch& touch, Layer& layer, uint64_t unit, uint32_t lane, Judge& judge);

    const uint64_t size_;
    Layer words_, bytes_;
    Plane set_;
};

}  // namespace cudaemu::checks
