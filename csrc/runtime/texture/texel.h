// A texture unit's arithmetic: decoding texels and blending them. The rules were fitted to an H100's results.
#pragma once

#include <cstddef>
#include <cstring>
#include <span>

#include "runtime/texture/texture.h"

namespace cudaemu {

// Weights are whole 256ths.
constexpr int kWeightOne = 256;

struct Tap {
    Texel texel;
    int weight;
};

// The four texels around a point, in one slice of one level.
using Footprint = std::array<Tap, 4>;

Texel load_narrow_texel(const TexelFormat& format, const std::byte* bytes);

inline Texel load_texel(const TexelFormat& format, const std::byte* bytes) {
    if (format.channel_size < 4) return load_narrow_texel(format, bytes);
    auto word = [&](int channel) {
        uint32_t bits = 0;
        if (channel < format.channels) std::memcpy(&bits, bytes + 4 * channel, 4);
        return bits;
    };
    return {word(0), word(1), word(2), word(3)};
}

// From the channels of a formatted store: floats for float and normalized formats. Integers saturate.
void store_texel(const TexelFormat& format, const Texel& channels, std::byte* bytes);

// The colour as a texel of that format could hold it.
Texel border_texel(const TexelFormat& format, const float (&color)[4]);

Texel as_fractions(const Texture& texture, const Texel& texel);

// What a kernel reads from one texel.
inline Texel read_texel(const Texture& texture, const Texel& texel) {
    return texture.format.normalized ? as_fractions(texture, texel) : texel;
}

// What it reads from footprints whose weights add up to one.
Texel blend(const Texture& texture, std::span<const Footprint> footprints);

}  // namespace cudaemu
