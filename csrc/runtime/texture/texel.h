// A texture unit's arithmetic: decoding texels and blending them. The rules were fitted to an H100's results.
#pragma once

#include <cstddef>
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

Texel load_texel(const TexelFormat& format, const std::byte* bytes);

// From the channels of a formatted store: floats for float and normalized formats. Integers saturate.
void store_texel(const TexelFormat& format, const Texel& channels, std::byte* bytes);

// The colour as a texel of that format could hold it.
Texel border_texel(const TexelFormat& format, const float (&color)[4]);

// What a kernel reads from one texel, or from footprints whose weights add up to one.
Texel read_texel(const Texture& texture, const Texel& texel);
Texel blend(const Texture& texture, std::span<const Footprint> footprints);

}  // namespace cudaemu
