// Streams and events.
#include "abi/cuda/api.h"
#include "runtime/stream_memory.h"

namespace cudaemu::cuda {
namespace {

// These two flags ask for orderings that always hold here.
constexpr unsigned kWaitFlushes = 1 << 30, kWriteWithoutBarrier = 1;

void get_context(DefaultStream stream_of, Handle stream, Handle* context) {
    deref(context) = &stream_of(stream)->context();
}

void get_contexts(DefaultStream stream_of, Handle stream, Handle* context, Handle* green_context) {
    get_context(stream_of, stream, context);
    if (green_context) *green_context = nullptr;
}

template <class Value>
void write_value(DefaultStream stream_of, Handle stream, uint64_t address, Value value, unsigned flags) {
    require(flags <= kWriteWithoutBarrier);
    stream_of(stream)->submit(make_write_value(address, value));
}

template <class Value>
void wait_value(DefaultStream stream_of, Handle stream, uint64_t address, Value value, unsigned flags) {
    stream_of(stream)->submit(make_wait_value(address, value, WaitCondition{flags & ~kWaitFlushes}));
}

}  // namespace

CUDA_SAME(cuStreamCreate, context, cudaStreamCreateWithFlags)
CUDA_SAME(cuStreamCreateWithPriority, context, cudaStreamCreateWithPriority)
CUDA_SAME(cuStreamDestroy_v2, any_context, cudaStreamDestroy)
CUDA_SAME_STREAM(cuStreamGetFlags, any_context, cudaStreamGetFlags)
CUDA_SAME_STREAM(cuStreamGetPriority, any_context, cudaStreamGetPriority)
CUDA_SAME_STREAM(cuStreamGetDevice, any_context, cudaStreamGetDevice)
CUDA_SAME_STREAM(cuStreamGetId, any_context, cudaStreamGetId)
CUDA_SAME_STREAM(cuStreamGetAttribute, any_context, cudaStreamGetAttribute)
CUDA_SAME_STREAM(cuStreamSetAttribute, any_context, cudaStreamSetAttribute)
CUDA_SAME_STREAM(cuStreamCopyAttributes, any_context, cudaStreamCopyAttributes)
CUDA_SAME_STREAM(cuStreamSynchronize, any_context, cudaStreamSynchronize)
CUDA_SAME_STREAM(cuStreamQuery, any_context, cudaStreamQuery)
CUDA_SAME_STREAM(cuStreamWaitEvent, any_context, cudaStreamWaitEvent)
CUDA_SAME_STREAM(cuStreamAddCallback, any_context, cudaStreamAddCallback)
CUDA_SAME_STREAM(cuStreamAttachMemAsync, any_context, cudaStreamAttachMemAsync)
CUDA_SAME_STREAM(cuLaunchHostFunc, any_context, cudaLaunchHostFunc)
CUDA_STREAM_CALL(cuStreamGetCtx, _ptsz, any_context, get_context)
CUDA_STREAM_CALL(cuStreamGetCtx_v2, _ptsz, any_context, get_contexts)
CUDA_CALL(cuStreamGetGreenCtx, any_context,
          [](Handle stream, Handle* green_context) { find_stream(stream), deref(green_context) = nullptr; })

CUDA_STREAM_CALL(cuStreamWriteValue32_v2, _ptsz, context, write_value<uint32_t>)
CUDA_STREAM_CALL(cuStreamWriteValue64_v2, _ptsz, context, write_value<uint64_t>)
CUDA_STREAM_CALL(cuStreamWaitValue32_v2, _ptsz, context, wait_value<uint32_t>)
CUDA_STREAM_CALL(cuStreamWaitValue64_v2, _ptsz, context, wait_value<uint64_t>)

CUDA_SAME(cuEventCreate, context, cudaEventCreateWithFlags)
CUDA_SAME(cuEventDestroy_v2, any_context, cudaEventDestroy)
CUDA_SAME(cuEventQuery, any_context, cudaEventQuery)
CUDA_SAME(cuEventSynchronize, any_context, cudaEventSynchronize)
CUDA_SAME(cuEventElapsedTime, any_context, cudaEventElapsedTime)
CUDA_SAME(cuEventElapsedTime_v2, any_context, cudaEventElapsedTime)
CUDA_SAME_STREAM(cuEventRecord, any_context, cudaEventRecord)
CUDA_SAME_STREAM(cuEventRecordWithFlags, any_context, cudaEventRecordWithFlags)

}  // namespace cudaemu::cuda
