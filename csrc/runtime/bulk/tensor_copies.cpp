// Copies between a box of a tensor and a tile in shared memory, and changes to tensor maps on the device.
#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "runtime/bulk/transfer.h"
#include "runtime/device_calls.h"

namespace cudaemu {
namespace {

using engine::DeviceThread;
using engine::FaultKind;

constexpr unsigned kMaxRank = TensorMap::kMaxRank;
constexpr uint32_t kMapAlignment = 64, kTileAlignment = 128, kMaxTileSize = 1 << 18;
constexpr uint16_t kNanFill = 0x7ff7;  // Repeated, it is a NaN in every float type.

using Point = std::array<int64_t, kMaxRank>;

struct Request {
    uint64_t map, tile;
    uint32_t rank, is_im2col;
    Reduction reduction;
    int32_t start[kMaxRank];
    uint32_t offsets[kMaxRank - 2];
};

// A tile is a list of rows, each a stretch of the innermost dimension.
class TensorCopy {
  public:
    TensorCopy(DeviceThread& thread, const std::byte* arguments)
        : thread_(thread), request_(arguments_as<Request>(arguments)) {
        require_aligned(thread, request_.map, kMapAlignment, "the address of a tensor map");
        require_aligned(thread, request_.tile, kTileAlignment, "the shared address of a tensor copy");
        thread.read(request_.map, &map_, sizeof map_);
        require(map_.type < std::size(kElementSizes) && map_.swizzle <= 3, "a tensor map that is not valid");
        require(map_.last_dimension + 1u == request_.rank, "a tensor map of another rank");
        require(map_.is_im2col == request_.is_im2col, "a tensor map of another mode, tiled or im2col");
        element_size_ = kElementSizes[map_.type];
        row_size_ = uint64_t{element_size_} * (map_.is_im2col ? map_.channels_per_pixel : map_.box[0]);
        pitch_ = map_.swizzle ? kBulkChunk << map_.swizzle : row_size_;
        if (map_.interleave) interleave();
        rows_ = map_.is_im2col ? map_.pixels_per_column : 1;
        for (unsigned i = first_outer_; i < request_.rank; ++i) {
            require(map_.element_strides[i] - 1 < 8 && map_.box[i] <= 256, "a tensor map that is not valid");
            if (!map_.is_im2col) rows_ *= (map_.box[i] + map_.element_strides[i] - 1) / map_.element_strides[i];
        }
        require(rows_ != 0 && row_size_ != 0 && row_size_ % kBulkChunk == 0 && row_size_ <= pitch_ &&
                    pitch_ <= kMaxTileSize / rows_,
                "a tensor map whose box is not valid");
        require(request_.start[0] * element_size_ % kBulkChunk == 0,
                "an innermost coordinate that is not at a multiple of 16 bytes");
    }

    // Gives the count of bytes.
    uint32_t load() {
        std::vector<uint16_t> storage(rows_ * row_size_ / sizeof kNanFill, map_.fills_with_nan ? kNanFill : 0);
        const std::span box = std::as_writable_bytes(std::span(storage));
        for_each_part_inside(box, 1, [&](uint64_t address, std::span<std::byte> part) {
            thread_.read(address, part.data(), part.size());
            if (ElementType(map_.type) >= ElementType::tf32) round_to_tf32(part);
        });
        swizzle(box);
        for_each_run(
            box, [&](uint64_t address, std::span<std::byte> run) { thread_.write(address, run.data(), run.size()); });
        return box.size();
    }

    void store() {
        require(std::ranges::min(request_.start) >= 0, "a negative coordinate in a store");
        std::vector<std::byte> box(rows_ * row_size_);
        for_each_run(
            box, [&](uint64_t address, std::span<std::byte> run) { thread_.read(address, run.data(), run.size()); });
        swizzle(box);
        for_each_part_inside(box, kBulkChunk, [&](uint64_t address, std::span<std::byte> part) {
            deliver(thread_, address, part, request_.reduction, ElementType(map_.type));
        });
    }

  private:
    void require(bool holds, const char* what) const {
        if (!holds)
            thread_.fail(FaultKind::illegal_instruction, "illegal-instruction",
                         std::string("a tensor copy with ") + what);
    }

    // Each element is then a group of channels, and a row of its own. A box has one such group for each pixel.
    void interleave() {
        require(map_.interleave <= 2 && request_.rank >= 3, "a tensor map that is not valid");
        if (map_.is_im2col) thread_.fail(FaultKind::unsupported, "unsupported", "im2col of an interleaved tensor");
        pitch_ = row_size_ = element_size_ = kBulkChunk << (map_.interleave - 1);
        map_.box[request_.rank - 2] = 1;
        first_outer_ = 0;
    }

    static void round_to_tf32(std::span<std::byte> floats) {
        for (size_t at = 0; at < floats.size(); at += sizeof(uint32_t)) {
            uint32_t bits;
            std::memcpy(&bits, &floats[at], sizeof bits);
            bits = ((bits & 0x7fffffff) > 0x7f800000 ? 0x7fffffff : bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffu;
            std::memcpy(&floats[at], &bits, sizeof bits);
        }
    }

    // The point of the next row: in a box, or among the pixels between an im2col map's corners.
    void advance(Point& point) const {
        for (unsigned i = first_outer_; i < request_.rank; ++i) {
            point[i] += map_.element_strides[i];
            if (i + 1 == request_.rank) return;
            const int64_t last = map_.is_im2col ? int64_t{map_.last_index[i]} + map_.upper_corner[i - 1]
                                                : int64_t{request_.start[i]} + map_.box[i] - 1;
            if (point[i] <= last) return;
            point[i] = map_.is_im2col ? map_.lower_corner[i - 1] : request_.start[i];
        }
    }

    std::optional<uint64_t> row_address(const Point& point) const {
        uint64_t address = map_.address;
        for (unsigned i = 1; i < request_.rank; ++i) {
            const uint64_t index = point[i] + (i + 1 < request_.rank ? request_.offsets[i - 1] : 0);
            if (index > map_.last_index[i]) return std::nullopt;
            address += index * map_.strides[i - 1];
        }
        return address;
    }

    // Visits what each row of the box has inside the tensor, with its global address. Rows end at a `granule`.
    template <class Visit>
    void for_each_part_inside(std::span<std::byte> box, int64_t granule, Visit visit) const {
        Point point;
        std::ranges::copy(request_.start, point.begin());
        const int64_t width = ((map_.last_index[0] + int64_t{1}) * element_size_ + granule - 1) / granule * granule;
        for (uint64_t row = 0; row < rows_; ++row, advance(point)) {
            const int64_t start = point[0] * element_size_, first = std::max<int64_t>(start, 0);
            const int64_t end = std::min<int64_t>(start + row_size_, width);
            if (const auto address = row_address(point); address && first < end)
                visit(*address + first, box.subspan(row * row_size_ + (first - start), end - first));
        }
    }

    // Where the swizzle puts the chunk at an offset in the tile.
    uint64_t swizzled(uint64_t offset) const {
        return offset ^ ((request_.tile + offset) >> 7 & ((1u << map_.swizzle) - 1)) * kBulkChunk;
    }

    bool is_one_run() const { return row_size_ == pitch_ && rows_ * pitch_ % (kBulkChunk << map_.swizzle) == 0; }

    // Permutes a box that is one run, in place. It is its own inverse.
    void swizzle(std::span<std::byte> box) const {
        if (!map_.swizzle || !is_one_run()) return;
        for (uint64_t at = 0; at < box.size(); at += kBulkChunk) {
            const uint64_t other = swizzled(at);
            if (other <= at) continue;
            std::byte kept[kBulkChunk];
            std::memcpy(kept, &box[at], kBulkChunk);
            std::memcpy(&box[at], &box[other], kBulkChunk);
            std::memcpy(&box[other], kept, kBulkChunk);
        }
    }

    // Visits the parts of the box with their shared addresses. Rows shorter than the swizzle leave gaps in the tile.
    template <class Visit>
    void for_each_run(std::span<std::byte> box, Visit visit) const {
        if (is_one_run()) return visit(request_.tile, box);
        for (uint64_t row = 0; row < rows_; ++row)
            for (uint64_t at = 0; at < row_size_; at += kBulkChunk)
                visit(request_.tile + swizzled(row * pitch_ + at), box.subspan(row * row_size_ + at, kBulkChunk));
    }

    DeviceThread& thread_;
    const Request request_;
    TensorMap map_;
    unsigned first_outer_ = 1;  // The first dimension that rows go along.
    uint32_t element_size_;
    uint64_t row_size_, pitch_, rows_;
};

void load_tensor(DeviceThread& thread, const std::byte* arguments, std::byte* results) {
    set_result(results, TensorCopy(thread, arguments).load());
}

void store_tensor(DeviceThread& thread, const std::byte* arguments, std::byte*) {
    TensorCopy(thread, arguments).store();
}

void replace_in_tensor_map(DeviceThread& thread, const std::byte* arguments, std::byte*) {
    enum class Field : uint32_t { address, rank, box, size, stride, element_stride, type, interleave, swizzle, fill };
    struct Replacement {
        uint64_t map, value;
        Field field;
        uint32_t dimension;
    };
    const Replacement given = arguments_as<Replacement>(arguments);
    if (given.dimension >= kMaxRank - (given.field == Field::stride))
        thread.fail(FaultKind::illegal_instruction, "illegal-instruction", "a tensor map has no such dimension");
    const auto set = [&](size_t offset, size_t size, uint64_t value) {
        thread.write(given.map + offset + given.dimension * size, &value, size);
    };
    // PTX numbers three of the types differently from the driver.
    const uint64_t value = given.value, type = value == 8 ? 10 : value == 9 || value == 10 ? value - 1 : value;
    switch (given.field) {
        case Field::address:
            return set(offsetof(TensorMap, address), sizeof(uint64_t), value);
        case Field::rank:
            return set(offsetof(TensorMap, last_dimension), 1, value);
        case Field::box:
            return set(offsetof(TensorMap, box), sizeof(uint32_t), value);
        case Field::size:
            return set(offsetof(TensorMap, last_index), sizeof(uint32_t), value - 1);
        case Field::stride:
            return set(offsetof(TensorMap, strides), sizeof(uint64_t), value);
        case Field::element_stride:
            return set(offsetof(TensorMap, element_strides), sizeof(uint32_t), value);
        case Field::type:
            return set(offsetof(TensorMap, type), 1, type);
        case Field::interleave:
            return set(offsetof(TensorMap, interleave), 1, value);
        case Field::swizzle:
            return set(offsetof(TensorMap, swizzle), 1, value);
        case Field::fill:
            return set(offsetof(TensorMap, fills_with_nan), 1, value);
    }
}

const DeviceCallDefinition load_call("cudaemu_load_tensor", load_tensor);
const DeviceCallDefinition store_call("cudaemu_store_tensor", store_tensor);
const DeviceCallDefinition replace_call("cudaemu_replace_in_tensor_map", replace_in_tensor_map);

}  // namespace
}  // namespace cudaemu
