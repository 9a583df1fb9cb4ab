// __device__, __constant__ and __managed__ variables, from the host.

#include "abi/cudart/types.h"
#include "runtime/copy.h"
#include "runtime/registry.h"

namespace cudaemu::cudart {

Copy copy_to_symbol(Context& context, const void* symbol, const void* from, size_t size, size_t offset,
                    Direction kind) {
    const uint64_t to = find_symbol_bytes(context, symbol, offset, size);
    require(kind != Direction::host_to_host && kind != Direction::device_to_host, cudaErrorInvalidMemcpyDirection);
    return {{to}, {address_of(from)}, {size}, kind};
}

Copy copy_from_symbol(Context& context, void* to, const void* symbol, size_t size, size_t offset, Direction kind) {
    const uint64_t from = find_symbol_bytes(context, symbol, offset, size);
    require(kind != Direction::host_to_host && kind != Direction::host_to_device, cudaErrorInvalidMemcpyDirection);
    return {{address_of(to)}, {from}, {size}, kind};
}

extern "C" cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
    return guard([&] { deref(address) = pointer_to(find_symbol(working_context(), symbol).address); });
}

extern "C" cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
    return guard([&] { deref(size) = find_symbol(working_context(), symbol).size; });
}

CUDART_STREAM_API(cudaMemcpyToSymbol, _ptds,
                  (const void* symbol, const void* from, size_t size, size_t offset, Direction direction),
                  (symbol, from, size, offset, direction)) {
    return guard([&] {
        copy(*stream_of(), copy_to_symbol(working_context(), symbol, from, size, offset, direction), Mode::synchronous);
    });
}

CUDART_STREAM_API(cudaMemcpyFromSymbol, _ptds,
                  (void* to, const void* symbol, size_t size, size_t offset, Direction direction),
                  (to, symbol, size, offset, direction)) {
    return guard([&] {
        copy(*stream_of(), copy_from_symbol(working_context(), to, symbol, size, offset, direction), Mode::synchronous);
    });
}

CUDART_STREAM_API(cudaMemcpyToSymbolAsync, _ptsz,
                  (const void* symbol, const void* from, size_t size, size_t offset, Direction direction,
                   cudaStream_t stream),
                  (symbol, from, size, offset, direction, stream)) {
    return guard([&] {
        copy(*stream_of(stream), copy_to_symbol(working_context(), symbol, from, size, offset, direction),
             Mode::asynchronous);
    });
}

CUDART_STREAM_API(cudaMemcpyFromSymbolAsync, _ptsz,
                  (void* to, const void* symbol, size_t size, size_t offset, Direction direction, cudaStream_t stream),
                  (to, symbol, size, offset, direction, stream)) {
    return guard([&] {
        copy(*stream_of(stream), copy_from_symbol(working_context(), to, symbol, size, offset, direction),
             Mode::asynchronous);
    });
}

}  // namespace cudaemu::cudart
