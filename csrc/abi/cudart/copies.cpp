// Copies and memsets.
#include "abi/cudart/types.h"
#include "runtime/array.h"

namespace cudaemu::cudart {
namespace {

struct cudaMemcpy3DPeerParms {
    void* srcArray;
    Position srcPos;
    cudaPitchedPtr srcPtr;
    int srcDevice;
    void* dstArray;
    Position dstPos;
    cudaPitchedPtr dstPtr;
    int dstDevice;
    Extent extent;
};

struct cudaMemcpyAttributes {
    int srcAccessOrder;
    int location_hints[4];
    unsigned flags;
};

struct cudaMemcpy3DOperand {
    enum class Type : int { pointer = 1, array } type;
    void* ptr;
    uint64_t numbers[3];  // A pointer's rowLength and layerHeight, or an array's offset.
};

struct cudaMemcpy3DBatchOp {
    cudaMemcpy3DOperand src, dst;
    Extent extent;
    int srcAccessOrder;
    unsigned flags;
};

constexpr int kAccessInStream = 1, kAccessDuringCall = 2, kAccessAnyTime = 3;

Place end_of_copy(void* array, cudaPitchedPtr pointer, Position position, Extent extent, unsigned element_size) {
    require((array == nullptr) != (pointer.ptr == nullptr));
    position.x *= element_size;
    if (array) return place_in_array(array_layout(array), position.x, position.y, position.z, extent);
    return box_in(address_of(pointer.ptr), pointer.pitch, pointer.ysize, position, extent);
}

unsigned element_size_of(void* array, void* other) {
    const unsigned size = array || other ? array_layout(array ? array : other).element_size : 1;
    require(!other || array_layout(other).element_size == size);
    return size;
}

Copy peer_copy(void* to, int to_device, const void* from, int from_device, size_t size) {
    check_device(to_device), check_device(from_device);
    return {{address_of(to)}, {address_of(from)}, {size}, Direction::device_to_device};
}

Copy peer_copy(const cudaMemcpy3DPeerParms& p) {
    check_device(p.dstDevice), check_device(p.srcDevice);
    return to_copy({p.srcArray, p.srcPos, p.srcPtr, p.dstArray, p.dstPos, p.dstPtr, p.extent, Direction::inferred});
}

Copy batch_copy(const cudaMemcpy3DBatchOp& operation) {
    const auto array = [](const cudaMemcpy3DOperand& end) {
        return end.type == cudaMemcpy3DOperand::Type::array ? end.ptr : nullptr;
    };
    const Extent extent = operation.extent;
    const unsigned element = element_size_of(array(operation.src), array(operation.dst));
    const auto position = [&](const cudaMemcpy3DOperand& end) {
        return array(end) ? Position{end.numbers[0], end.numbers[1], end.numbers[2]} : Position{};
    };
    const auto pointer = [&](const cudaMemcpy3DOperand& end) {
        const auto& [row_length, layer_height, unused] = end.numbers;
        const size_t pitch = (row_length ? row_length : extent.width) * element;
        return cudaPitchedPtr{array(end) ? nullptr : end.ptr, pitch, 0, layer_height ? layer_height : extent.height};
    };
    const auto &from = operation.src, &to = operation.dst;
    return to_copy({array(from), position(from), pointer(from), array(to), position(to), pointer(to), extent,
                    Direction::inferred});
}

// A source that is to be read during the call is read by waiting for the copy.
Mode mode_for(int access_order) {
    require(access_order >= kAccessInStream && access_order <= kAccessAnyTime);
    return access_order == kAccessDuringCall ? Mode::synchronous : Mode::asynchronous;
}

Fill fill_2d(void* to, size_t pitch, int value, size_t width, size_t height) {
    return {{address_of(to), pitch}, {width, height}, static_cast<uint32_t>(value)};
}

Fill fill_3d(cudaPitchedPtr to, int value, Extent extent) {
    return {{address_of(to.ptr), to.pitch, to.pitch * to.ysize}, extent, static_cast<uint32_t>(value)};
}

}  // namespace

// With an array at either end, widths and x positions count its elements, at both ends.
Copy to_copy(const cudaMemcpy3DParms& p) {
    const unsigned element = element_size_of(p.srcArray, p.dstArray);
    Extent extent = p.extent;
    require(!__builtin_mul_overflow(extent.width, element, &extent.width));
    if (extent.empty()) return {{}, {}, extent, p.kind};
    return {end_of_copy(p.dstArray, p.dstPtr, p.dstPos, extent, element),
            end_of_copy(p.srcArray, p.srcPtr, p.srcPos, extent, element), extent, p.kind};
}

// Defines the entry points `name` and `name`Async, with their twins, which hand `request` to `action`.
#define CUDART_TRANSFER(name, parameters, arguments, action, request)                    \
    CUDART_STREAM_API(name, _ptds, parameters, arguments) {                              \
        return guard([&] { action(*stream_of(), request, Mode::synchronous); });         \
    }                                                                                    \
    CUDART_STREAM_API(name##Async, _ptsz, (CUDART_LIST parameters, cudaStream_t stream), \
                      (CUDART_LIST arguments, stream)) {                                 \
        return guard([&] { action(*stream_of(stream), request, Mode::asynchronous); });  \
    }

CUDART_TRANSFER(cudaMemcpy, (void* to, const void* from, size_t size, Direction kind), (to, from, size, kind), copy,
                (Copy{{address_of(to)}, {address_of(from)}, {size}, kind}))

CUDART_TRANSFER(cudaMemcpy2D,
                (void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                 Direction kind),
                (to, to_pitch, from, from_pitch, width, height, kind), copy,
                rectangle_copy({address_of(to), to_pitch}, {address_of(from), from_pitch}, width, height, kind))

CUDART_TRANSFER(cudaMemcpy3D, (const cudaMemcpy3DParms* box), (box), copy, to_copy(deref(box)))

CUDART_TRANSFER(cudaMemcpy3DPeer, (const cudaMemcpy3DPeerParms* box), (box), copy, peer_copy(deref(box)))

CUDART_TRANSFER(cudaMemset, (void* to, int value, size_t size), (to, value, size), fill, fill_2d(to, 0, value, size, 1))

CUDART_TRANSFER(cudaMemset2D, (void* to, size_t pitch, int value, size_t width, size_t height),
                (to, pitch, value, width, height), fill, fill_2d(to, pitch, value, width, height))

CUDART_TRANSFER(cudaMemset3D, (cudaPitchedPtr to, int value, Extent extent), (to, value, extent), fill,
                fill_3d(to, value, extent))

// It comes after all the work of both devices.
extern "C" cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device, size_t size) {
    return guard([&] {
        const Copy request = peer_copy(to, to_device, from, from_device, size);
        const std::shared_ptr<Stream> stream = find_stream(nullptr);
        for (int device : {to_device, from_device}) primary_context(device).legacy_stream->synchronize();
        stream->run(make_copy(request));
    });
}

extern "C" cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t size,
                                           cudaStream_t stream) {
    return guard(
        [&] { copy(*find_stream(stream), peer_copy(to, to_device, from, from_device, size), Mode::asynchronous); });
}

// Each of the `attributes` holds from its index up to the next one's.
CUDART_STREAM_API(cudaMemcpyBatchAsync, _ptsz,
                  (void* const* to, const void* const* from, const size_t* sizes, size_t count,
                   const cudaMemcpyAttributes* attributes, const size_t* indices, size_t attribute_count,
                   cudaStream_t stream),
                  (to, from, sizes, count, attributes, indices, attribute_count, stream)) {
    return guard([&] {
        const std::shared_ptr<Stream> queue = stream_of(stream);
        require(queue != queue->context().legacy_stream, cudaErrorInvalidValue,
                "a batch needs a stream other than the legacy one");
        require(to && from && sizes && count != 0 && attributes && attribute_count != 0 && deref(indices) == 0);
        for (size_t i = 0, current = 0; i < count; ++i) {
            if (current + 1 < attribute_count && indices[current + 1] == i) ++current;
            copy(*queue, address_of(to[i]), address_of(from[i]), sizes[i], Direction::inferred,
                 mode_for(attributes[current].srcAccessOrder));
        }
    });
}

CUDART_STREAM_API(cudaMemcpy3DBatchAsync, _ptsz,
                  (size_t count, const cudaMemcpy3DBatchOp* operations, unsigned long long flags, cudaStream_t stream),
                  (count, operations, flags, stream)) {
    return guard([&] {
        const std::shared_ptr<Stream> queue = stream_of(stream);
        require(queue != queue->context().legacy_stream, cudaErrorInvalidValue,
                "a batch needs a stream other than the legacy one");
        require(count != 0 && flags == 0);
        for (const auto& operation : array_of(operations, count))
            copy(*queue, batch_copy(operation), mode_for(operation.srcAccessOrder));
    });
}

}  // namespace cudaemu::cudart
