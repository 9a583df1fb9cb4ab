// The 128 bytes of a CUtensorMap, which are opaque to programs. The bulk tensor copy instructions read them.
#pragma once

#include <cstdint>

namespace cudaemu {

// CUtensorMapDataType. The packed types after these need sm_100.
enum class ElementType : uint32_t { u8, u16, u32, s32, u64, s64, f16, f32, f64, bf16, f32_ftz, tf32, tf32_ftz };
constexpr unsigned kElementSizes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};

// Dimension 0 is the innermost. Enumerations are numbered as the driver API's are.
struct TensorMap {
    static constexpr unsigned kMaxRank = 5;

    uint64_t address;
    uint64_t strides[kMaxRank - 1];  // In bytes, of dimensions 1 and up.
    uint32_t last_index[kMaxRank];   // Each size less one, since a size may be 2^32.
    uint32_t box[kMaxRank];
    uint32_t element_strides[kMaxRank];
    uint8_t last_dimension;  // The rank less one.
    uint8_t type, interleave, swizzle, fills_with_nan;

    // An im2col map has these in place of a box.
    uint8_t is_im2col;
    int16_t lower_corner[kMaxRank - 2], upper_corner[kMaxRank - 2];
    uint16_t channels_per_pixel, pixels_per_column;
};
static_assert(sizeof(TensorMap) == 128);

// What both kinds of map are given.
struct TensorDescription {
    int type;
    unsigned rank;
    uint64_t address;
    const uint64_t *sizes, *strides;
    const uint32_t* element_strides;
    int interleave, swizzle, promotion, fill;
};

// These throw cudaErrorInvalidValue, and name the rule that is broken.
TensorMap tiled_tensor_map(const TensorDescription& tensor, const uint32_t* box);
TensorMap im2col_tensor_map(const TensorDescription& tensor, const int* lower_corner, const int* upper_corner,
                            uint32_t channels_per_pixel, uint32_t pixels_per_column);
void replace_address(TensorMap& map, uint64_t address);

}  // namespace cudaemu
