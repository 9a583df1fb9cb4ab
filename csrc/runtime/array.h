// CUDA arrays: memory that only copies, textures and surfaces can reach.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/copy.h"
#include "runtime/handle.h"

namespace cudaemu {

class Context;
struct Allocation;

// Laid out as cudaChannelFormatDesc.
struct ChannelFormat {
    int x = 0, y = 0, z = 0, w = 0;
    int kind = 0;
};

// An element of an array or a texture.
struct TexelFormat {
    enum class Kind : uint8_t { signed_integer, unsigned_integer, floating };

    // Throws cudaErrorInvalidChannelDescriptor.
    static TexelFormat of(const ChannelFormat& format);

    unsigned size() const { return channels * channel_size; }

    Kind kind;
    uint8_t channels;
    uint8_t channel_size;
    bool normalized;  // Whether the format itself says that its integers stand for fractions.
};

// Laid out as cudaExtent, in elements. A dimension that the array lacks is 0, and layers or faces count as depth.
struct ArrayExtent {
    uint64_t width = 0, height = 0, depth = 0;
};

// Numbered as the flags of both APIs are.
constexpr unsigned kArrayLayered = 1, kArraySurface = 2, kArrayCubemap = 4, kArrayGather = 8;

struct ArrayShape {
    ChannelFormat format;
    ArrayExtent extent;
    unsigned flags = 0;

    bool is_volume() const { return extent.depth && !(flags & (kArrayLayered | kArrayCubemap)); }
    ArrayShape at_level(unsigned level) const;
    uint64_t bytes() const;
};

// Its rows and slices are packed, in device memory that the program never sees the address of.
class Array : public Object {
  public:
    Array(const ArrayShape& shape, std::shared_ptr<Allocation> memory, uint64_t address, bool is_level)
        : shape(shape), memory(std::move(memory)), address(address), is_level(is_level) {}

    bool belongs_to(const Context& context) const override;

    const ArrayShape shape;
    const std::shared_ptr<Allocation> memory;
    const uint64_t address;
    const bool is_level;
};

// Its levels follow one another in one allocation.
class MipmappedArray : public Object {
  public:
    bool belongs_to(const Context& context) const override { return levels[0]->belongs_to(context); }

    std::vector<std::shared_ptr<Array>> levels;
};

// These work in the current context, and give and take the handles of the C APIs.
void* allocate_array(const ArrayShape& shape);
void* allocate_mipmapped_array(const ArrayShape& shape, unsigned levels);
void* mipmap_level(const void* mipmapped_array, unsigned level);

// Both wait for the device first. Null is ignored.
void free_array(const void* handle);
void free_mipmapped_array(const void* handle);

struct ArrayLayout {
    Place origin;
    Extent extent;
    unsigned element_size;
};

ArrayLayout array_layout(const void* handle);

// The start of `extent` at byte `x` of row `y` of slice `z`. Throws cudaErrorInvalidValue unless the array holds it.
Place place_in_array(const ArrayLayout& array, uint64_t x, uint64_t y, uint64_t z, const Extent& extent);

}  // namespace cudaemu
