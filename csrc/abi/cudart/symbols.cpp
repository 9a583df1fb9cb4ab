// __device__, __constant__ and __managed__ variables, from the host.

#include "abi/cudart/api.h"
#include "runtime/copy.h"
#include "runtime/registry.h"

namespace cudaemu::cudart {
namespace {

void copy_to_symbol(Stream& stream, const void* symbol, const void* from, size_t size, size_t offset,
                    Direction direction, Mode mode) {
    const uint64_t to = find_symbol_bytes(stream.context(), symbol, offset, size);
    require(direction != Direction::host_to_host && direction != Direction::device_to_host,
            cudaErrorInvalidMemcpyDirection);
    copy(stream, to, address_of(from), size, direction, mode);
}

void copy_from_symbol(Stream& stream, void* to, const void* symbol, size_t size, size_t offset, Direction direction,
                      Mode mode) {
    const uint64_t from = find_symbol_bytes(stream.context(), symbol, offset, size);
    require(direction != Direction::host_to_host && direction != Direction::host_to_device,
            cudaErrorInvalidMemcpyDirection);
    copy(stream, address_of(to), from, size, direction, mode);
}

}  // namespace

extern "C" cudaError_t cudaGetSymbolAddress(void** address, const void* symbol) {
    return guard([&] { deref(address) = pointer_to(find_symbol(working_context(), symbol).address); });
}

extern "C" cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
    return guard([&] { deref(size) = find_symbol(working_context(), symbol).size; });
}

CUDART_STREAM_API(cudaMemcpyToSymbol, _ptds,
                  (const void* symbol, const void* from, size_t size, size_t offset, Direction direction),
                  (symbol, from, size, offset, direction)) {
    return guard([&] { copy_to_symbol(*stream_of(), symbol, from, size, offset, direction, Mode::synchronous); });
}

CUDART_STREAM_API(cudaMemcpyFromSymbol, _ptds,
                  (void* to, const void* symbol, size_t size, size_t offset, Direction direction),
                  (to, symbol, size, offset, direction)) {
    return guard([&] { copy_from_symbol(*stream_of(), to, symbol, size, offset, direction, Mode::synchronous); });
}

CUDART_STREAM_API(cudaMemcpyToSymbolAsync, _ptsz,
                  (const void* symbol, const void* from, size_t size, size_t offset, Direction direction,
                   cudaStream_t stream),
                  (symbol, from, size, offset, direction, stream)) {
    return guard(
        [&] { copy_to_symbol(*stream_of(stream), symbol, from, size, offset, direction, Mode::asynchronous); });
}

CUDART_STREAM_API(cudaMemcpyFromSymbolAsync, _ptsz,
                  (void* to, const void* symbol, size_t size, size_t offset, Direction direction, cudaStream_t stream),
                  (to, symbol, size, offset, direction, stream)) {
    return guard(
        [&] { copy_from_symbol(*stream_of(stream), to, symbol, size, offset, direction, Mode::asynchronous); });
}

}  // namespace cudaemu::cudart
