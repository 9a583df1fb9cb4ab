// Texture and surface objects: what a program creates, and what its kernels find behind a handle.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/environment.h"
#include "runtime/array.h"

namespace cudaemu {

// The enums are numbered, and the descriptions laid out, as those of the runtime API are.
enum class ResourceType : int { array, mipmapped_array, linear, pitched };
enum class AddressMode : int { wrap, clamp, mirror, border };
enum class FilterMode : int { point, linear };
enum class ReadMode : int { element, normalized_float };

struct ResourceDescription {
    struct Memory {
        uint64_t address;
        ChannelFormat format;
        size_t width;  // In bytes if it is linear, and otherwise in texels.
        size_t height, pitch;
    };

    ResourceType type;
    union {
        const void* array;
        Memory memory;
        int reserved[32];
    };
    unsigned flags;
};

struct TextureDescription {
    AddressMode address_modes[3];
    FilterMode filter;
    ReadMode read_mode;
    int srgb;
    float border_color[4];
    int normalized_coordinates;
    unsigned max_anisotropy;
    FilterMode mipmap_filter;
    float level_bias, min_level, max_level;
    int disable_trilinear_optimization;
    int seamless_cubemap;
};

struct ResourceView {
    int format;
    ArrayExtent extent;
    unsigned first_level, last_level, first_layer, last_layer;
    unsigned reserved[16];
};

// The bits of each channel: an integer widened to 32 bits, or a float. Channels that the format lacks are 0.
using Texel = std::array<uint32_t, 4>;

// A texture or a surface. It never changes.
struct Texture {
    // Layers and cube faces count as depth.
    struct Level {
        uint64_t address, pitch;
        int width, height, depth;
    };

    bool is_surface;
    ResourceDescription resource;
    TextureDescription description;
    std::optional<ResourceView> view;

    TexelFormat format;  // `normalized` if reads turn its integers into fractions.
    ArrayShape shape;
    std::vector<Level> levels;
    Texel border;
    AddressMode address_modes[3];  // Those that take effect.
    int coordinate_bits;           // Of a normalized coordinate's fraction; 0 if coordinates count texels.
};

uint64_t create_texture(const ResourceDescription& resource, const TextureDescription& description,
                        const ResourceView* view);
uint64_t create_surface(const ResourceDescription& resource);

// Work that is already queued can still use it. As on a GPU, a handle that is not live is ignored.
void destroy_texture_or_surface(uint64_t handle);

// For the host. Throws cudaErrorInvalidValue.
Texture describe_texture_or_surface(uint64_t handle, bool is_surface);

// A texture's or a surface's memory, as one instruction of one thread reaches it. Failures fault the thread.
class TextureAccess {
  public:
    TextureAccess(engine::DeviceThread& thread, uint64_t handle, bool is_surface);

    // `size` bytes, from byte `x` of a row.
    std::byte* locate(const Texture::Level& level, int64_t x, int y, int z, unsigned size) const {
        uint64_t offset =
            level.address - region_.address + (uint64_t{0} + z) * level.height * level.pitch + y * level.pitch + x;
        if (offset + size > region_.size) [[unlikely]]
            fail_outside(region_.address + offset);
        return region_.host + offset;
    }

    engine::DeviceThread& thread;
    const Texture& texture;

  private:
    [[noreturn]] void fail_outside(uint64_t address) const;

    const engine::Region& region_;
};

}  // namespace cudaemu
