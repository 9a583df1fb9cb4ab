// Tensor maps.
#include "abi/cuda/api.h"
#include "runtime/tensor_map.h"

namespace cudaemu::cuda {
namespace {

void encode_tiled(TensorMap* map, int type, unsigned rank, uint64_t address, const uint64_t* sizes,
                  const uint64_t* strides, const uint32_t* box, const uint32_t* element_strides, int interleave,
                  int swizzle, int promotion, int fill) {
    deref(map) = tiled_tensor_map(
        {type, rank, address, sizes, strides, element_strides, interleave, swizzle, promotion, fill}, box);
}

void encode_im2col(TensorMap* map, int type, unsigned rank, uint64_t address, const uint64_t* sizes,
                   const uint64_t* strides, const int* lower_corner, const int* upper_corner, uint32_t channels,
                   uint32_t pixels, const uint32_t* element_strides, int interleave, int swizzle, int promotion,
                   int fill) {
    deref(map) =
        im2col_tensor_map({type, rank, address, sizes, strides, element_strides, interleave, swizzle, promotion, fill},
                          lower_corner, upper_corner, channels, pixels);
}

}  // namespace

CUDA_CALL(cuTensorMapEncodeTiled, driver, encode_tiled)
CUDA_CALL(cuTensorMapEncodeIm2col, driver, encode_im2col)
CUDA_CALL(cuTensorMapReplaceAddress, driver,
          [](TensorMap* map, uint64_t address) { replace_address(deref(map), address); })

}  // namespace cudaemu::cuda
