// Stream-ordered allocation, and its pools.
#include "abi/cudart/api.h"
#include "runtime/pool.h"

namespace cudaemu::cudart {
namespace {

using cudaMemPool_t = void*;

Location on_device(int device) { return {Location::Type::device, device}; }

}  // namespace

CUDART_STREAM_API(cudaMallocAsync, _ptsz, (void** pointer, size_t size, cudaStream_t stream), (pointer, size, stream)) {
    return guard([&] {
        deref(pointer) = nullptr;
        *pointer = pointer_to(allocate_async(size, *stream_of(stream)));
    });
}

CUDART_STREAM_API(cudaMallocFromPoolAsync, _ptsz,
                  (void** pointer, size_t size, cudaMemPool_t pool, cudaStream_t stream),
                  (pointer, size, pool, stream)) {
    return guard([&] {
        deref(pointer) = nullptr;
        *pointer = pointer_to(find_pool(pool)->allocate(size, *stream_of(stream)));
    });
}

CUDART_STREAM_API(cudaFreeAsync, _ptsz, (void* pointer, cudaStream_t stream), (pointer, stream)) {
    return guard([&] { free_async(address_of(pointer), *stream_of(stream)); });
}

extern "C" {

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const PoolProperties* properties) {
    return guard([&] {
        require(pool != nullptr);
        *pool = Pool::create(deref(properties))->handle();
    });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
    return guard([&] { find_pool(pool)->destroy(); });
}

cudaError_t cudaMemGetDefaultMemPool(cudaMemPool_t* pool, const Location* location, PoolType type) {
    return guard([&] { deref(pool) = Pool::standard(deref(location), type)->handle(); });
}

cudaError_t cudaMemGetMemPool(cudaMemPool_t* pool, const Location* location, PoolType type) {
    return guard([&] { deref(pool) = Pool::current(deref(location), type)->handle(); });
}

cudaError_t cudaMemSetMemPool(const Location* location, PoolType type, cudaMemPool_t pool) {
    return guard([&] { find_pool(pool)->make_current(deref(location), type); });
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
    return guard([&] { deref(pool) = Pool::standard(on_device(device))->handle(); });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
    return guard([&] { deref(pool) = Pool::current(on_device(device))->handle(); });
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
    return guard([&] { find_pool(pool)->make_current(on_device(device)); });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t keep) {
    return guard([&] { find_pool(pool)->trim(keep); });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, PoolAttribute attribute, void* value) {
    return guard([&] { find_pool(pool)->get(attribute, value); });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, PoolAttribute attribute, const void* value) {
    return guard([&] { find_pool(pool)->set(attribute, value); });
}

cudaError_t cudaMemPoolGetAccess(int* flags, cudaMemPool_t pool, const Location* location) {
    return guard([&] { deref(flags) = find_pool(pool)->access(deref(location)); });
}

cudaError_t cudaMemPoolSetAccess(cudaMemPool_t pool, const Access* accesses, size_t count) {
    return guard([&] { find_pool(pool)->set_access(array_of(accesses, count)); });
}

}  // extern "C"
}  // namespace cudaemu::cudart
