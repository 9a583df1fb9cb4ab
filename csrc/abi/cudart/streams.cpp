// Streams, events and host functions.
#include "abi/cudart/types.h"
#include "runtime/capture.h"
#include "runtime/graph.h"

namespace cudaemu::cudart {
namespace {

using cudaStreamCallback_t = void (*)(cudaStream_t, cudaError_t, void*);

constexpr unsigned kExternal = 1;  // Of both cudaEventRecordWithFlags and cudaStreamWaitEvent.

cudaError_t readiness(bool done) { return done ? cudaSuccess : cudaErrorNotReady; }

}  // namespace

extern "C" {

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
    return guard([&] {
        require(stream != nullptr);
        *stream = publish(Stream::create(flags, priority));
    });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
    return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithPriority(stream, 0, 0); }

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return guard([&] {
        working_context();
        const auto found = from_handle<Stream>(stream);
        Capture::abandon(*found);
        withdraw(*found);
    });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
    return guard([&] {
        working_context();
        if (least) *least = kLeastPriority;
        if (greatest) *greatest = kGreatestPriority;
    });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
    return guard([&] {
        require(event != nullptr);
        *event = publish(Event::create(flags));
    });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return guard([&] { withdraw(*find_event(event)); });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    return guard([&] { return readiness((calling_context(), from_handle<Event>(event))->query()); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return guard([&] { (calling_context(), from_handle<Event>(event))->synchronize(); });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
    return guard([&] {
        require(milliseconds != nullptr);
        *milliseconds = find_event(end)->elapsed_since(*find_event(start));
    });
}

}  // extern "C"

CUDART_STREAM_API(cudaStreamGetFlags, _ptsz, (cudaStream_t stream, unsigned* flags), (stream, flags)) {
    return guard([&] { deref(flags) = stream_of(stream)->flags(); });
}

CUDART_STREAM_API(cudaStreamGetPriority, _ptsz, (cudaStream_t stream, int* priority), (stream, priority)) {
    return guard([&] { deref(priority) = stream_of(stream)->priority(); });
}

CUDART_STREAM_API(cudaStreamGetDevice, _ptsz, (cudaStream_t stream, int* device), (stream, device)) {
    return guard([&] { deref(device) = stream_of(stream)->context().device(); });
}

CUDART_STREAM_API(cudaStreamGetId, _ptsz, (cudaStream_t stream, unsigned long long* id), (stream, id)) {
    return guard([&] { deref(id) = stream_of(stream)->id(); });
}

CUDART_STREAM_API(cudaStreamGetAttribute, _ptsz, (cudaStream_t stream, AttributeId id, AttributeValue* value),
                  (stream, id, value)) {
    return guard([&] { deref(value) = stream_of(stream)->attribute(id); });
}

CUDART_STREAM_API(cudaStreamSetAttribute, _ptsz, (cudaStream_t stream, AttributeId id, const AttributeValue* value),
                  (stream, id, value)) {
    return guard([&] { stream_of(stream)->set_attribute(id, deref(value)); });
}

CUDART_STREAM_API(cudaStreamCopyAttributes, _ptsz, (cudaStream_t to, cudaStream_t from), (to, from)) {
    return guard([&] { stream_of(to)->copy_attributes(*stream_of(from)); });
}

CUDART_STREAM_API(cudaStreamSynchronize, _ptsz, (cudaStream_t stream), (stream)) {
    return guard([&] { stream_of(stream)->synchronize(); });
}

CUDART_STREAM_API(cudaStreamQuery, _ptsz, (cudaStream_t stream), (stream)) {
    return guard([&] { return readiness(stream_of(stream)->query()); });
}

CUDART_STREAM_API(cudaStreamWaitEvent, _ptsz, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
                  (stream, event, flags)) {
    return guard([&] {
        require(flags <= kExternal);
        const auto awaited = find_event(event);
        if (flags == kExternal) return stream_of(stream)->submit_external(CommandKind::wait_event, *awaited);
        stream_of(stream)->wait(*awaited);
    });
}

CUDART_STREAM_API(cudaEventRecordWithFlags, _ptsz, (cudaEvent_t event, cudaStream_t stream, unsigned flags),
                  (event, stream, flags)) {
    return guard([&] {
        require(flags <= kExternal);
        const auto recorded = find_event(event);
        if (flags == kExternal) return stream_of(stream)->submit_external(CommandKind::record_event, *recorded);
        recorded->record(*stream_of(stream));
    });
}

CUDART_STREAM_API(cudaEventRecord, _ptsz, (cudaEvent_t event, cudaStream_t stream), (event, stream)) {
    return cudaEventRecordWithFlags_guarded(stream_of, event, stream, 0);
}

CUDART_STREAM_API(cudaLaunchHostFunc, _ptsz, (cudaStream_t stream, void (*function)(void*), void* argument),
                  (stream, function, argument)) {
    return guard([&] { stream_of(stream)->submit(make_host_function({function, argument})); });
}

CUDART_STREAM_API(cudaStreamAddCallback, _ptsz,
                  (cudaStream_t stream, cudaStreamCallback_t callback, void* argument, unsigned flags),
                  (stream, callback, argument, flags)) {
    return guard([&] {
        require(callback != nullptr && flags == 0);
        const std::shared_ptr<Stream> queue = stream_of(stream);
        Capture::refuse(*queue, "add a callback to");
        queue->submit(make_host_call([=](cudaError_t status) { callback(stream, status, argument); }, true));
    });
}

}  // namespace cudaemu::cudart
