// Copies and memsets.
#include "abi/cuda/copies.h"

#include "runtime/array.h"

namespace cudaemu::cuda {
namespace {

using enum Mode;
using enum Direction;

struct CUDA_MEMCPY2D {
    struct End {
        size_t x, y;
        CUmemorytype type;
        uint64_t host, device;
        Handle array;
        size_t pitch;

        CopyEnd in_three_dimensions(size_t height) const {
            return {{x, y}, 0, type, host, device, array, nullptr, pitch, y + height};
        }
    };

    End from, to;
    size_t width, height;
};

Place place_of(const CopyEnd& end, const Extent& extent) {
    require(end.type >= CUmemorytype::host && end.type <= CUmemorytype::unified && end.level == 0);
    const auto [x, y, z] = end.position;
    if (end.type == CUmemorytype::array) return place_in_array(array_layout(end.array), x, y, z, extent);
    // A pitch or a height that the copy never steps by may be left at zero.
    return box_in(end.type == CUmemorytype::host ? end.host : end.device, end.pitch ? end.pitch : x + extent.width,
                  end.rows ? end.rows : y + extent.height, end.position, extent);
}

CopyEnd end_at(const Place& place) {
    const size_t rows = place.pitch ? place.slice_pitch / place.pitch : 0;
    return {{}, 0, CUmemorytype::unified, 0, place.address, nullptr, nullptr, place.pitch, rows};
}

// A synchronous call is not given `stream`.
template <Mode mode>
std::shared_ptr<Stream> queue(DefaultStream stream_of, Handle stream) {
    return stream_of(mode == asynchronous ? stream : nullptr);
}

template <Direction direction, Mode mode>
void copy_bytes(DefaultStream stream_of, uint64_t to, uint64_t from, size_t size, Handle stream) {
    copy(*queue<mode>(stream_of, stream), to, from, size, direction, mode);
}

template <Mode mode>
void copy_peer(DefaultStream stream_of, uint64_t to, Handle to_context, uint64_t from, Handle from_context, size_t size,
               Handle stream) {
    find_context(to_context), find_context(from_context);
    copy_bytes<device_to_device, mode>(stream_of, to, from, size, stream);
}

template <Mode mode>
void copy_3d(DefaultStream stream_of, const CUDA_MEMCPY3D* parameters, Handle stream) {
    copy(*queue<mode>(stream_of, stream), to_copy(deref(parameters)), mode);
}

template <Mode mode>
void copy_2d(DefaultStream stream_of, const CUDA_MEMCPY2D* parameters, Handle stream) {
    const auto& [from, to, width, height] = deref(parameters);
    const CUDA_MEMCPY3D box = {from.in_three_dimensions(height), to.in_three_dimensions(height), {width, height}};
    copy_3d<mode>(stream_of, &box, stream);
}

uint64_t in_array(Handle array, size_t offset, size_t size) {
    return place_in_array(array_layout(array), offset, 0, 0, {size}).address;
}

template <Mode mode>
void copy_to_array(DefaultStream stream_of, Handle to, size_t offset, uint64_t from, size_t size, Handle stream) {
    copy_bytes<inferred, mode>(stream_of, in_array(to, offset, size), from, size, stream);
}

template <Mode mode>
void copy_from_array(DefaultStream stream_of, uint64_t to, Handle from, size_t offset, size_t size, Handle stream) {
    copy_bytes<inferred, mode>(stream_of, to, in_array(from, offset, size), size, stream);
}

void copy_between_arrays(DefaultStream stream_of, Handle to, size_t to_offset, Handle from, size_t offset,
                         size_t size) {
    copy_to_array<synchronous>(stream_of, to, to_offset, in_array(from, offset, size), size, nullptr);
}

template <class Element, Mode mode>
void fill_2d(DefaultStream stream_of, uint64_t to, size_t pitch, Element value, size_t width, size_t height,
             Handle stream) {
    require(width <= INT64_MAX / sizeof value);
    fill(*queue<mode>(stream_of, stream), {{to, pitch}, {width * sizeof value, height}, value, sizeof value}, mode);
}

template <class Element, Mode mode>
void fill_1d(DefaultStream stream_of, uint64_t to, Element value, size_t count, Handle stream) {
    fill_2d<Element, mode>(stream_of, to, count * sizeof value, value, count, 1, stream);
}

}  // namespace

Copy to_copy(const CUDA_MEMCPY3D& parameters) {
    const auto& [from, to, extent] = parameters;
    if (extent.empty()) return {{}, {}, extent};
    return {place_of(to, extent), place_of(from, extent), extent};
}

CUDA_MEMCPY3D from_copy(const Copy& copy) { return {end_at(copy.from), end_at(copy.to), copy.extent}; }

// A call and its asynchronous form, which has a stream after the same arguments.
#define CUDA_COPY(symbol, asynchronous_symbol, function, ...)                                  \
    CUDA_STREAM_CALL(symbol, _ptds, context, function<__VA_ARGS__ __VA_OPT__(, ) synchronous>) \
    CUDA_STREAM_CALL(asynchronous_symbol, _ptsz, context, function<__VA_ARGS__ __VA_OPT__(, ) asynchronous>)

CUDA_COPY(cuMemcpy, cuMemcpyAsync, copy_bytes, inferred)
CUDA_COPY(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, copy_bytes, host_to_device)
CUDA_COPY(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, copy_bytes, device_to_host)
CUDA_COPY(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, copy_bytes, device_to_device)
CUDA_COPY(cuMemcpyPeer, cuMemcpyPeerAsync, copy_peer)
CUDA_COPY(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, copy_2d)
CUDA_COPY(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, copy_3d)
CUDA_COPY(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, copy_3d)
CUDA_COPY(cuMemcpyHtoA_v2, cuMemcpyHtoAAsync_v2, copy_to_array)
CUDA_COPY(cuMemcpyAtoH_v2, cuMemcpyAtoHAsync_v2, copy_from_array)
CUDA_STREAM_CALL(cuMemcpy2DUnaligned_v2, _ptds, context, copy_2d<synchronous>)
CUDA_STREAM_CALL(cuMemcpyDtoA_v2, _ptds, context, copy_to_array<synchronous>)
CUDA_STREAM_CALL(cuMemcpyAtoD_v2, _ptds, context, copy_from_array<synchronous>)
CUDA_STREAM_CALL(cuMemcpyAtoA_v2, _ptds, context, copy_between_arrays)
CUDA_SAME_STREAM(cuMemcpyBatchAsync_v2, context, cudaMemcpyBatchAsync)
CUDA_SAME_STREAM(cuMemcpy3DBatchAsync_v2, context, cudaMemcpy3DBatchAsync)

CUDA_COPY(cuMemsetD8_v2, cuMemsetD8Async, fill_1d, uint8_t)
CUDA_COPY(cuMemsetD16_v2, cuMemsetD16Async, fill_1d, uint16_t)
CUDA_COPY(cuMemsetD32_v2, cuMemsetD32Async, fill_1d, uint32_t)
CUDA_COPY(cuMemsetD2D8_v2, cuMemsetD2D8Async, fill_2d, uint8_t)
CUDA_COPY(cuMemsetD2D16_v2, cuMemsetD2D16Async, fill_2d, uint16_t)
CUDA_COPY(cuMemsetD2D32_v2, cuMemsetD2D32Async, fill_2d, uint32_t)

}  // namespace cudaemu::cuda
