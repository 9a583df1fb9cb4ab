#include "runtime/tensor_map.h"

#include <iterator>

#include "runtime/error.h"
#include "runtime/profile.h"

namespace cudaemu {
namespace {

constexpr int kFirstFloatType = 6, kPackedTypes = 3;
constexpr int kInterleave32 = 2, kSwizzle128 = 3, kAtomSwizzles = 3, kPromotion256 = 3;

void rule(bool kept, const char* text) {
    if (!kept) throw Error(cudaErrorInvalidValue, std::string("invalid tensor map: ") + text);
}

unsigned alignment_of(const TensorMap& map) { return map.interleave == kInterleave32 ? 32 : 16; }

TensorMap common_part(const TensorDescription& tensor) {
    constexpr int kTypes = std::size(kElementSizes);
    require(current_profile().capability >= 90, cudaErrorNotSupported, "tensor maps need a GPU of sm_90 or later");
    if (current_profile().capability >= 100 &&
        ((tensor.type >= kTypes && tensor.type < kTypes + kPackedTypes) ||
         (tensor.swizzle > kSwizzle128 && tensor.swizzle <= kSwizzle128 + kAtomSwizzles)))
        throw Unsupported("the packed types and swizzle atoms of tensor maps");
    rule(tensor.type >= 0 && tensor.type < kTypes, "this GPU has no such data type");
    rule(tensor.rank >= 1 && tensor.rank <= TensorMap::kMaxRank, "the rank must be 1 to 5");
    rule(tensor.interleave >= 0 && tensor.interleave <= kInterleave32, "there is no such interleave");
    rule(tensor.interleave == 0 || tensor.rank >= 3, "an interleaved tensor needs a rank of at least 3");
    rule(tensor.swizzle >= 0 && tensor.swizzle <= kSwizzle128, "this GPU has no such swizzle");
    rule(tensor.promotion >= 0 && tensor.promotion <= kPromotion256, "there is no such L2 promotion");
    rule(tensor.fill == 0 || (tensor.fill == 1 && tensor.type >= kFirstFloatType),
         "only floats can be filled with NaN");
    require(tensor.sizes && tensor.element_strides && (tensor.strides || tensor.rank == 1));

    TensorMap map = {};
    map.last_dimension = tensor.rank - 1;
    map.type = tensor.type;
    map.interleave = tensor.interleave;
    map.swizzle = tensor.swizzle;
    map.fills_with_nan = tensor.fill;
    replace_address(map, tensor.address);
    for (unsigned i = 0; i < tensor.rank; i++) {
        rule(tensor.sizes[i] - 1 <= UINT32_MAX, "each size must be 1 to 2^32");
        rule(tensor.element_strides[i] - 1 < 8, "each element stride must be 1 to 8");
        map.last_index[i] = tensor.sizes[i] - 1;
        map.element_strides[i] = tensor.element_strides[i];
        if (i == 0) continue;
        map.strides[i - 1] = tensor.strides[i - 1];
        rule(map.strides[i - 1] % alignment_of(map) == 0 && map.strides[i - 1] >> 40 == 0,
             "each stride must be below 2^40 bytes, and a multiple of 16 (of 32 with that interleave)");
    }
    return map;
}

void check_inner_size(const TensorMap& map, uint64_t elements) {
    const uint64_t bytes = elements * kElementSizes[map.type];
    rule(bytes % 16 == 0, "the box's rows must be a multiple of 16 bytes");
    rule(map.swizzle == 0 || map.interleave || bytes <= 16u << map.swizzle,
         "the box's rows are longer than the swizzle");
}

}  // namespace

TensorMap tiled_tensor_map(const TensorDescription& tensor, const uint32_t* box) {
    TensorMap map = common_part(tensor);
    require(box != nullptr);
    uint64_t bytes = kElementSizes[map.type];
    for (unsigned i = 0; i < tensor.rank; i++) {
        rule(box[i] - 1 < 256, "each side of the box must be 1 to 256");
        map.box[i] = box[i];
        bytes *= (box[i] + map.element_strides[i] - 1) / map.element_strides[i];
    }
    check_inner_size(map, box[0]);
    rule(bytes <= uint64_t(current_profile().architecture().shared_per_multiprocessor()),
         "the box is larger than shared memory");
    return map;
}

TensorMap im2col_tensor_map(const TensorDescription& tensor, const int* lower_corner, const int* upper_corner,
                            uint32_t channels_per_pixel, uint32_t pixels_per_column) {
    TensorMap map = common_part(tensor);
    require(lower_corner && upper_corner);
    rule(tensor.rank >= 3, "im2col needs a rank of at least 3");
    rule(channels_per_pixel - 1 < 256 && pixels_per_column - 1 < 1024,
         "there must be 1 to 256 channels a pixel, and 1 to 1024 pixels a column");
    check_inner_size(map, channels_per_pixel);
    map.is_im2col = true;
    map.channels_per_pixel = channels_per_pixel;
    map.pixels_per_column = pixels_per_column;
    const unsigned spatial = tensor.rank - 2;
    const int reach = 1 << (16 / spatial - 1);  // The corners' coordinates share 16 bits.
    for (unsigned i = 0; i < spatial; i++) {
        for (int corner : {lower_corner[i], upper_corner[i]})
            rule(corner >= -reach && corner < reach, "a corner of the pixel box is too far out");
        map.lower_corner[i] = lower_corner[i];
        map.upper_corner[i] = upper_corner[i];
    }
    return map;
}

void replace_address(TensorMap& map, uint64_t address) {
    rule(address % alignment_of(map) == 0, "the address must be a multiple of 16 (of 32 with that interleave)");
    map.address = address;
}

}  // namespace cudaemu
