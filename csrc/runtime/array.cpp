#include "runtime/array.h"

#include <algorithm>
#include <bit>
#include <string>

#include "runtime/context.h"
#include "runtime/device_properties.h"
#include "runtime/error.h"
#include "runtime/memory.h"
#include "runtime/profile.h"

namespace cudaemu {
namespace {

constexpr unsigned kArraySparse = 0x40, kArrayDeferredMapping = 0x80, kArrayColorAttachment = 0x20;

// The values of cudaChannelFormatKind. The normalized ones come in threes, for 1, 2 and 4 channels.
constexpr int kKindFloat = 2, kKindNone = 3, kFirstNormalized = 5, kFirstSignedNormalized = 11, kFirstCompressed = 17;
constexpr int kLastKind = 31;

std::string to_string(const ArrayExtent& extent) {
    return std::to_string(extent.width) + " x " + std::to_string(extent.height) + " x " + std::to_string(extent.depth);
}

bool within_device_limits(const ArrayShape& shape) {
    using enum DeviceAttribute;
    auto [width, height, depth] = shape.extent;
    auto fits = [](uint64_t size, DeviceAttribute limit) {
        return size <= static_cast<uint64_t>(device_attribute(limit));
    };
    if (shape.flags & kArrayCubemap)
        return fits(width, MaxTextureCubemapWidth) && fits(depth, MaxTextureCubemapLayeredLayers);
    if (shape.flags & kArrayLayered)
        return fits(width, MaxTexture2DLayeredWidth) && fits(height, MaxTexture2DLayeredHeight) &&
               fits(depth, MaxTexture2DLayeredLayers);
    if (shape.flags & kArrayGather)
        return fits(width, MaxTexture2DGatherWidth) && fits(height, MaxTexture2DGatherHeight);
    if (!depth) return fits(width, MaxTexture2DWidth) && fits(height, MaxTexture2DHeight);
    return (fits(width, MaxTexture3DWidth) && fits(height, MaxTexture3DHeight) && fits(depth, MaxTexture3DDepth)) ||
           (fits(width, MaxTexture3DWidthAlt) && fits(height, MaxTexture3DHeightAlt) &&
            fits(depth, MaxTexture3DDepthAlt));
}

void check_shape(const ArrayShape& shape) {
    auto [width, height, depth] = shape.extent;
    auto check = [&](bool condition, const char* rule) {
        if (!condition)
            throw Error(cudaErrorInvalidValue, "an array cannot be " + to_string(shape.extent) + ": " + rule);
    };
    TexelFormat::of(shape.format);
    if (shape.flags & (kArraySparse | kArrayDeferredMapping)) throw Unsupported("sparse and deferred-mapping arrays");
    require(!(shape.flags & ~(kArrayLayered | kArraySurface | kArrayCubemap | kArrayGather | kArrayColorAttachment)),
            cudaErrorInvalidValue, "an array's flags hold an unknown bit");
    bool layered = shape.flags & kArrayLayered;
    check(width > 0, "it needs a width");
    check(!layered || depth, "a layered array's depth is its number of layers");
    check(layered || height || !depth, "only a layered array can have depth but no height");
    if (shape.flags & kArrayCubemap)
        check(width == height && (layered ? depth % 6 == 0 : depth == 6), "a cubemap has 6 square faces in each layer");
    if (shape.flags & kArrayGather) check(height && !depth, "only a 2D array can be gathered from");
    check(within_device_limits(shape), "that is more than the device's texture limits");
}

std::shared_ptr<Allocation> allocate_storage(uint64_t bytes) {
    return allocate(working_context(), MemoryKind::variable, bytes,
                    {.alignment = kTextureAlignment, .name = "a CUDA array"});
}

void free_storage(const Allocation& memory) {
    memory.context->synchronize();
    release(memory);
}

}  // namespace

TexelFormat TexelFormat::of(const ChannelFormat& format) {
    auto [bits, y, z, w, kind] = format;
    if (kind == kKindNone + 1 || (kind >= kFirstCompressed && kind <= kLastKind))
        throw Unsupported("block-compressed, planar and packed texture formats");
    int channels = w ? 4 : y ? 2 : 1;
    bool valid =
        (bits == 8 || bits == 16 || bits == 32) && y == (channels > 1 ? bits : 0) && z == w && (!w || w == bits);
    bool normalized = kind >= kFirstNormalized && kind < kFirstCompressed;
    if (normalized) {
        int index = kind - kFirstNormalized;
        valid &= channels == 1 << index % 3 && bits == (index / 3 % 2 ? 16 : 8);
        kind = static_cast<int>(kind < kFirstSignedNormalized ? Kind::unsigned_integer : Kind::signed_integer);
    }
    require(valid && kind >= 0 && kind <= kKindFloat && !(kind == kKindFloat && bits == 8),
            cudaErrorInvalidChannelDescriptor,
            "a texel has 1, 2 or 4 equal channels: integers of 8, 16 or 32 bits, or floats of 16 or 32");
    return {static_cast<Kind>(kind), static_cast<uint8_t>(channels), static_cast<uint8_t>(bits / 8), normalized};
}

ArrayShape ArrayShape::at_level(unsigned level) const {
    auto halved = [&](uint64_t size) { return size ? std::max<uint64_t>(size >> level, 1) : 0; };
    return {format,
            {halved(extent.width), halved(extent.height), is_volume() ? halved(extent.depth) : extent.depth},
            flags};
}

uint64_t ArrayShape::bytes() const {
    return TexelFormat::of(format).size() * extent.width * std::max<uint64_t>(extent.height, 1) *
           std::max<uint64_t>(extent.depth, 1);
}

bool Array::belongs_to(const Context& context) const { return memory->context == &context; }

void* allocate_array(const ArrayShape& shape) {
    check_shape(shape);
    auto memory = allocate_storage(shape.bytes());
    return publish(std::make_shared<Array>(shape, memory, memory->address, false));
}

void* allocate_mipmapped_array(const ArrayShape& shape, unsigned levels) {
    check_shape(shape);
    uint64_t longest = std::max({shape.extent.width, shape.extent.height, shape.is_volume() ? shape.extent.depth : 0});
    levels = std::clamp<unsigned>(levels, 1, std::bit_width(longest));
    uint64_t bytes = 0;
    for (unsigned level = 0; level < levels; level++) bytes += shape.at_level(level).bytes();

    auto memory = allocate_storage(bytes);
    auto mipmap = std::make_shared<MipmappedArray>();
    uint64_t address = memory->address;
    for (unsigned level = 0; level < levels; level++) {
        auto array = std::make_shared<Array>(shape.at_level(level), memory, address, true);
        address += array->shape.bytes();
        publish(array);
        mipmap->levels.push_back(std::move(array));
    }
    return publish(mipmap);
}

void* mipmap_level(const void* mipmapped_array, unsigned level) {
    auto mipmap = from_handle<MipmappedArray>(mipmapped_array);
    require(level < mipmap->levels.size());
    return mipmap->levels[level]->handle();
}

void free_array(const void* handle) {
    if (!handle) return;
    auto array = from_handle<Array>(handle);
    require(!array->is_level, cudaErrorInvalidValue, "a mipmap's levels are freed by cudaFreeMipmappedArray");
    free_storage(*array->memory);
    withdraw(*array);
}

void free_mipmapped_array(const void* handle) {
    if (!handle) return;
    auto mipmap = from_handle<MipmappedArray>(handle);
    free_storage(*mipmap->levels[0]->memory);
    for (const auto& level : mipmap->levels) withdraw(*level);
    withdraw(*mipmap);
}

ArrayLayout array_layout(const void* handle) {
    auto array = from_handle<Array>(handle);
    unsigned element_size = TexelFormat::of(array->shape.format).size();
    auto [width, height, depth] = array->shape.extent;
    Extent extent = {width * element_size, std::max<uint64_t>(height, 1), std::max<uint64_t>(depth, 1)};
    return {{array->address, extent.width, extent.width * extent.height}, extent, element_size};
}

Place place_in_array(const ArrayLayout& array, uint64_t x, uint64_t y, uint64_t z, const Extent& extent) {
    auto holds = [](uint64_t size, uint64_t start, uint64_t count) { return start <= size && count <= size - start; };
    if (!holds(array.extent.width, x, extent.width) || !holds(array.extent.height, y, extent.height) ||
        !holds(array.extent.depth, z, extent.depth))
        throw Error(cudaErrorInvalidValue,
                    "a copy of " + to_string({extent.width, extent.height, extent.depth}) + " bytes at " +
                        to_string({x, y, z}) + " does not fit in an array of " +
                        to_string({array.extent.width, array.extent.height, array.extent.depth}) + " bytes");
    auto [address, pitch, slice_pitch] = array.origin;
    return {address + x + y * pitch + z * slice_pitch, pitch, slice_pitch};
}

}  // namespace cudaemu
