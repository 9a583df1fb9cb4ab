// CUDA arrays, and their copies in one and two dimensions.
#include "abi/cudart/api.h"
#include "runtime/array.h"
#include "runtime/memory.h"

namespace cudaemu::cudart {
namespace {

// One end of a copy: a position in an array, or a pointer and its pitch.
struct End {
    bool is_array;
    const void* handle_or_pointer;
    size_t x, y, pitch;

    Place rectangle(const Extent& extent) const {
        if (is_array) return place_in_array(array_layout(handle_or_pointer), x, y, 0, extent);
        require(extent.width <= pitch, cudaErrorInvalidPitchValue, "a copy's rows are wider than its pitch");
        return {address_of(handle_or_pointer), pitch};
    }

    // The bytes run on from one row into the next.
    Place run(size_t count) const {
        if (!is_array) return {address_of(handle_or_pointer)};
        ArrayLayout array = array_layout(handle_or_pointer);
        uint64_t start = place_in_array(array, x, y, 0, {0}).address;
        require(count <= array.origin.address + array.origin.slice_pitch - start, cudaErrorInvalidValue,
                "a copy runs past the end of an array");
        return {start};
    }
};

End in_array(const void* array, size_t x, size_t y) { return {true, array, x, y, 0}; }
End in_memory(const void* pointer, size_t pitch = 0) { return {false, pointer, 0, 0, pitch}; }

void check_direction(const End& to, const End& from, Direction direction) {
    using enum Direction;
    require(direction == inferred || direction == device_to_device || (direction == host_to_device && !from.is_array) ||
                (direction == device_to_host && !to.is_array),
            cudaErrorInvalidMemcpyDirection, "an array is on the device, and the copy's kind says otherwise");
}

void copy_rectangle(Stream& stream, const End& to, const End& from, Extent extent, Direction direction, Mode mode) {
    if (extent.empty()) return;
    check_direction(to, from, direction);
    copy(stream, {to.rectangle(extent), from.rectangle(extent), extent, direction}, mode);
}

void copy_run(Stream& stream, const End& to, const End& from, size_t count, Direction direction, Mode mode) {
    if (count == 0) return;
    check_direction(to, from, direction);
    copy(stream, {to.run(count), from.run(count), {count}, direction}, mode);
}

}  // namespace

extern "C" {

ChannelFormat cudaCreateChannelDesc(int x, int y, int z, int w, int kind) { return {x, y, z, w, kind}; }

cudaError_t cudaMalloc3DArray(void** array, const ChannelFormat* format, ArrayExtent extent, unsigned flags) {
    return guard([&] {
        void*& result = deref(array);
        result = allocate_array({deref(format), extent, flags});
    });
}

cudaError_t cudaMallocArray(void** array, const ChannelFormat* format, size_t width, size_t height, unsigned flags) {
    return cudaMalloc3DArray(array, format, {width, height, 0}, flags);
}

cudaError_t cudaMallocMipmappedArray(void** mipmap, const ChannelFormat* format, ArrayExtent extent, unsigned levels,
                                     unsigned flags) {
    return guard([&] {
        void*& result = deref(mipmap);
        result = allocate_mipmapped_array({deref(format), extent, flags}, levels);
    });
}

cudaError_t cudaGetMipmappedArrayLevel(void** array, const void* mipmap, unsigned level) {
    return guard([&] { deref(array) = mipmap_level(mipmap, level); });
}

cudaError_t cudaFreeArray(void* array) {
    return guard([&] { free_array(array); });
}

cudaError_t cudaFreeMipmappedArray(void* mipmap) {
    return guard([&] { free_mipmapped_array(mipmap); });
}

cudaError_t cudaArrayGetInfo(ChannelFormat* format, ArrayExtent* extent, unsigned* flags, const void* array) {
    return guard([&] {
        ArrayShape shape = from_handle<Array>(array)->shape;
        if (format) *format = shape.format;
        if (extent) *extent = shape.extent;
        if (flags) *flags = shape.flags;
    });
}

cudaError_t cudaGetChannelDesc(ChannelFormat* format, const void* array) {
    return guard([&] { deref(format) = from_handle<Array>(array)->shape.format; });
}

}  // extern "C"

CUDART_STREAM_API(cudaMemcpy2DToArray, _ptds,
                  (void* to, size_t x, size_t y, const void* from, size_t pitch, size_t width, size_t height,
                   Direction direction),
                  (to, x, y, from, pitch, width, height, direction)) {
    return guard([&] {
        copy_rectangle(*stream_of(), in_array(to, x, y), in_memory(from, pitch), {width, height}, direction,
                       Mode::synchronous);
    });
}

CUDART_STREAM_API(cudaMemcpy2DToArrayAsync, _ptsz,
                  (void* to, size_t x, size_t y, const void* from, size_t pitch, size_t width, size_t height,
                   Direction direction, cudaStream_t stream),
                  (to, x, y, from, pitch, width, height, direction, stream)) {
    return guard([&] {
        copy_rectangle(*stream_of(stream), in_array(to, x, y), in_memory(from, pitch), {width, height}, direction,
                       Mode::asynchronous);
    });
}

CUDART_STREAM_API(cudaMemcpy2DFromArray, _ptds,
                  (void* to, size_t pitch, const void* from, size_t x, size_t y, size_t width, size_t height,
                   Direction direction),
                  (to, pitch, from, x, y, width, height, direction)) {
    return guard([&] {
        copy_rectangle(*stream_of(), in_memory(to, pitch), in_array(from, x, y), {width, height}, direction,
                       Mode::synchronous);
    });
}

CUDART_STREAM_API(cudaMemcpy2DFromArrayAsync, _ptsz,
                  (void* to, size_t pitch, const void* from, size_t x, size_t y, size_t width, size_t height,
                   Direction direction, cudaStream_t stream),
                  (to, pitch, from, x, y, width, height, direction, stream)) {
    return guard([&] {
        copy_rectangle(*stream_of(stream), in_memory(to, pitch), in_array(from, x, y), {width, height}, direction,
                       Mode::asynchronous);
    });
}

CUDART_STREAM_API(cudaMemcpy2DArrayToArray, _ptds,
                  (void* to, size_t to_x, size_t to_y, const void* from, size_t x, size_t y, size_t width,
                   size_t height, Direction direction),
                  (to, to_x, to_y, from, x, y, width, height, direction)) {
    return guard([&] {
        copy_rectangle(*stream_of(), in_array(to, to_x, to_y), in_array(from, x, y), {width, height}, direction,
                       Mode::synchronous);
    });
}

CUDART_STREAM_API(cudaMemcpyToArray, _ptds,
                  (void* to, size_t x, size_t y, const void* from, size_t count, Direction direction),
                  (to, x, y, from, count, direction)) {
    return guard(
        [&] { copy_run(*stream_of(), in_array(to, x, y), in_memory(from), count, direction, Mode::synchronous); });
}

CUDART_STREAM_API(cudaMemcpyToArrayAsync, _ptsz,
                  (void* to, size_t x, size_t y, const void* from, size_t count, Direction direction,
                   cudaStream_t stream),
                  (to, x, y, from, count, direction, stream)) {
    return guard([&] {
        copy_run(*stream_of(stream), in_array(to, x, y), in_memory(from), count, direction, Mode::asynchronous);
    });
}

CUDART_STREAM_API(cudaMemcpyFromArray, _ptds,
                  (void* to, const void* from, size_t x, size_t y, size_t count, Direction direction),
                  (to, from, x, y, count, direction)) {
    return guard(
        [&] { copy_run(*stream_of(), in_memory(to), in_array(from, x, y), count, direction, Mode::synchronous); });
}

CUDART_STREAM_API(cudaMemcpyFromArrayAsync, _ptsz,
                  (void* to, const void* from, size_t x, size_t y, size_t count, Direction direction,
                   cudaStream_t stream),
                  (to, from, x, y, count, direction, stream)) {
    return guard([&] {
        copy_run(*stream_of(stream), in_memory(to), in_array(from, x, y), count, direction, Mode::asynchronous);
    });
}

CUDART_STREAM_API(cudaMemcpyArrayToArray, _ptds,
                  (void* to, size_t to_x, size_t to_y, const void* from, size_t x, size_t y, size_t count,
                   Direction direction),
                  (to, to_x, to_y, from, x, y, count, direction)) {
    return guard([&] {
        copy_run(*stream_of(), in_array(to, to_x, to_y), in_array(from, x, y), count, direction, Mode::synchronous);
    });
}

}  // namespace cudaemu::cudart
