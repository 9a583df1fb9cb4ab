// Arrays, and texture and surface objects.
#include <algorithm>
#include <bit>

#include "abi/cuda/api.h"
#include "runtime/texture/texture.h"

namespace cudaemu::cuda {
namespace {

// A CUarray_format and its channels, as every descriptor has them.
struct Format {
    int element;
    unsigned channels;
};

struct ElementType {
    int element, bits, kind;  // The last is a cudaChannelFormatKind.
};

constexpr ElementType kElementTypes[] = {{0x01, 8, 1},  {0x02, 16, 1}, {0x03, 32, 1}, {0x08, 8, 0},
                                         {0x09, 16, 0}, {0x0a, 32, 0}, {0x10, 16, 2}, {0x20, 32, 2}};

// Both APIs list these in one order: unsigned then signed, of 8 then 16 bits, with 1, 2 and 4 channels.
constexpr int kFirstNormalizedElement = 0xc0, kFirstNormalizedKind = 5, kNormalizedFormats = 12;

constexpr unsigned kReadAsInteger = 1, kNormalizedCoordinates = 2, kSrgb = 0x10, kExactTrilinear = 0x20,
                   kSeamlessCubemap = 0x40;

struct CUDA_ARRAY_DESCRIPTOR {
    size_t width, height;
    Format format;
};

struct CUDA_ARRAY3D_DESCRIPTOR {
    ArrayExtent extent;
    Format format;
    unsigned flags;
};

struct CUDA_RESOURCE_DESC {
    ResourceType type;
    union {
        const void* array;
        struct {
            uint64_t address;
            Format format;
            size_t width, height, pitch;
        } memory;
        int reserved[32];
    };
    unsigned flags;
};

struct CUDA_TEXTURE_DESC {
    AddressMode address_modes[3];
    FilterMode filter;
    unsigned flags, max_anisotropy;
    FilterMode mipmap_filter;
    float level_bias, min_level, max_level, border_color[4];
    int reserved[12];
};

ChannelFormat to_channels(Format format) {
    require(std::has_single_bit(format.channels) && format.channels <= 4);
    const auto repeat = [&](int bits, int kind) {
        const int last = format.channels == 4 ? bits : 0;
        return ChannelFormat{bits, format.channels > 1 ? bits : 0, last, last, kind};
    };
    if (const int index = format.element - kFirstNormalizedElement; index >= 0 && index < kNormalizedFormats)
        return repeat(index / 3 % 2 ? 16 : 8, kFirstNormalizedKind + index);
    const auto type = std::ranges::find(kElementTypes, format.element, &ElementType::element);
    if (type != std::end(kElementTypes)) return repeat(type->bits, type->kind);
    require(format.element > kElementTypes[std::size(kElementTypes) - 1].element);
    throw Unsupported("block-compressed, planar and packed texture formats");
}

Format to_format(const ChannelFormat& channels) {
    const unsigned count = TexelFormat::of(channels).channels;
    for (const auto& [element, bits, kind] : kElementTypes)
        if (bits == channels.x && kind == channels.kind) return {element, count};
    return {kFirstNormalizedElement + channels.kind - kFirstNormalizedKind, count};
}

bool in_memory(ResourceType type) { return type == ResourceType::linear || type == ResourceType::pitched; }

ResourceDescription to_resource(const CUDA_RESOURCE_DESC& from) {
    ResourceDescription to = {.type = from.type, .reserved = {}, .flags = from.flags};
    const auto& [address, format, width, height, pitch] = from.memory;
    if (in_memory(from.type))
        to.memory = {address, to_channels(format), width, height, pitch};
    else
        to.array = from.array;
    return to;
}

template <bool is_surface>
void get_resource(CUDA_RESOURCE_DESC* to, uint64_t handle) {
    const ResourceDescription from = describe_texture_or_surface(handle, is_surface).resource;
    deref(to) = {.type = from.type, .reserved = {}, .flags = from.flags};
    const auto& [address, format, width, height, pitch] = from.memory;
    if (in_memory(from.type))
        to->memory = {address, to_format(format), width, height, pitch};
    else
        to->array = from.array;
}

// Narrow integers read as fractions unless the flags say otherwise.
ReadMode read_mode(const ResourceDescription& resource, unsigned flags) {
    const TexelFormat texel = TexelFormat::of(
        in_memory(resource.type)               ? resource.memory.format
        : resource.type == ResourceType::array ? from_handle<Array>(resource.array)->shape.format
                                               : from_handle<MipmappedArray>(resource.array)->levels[0]->shape.format);
    const bool narrow = texel.kind != TexelFormat::Kind::floating && texel.channel_size < 4;
    return narrow && !(flags & kReadAsInteger) ? ReadMode::normalized_float : ReadMode::element;
}

void create_texture_from(uint64_t* texture, const CUDA_RESOURCE_DESC* source, const CUDA_TEXTURE_DESC* sampling,
                         const ResourceView* view) {
    require(texture && sampling);
    const ResourceDescription resource = to_resource(deref(source));
    const auto& [modes, filter, flags, anisotropy, mipmap_filter, bias, min_level, max_level, border, unused] =
        *sampling;
    const auto has = [&](unsigned flag) { return int{(sampling->flags & flag) != 0}; };
    *texture = create_texture(resource,
                              {{modes[0], modes[1], modes[2]},
                               filter,
                               read_mode(resource, flags),
                               has(kSrgb),
                               {border[0], border[1], border[2], border[3]},
                               has(kNormalizedCoordinates),
                               anisotropy,
                               mipmap_filter,
                               bias,
                               min_level,
                               max_level,
                               has(kExactTrilinear),
                               has(kSeamlessCubemap)},
                              view);
}

void get_sampling(CUDA_TEXTURE_DESC* sampling, uint64_t texture) {
    const auto [modes, filter, mode, srgb, border, normalized, anisotropy, mipmap_filter, bias, min_level, max_level,
                exact, seamless] = describe_texture_or_surface(texture, false).description;
    const unsigned flags = (mode == ReadMode::element ? kReadAsInteger : 0) |
                           (normalized ? kNormalizedCoordinates : 0) | (srgb ? kSrgb : 0) |
                           (exact ? kExactTrilinear : 0) | (seamless ? kSeamlessCubemap : 0);
    deref(sampling) = {{modes[0], modes[1], modes[2]},
                       filter,
                       flags,
                       anisotropy,
                       mipmap_filter,
                       bias,
                       min_level,
                       max_level,
                       {border[0], border[1], border[2], border[3]},
                       {}};
}

ArrayShape to_shape(const CUDA_ARRAY3D_DESCRIPTOR& array) {
    return {to_channels(array.format), array.extent, array.flags};
}

void create_3d(Handle* array, const CUDA_ARRAY3D_DESCRIPTOR* description) {
    require(array != nullptr);
    *array = allocate_array(to_shape(deref(description)));
}

void create_2d(Handle* array, const CUDA_ARRAY_DESCRIPTOR* description) {
    const CUDA_ARRAY3D_DESCRIPTOR flat = {{deref(description).width, description->height}, description->format, 0};
    create_3d(array, &flat);
}

void create_mipmap(Handle* mipmap, const CUDA_ARRAY3D_DESCRIPTOR* description, unsigned levels) {
    require(mipmap != nullptr);
    *mipmap = allocate_mipmapped_array(to_shape(deref(description)), levels);
}

void describe_3d(CUDA_ARRAY3D_DESCRIPTOR* description, Handle array) {
    const ArrayShape shape = from_handle<Array>(array)->shape;
    deref(description) = {shape.extent, to_format(shape.format), shape.flags};
}

void describe_2d(CUDA_ARRAY_DESCRIPTOR* description, Handle array) {
    const ArrayShape shape = from_handle<Array>(array)->shape;
    require(shape.extent.depth == 0);
    deref(description) = {shape.extent.width, shape.extent.height, to_format(shape.format)};
}

}  // namespace

CUDA_CALL(cuArrayCreate_v2, context, create_2d)
CUDA_CALL(cuArray3DCreate_v2, context, create_3d)
CUDA_CALL(cuArrayGetDescriptor_v2, driver, describe_2d)
CUDA_CALL(cuArray3DGetDescriptor_v2, driver, describe_3d)
CUDA_CALL(cuMipmappedArrayCreate, context, create_mipmap)
CUDA_SAME(cuMipmappedArrayGetLevel, any_context, cudaGetMipmappedArrayLevel)
CUDA_SAME(cuMipmappedArrayDestroy, any_context, cudaFreeMipmappedArray)
CUDA_SAME(cuArrayDestroy, any_context, cudaFreeArray)

CUDA_CALL(cuTexObjectCreate, context, create_texture_from)
CUDA_CALL(cuTexObjectGetResourceDesc, context, get_resource<false>)
CUDA_CALL(cuTexObjectGetTextureDesc, context, get_sampling)
CUDA_SAME(cuTexObjectGetResourceViewDesc, context, cudaGetTextureObjectResourceViewDesc)
CUDA_SAME(cuTexObjectDestroy, any_context, cudaDestroyTextureObject)

CUDA_CALL(cuSurfObjectCreate, context, [](uint64_t* surface, const CUDA_RESOURCE_DESC* resource) {
    require(surface != nullptr);
    *surface = create_surface(to_resource(deref(resource)));
})
CUDA_CALL(cuSurfObjectGetResourceDesc, context, get_resource<true>)
CUDA_SAME(cuSurfObjectDestroy, any_context, cudaDestroySurfaceObject)

}  // namespace cudaemu::cuda
