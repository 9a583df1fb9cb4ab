// Graphs as wholes: their shape, capture, instantiation and launch.
#include "abi/cudart/api.h"
#include "runtime/capture.h"
#include "runtime/conditional.h"
#include "runtime/executable.h"
#include "runtime/graph_memory.h"
#include "runtime/user_object.h"

namespace cudaemu::cudart {
namespace {

using Handle = void*;

struct cudaGraphInstantiateParams {
    unsigned long long flags;
    cudaStream_t uploadStream;
    Handle errNode_out;
    int result_out;
};

constexpr int kInstantiateSuccess = 0, kInstantiateError = 1;
constexpr unsigned kSetDependencies = 1, kUserObjectMove = 1;

std::shared_ptr<UserObject> find_user_object(Handle object) {
    return from_handle<UserObject>(object, cudaErrorInvalidValue);
}

}  // namespace

extern "C" {

cudaError_t cudaGraphCreate(Handle* graph, unsigned flags) {
    return guard([&] {
        working_context();
        require(graph != nullptr && flags == 0);
        *graph = Graph::create()->handle();
    });
}

cudaError_t cudaGraphClone(Handle* clone, Handle graph) {
    return guard([&] {
        require(clone != nullptr);
        *clone = find_graph(graph)->clone()->handle();
    });
}

cudaError_t cudaGraphDestroy(Handle graph) {
    return guard([&] { find_graph(graph)->destroy(); });
}

cudaError_t cudaGraphDestroyNode(Handle node) {
    return guard([&] {
        const auto found = find_node(node);
        found->graph.remove(*found);
    });
}

cudaError_t cudaGraphNodeFindInClone(Handle* node, Handle original, Handle clone) {
    return guard([&] { deref(node) = find_graph(clone)->clone_of(original).handle(); });
}

cudaError_t cudaGraphNodeGetType(Handle node, CommandKind* type) {
    return guard([&] { deref(type) = find_node(node)->command->kind(); });
}

cudaError_t cudaGraphGetNodes(Handle graph, Handle* nodes, size_t* count) {
    return guard([&] { list_nodes(*find_graph(graph), false, nodes, deref(count)); });
}

cudaError_t cudaGraphGetRootNodes(Handle graph, Handle* nodes, size_t* count) {
    return guard([&] { list_nodes(*find_graph(graph), true, nodes, deref(count)); });
}

cudaError_t cudaGraphGetEdges(Handle graph, Handle* from, Handle* to, EdgeData* data, size_t* count) {
    return guard([&] {
        require((from == nullptr) == (to == nullptr));
        list_edges(find_graph(graph)->edges(), from, to, data, deref(count));
    });
}

cudaError_t cudaGraphNodeGetDependencies(Handle node, Handle* nodes, EdgeData* data, size_t* count) {
    return guard([&] { list_edges(find_node(node)->dependencies, nodes, nullptr, data, deref(count)); });
}

cudaError_t cudaGraphNodeGetDependentNodes(Handle node, Handle* nodes, EdgeData* data, size_t* count) {
    return guard([&] { list_edges(find_node(node)->dependents, nullptr, nodes, data, deref(count)); });
}

cudaError_t cudaGraphAddDependencies(Handle graph, const Handle* from, const Handle* to, const EdgeData* data,
                                     size_t count) {
    return guard([&] { find_graph(graph)->connect(array_of(from, count), array_of(to, count), data); });
}

cudaError_t cudaGraphRemoveDependencies(Handle graph, const Handle* from, const Handle* to, const EdgeData* data,
                                        size_t count) {
    return guard([&] { find_graph(graph)->disconnect(array_of(from, count), array_of(to, count), data); });
}

cudaError_t cudaGraphDebugDotPrint(Handle graph, const char* path, unsigned) {
    return guard([&] { find_graph(graph)->write_dot(&deref(path)); });
}

cudaError_t cudaGraphConditionalHandleCreate(uint64_t* condition, Handle graph, unsigned value, unsigned flags) {
    return guard([&] {
        require(condition != nullptr);
        *condition = create_condition(*find_graph(graph), value, flags);
    });
}

cudaError_t cudaGraphInstantiateWithFlags(Handle* executable, Handle graph, unsigned long long flags) {
    return guard([&] {
        require(executable != nullptr);
        *executable = publish(std::make_shared<Executable>(*find_graph(graph), flags));
    });
}

cudaError_t cudaGraphInstantiate(Handle* executable, Handle graph, unsigned long long flags) {
    return cudaGraphInstantiateWithFlags(executable, graph, flags);
}

cudaError_t cudaGraphExecDestroy(Handle executable) {
    return guard([&] { withdraw(*find_executable(executable)); });
}

cudaError_t cudaGraphExecGetFlags(Handle executable, unsigned long long* flags) {
    return guard([&] { deref(flags) = find_executable(executable)->flags() & ~kUploadOnInstantiate; });
}

cudaError_t cudaGraphExecUpdate(Handle executable, Handle graph, UpdateInfo* info) {
    return guard([&] {
        deref(info) = {UpdateResult::error};
        *info = find_executable(executable)->update(*find_graph(graph));
        require(info->result == UpdateResult::success, cudaErrorGraphExecUpdateFailure);
    });
}

cudaError_t cudaGraphNodeSetEnabled(Handle executable, Handle node, unsigned enabled) {
    return guard([&] { find_executable(executable)->enable(node, enabled != 0); });
}

cudaError_t cudaGraphNodeGetEnabled(Handle executable, Handle node, unsigned* enabled) {
    return guard([&] { deref(enabled) = find_executable(executable)->enabled(node); });
}

cudaError_t cudaDeviceGetGraphMemAttribute(int device, GraphMemoryAttribute attribute, uint64_t* value) {
    return guard([&] { deref(value) = graph_memory_attribute(device, attribute); });
}

cudaError_t cudaDeviceSetGraphMemAttribute(int device, GraphMemoryAttribute attribute, const uint64_t* value) {
    return guard([&] { set_graph_memory_attribute(device, attribute, deref(value)); });
}

cudaError_t cudaDeviceGraphMemTrim(int device) {
    return guard([&] { trim_graph_memory(device); });
}

cudaError_t cudaUserObjectCreate(Handle* object, void* pointer, void (*destroy)(void*), unsigned references,
                                 unsigned flags) {
    return guard([&] {
        require(object != nullptr);
        *object = UserObject::create({destroy, pointer}, references, flags);
    });
}

cudaError_t cudaUserObjectRetain(Handle object, unsigned count) {
    return guard([&] { find_user_object(object)->retain(count); });
}

cudaError_t cudaUserObjectRelease(Handle object, unsigned count) {
    return guard([&] { find_user_object(object)->release(count); });
}

cudaError_t cudaGraphRetainUserObject(Handle graph, Handle object, unsigned count, unsigned flags) {
    return guard([&] {
        require(flags <= kUserObjectMove);
        find_user_object(object)->retain_in(*find_graph(graph), count, flags == kUserObjectMove);
    });
}

cudaError_t cudaGraphReleaseUserObject(Handle graph, Handle object, unsigned count) {
    return guard([&] { find_user_object(object)->release_from(*find_graph(graph), count); });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(CaptureMode* mode) {
    return guard([&] { *mode = Capture::exchange_thread_mode(deref(mode)); });
}

}  // extern "C"

CUDART_STREAM_API(cudaGraphInstantiateWithParams, _ptsz,
                  (Handle * executable, Handle graph, cudaGraphInstantiateParams* parameters),
                  (executable, graph, parameters)) {
    return guard([&] {
        deref(parameters).errNode_out = nullptr;
        parameters->result_out = kInstantiateError;
        if (parameters->flags & kUploadOnInstantiate) stream_of(parameters->uploadStream);
        const cudaError_t status = cudaGraphInstantiateWithFlags(executable, graph, parameters->flags);
        if (status == cudaSuccess) parameters->result_out = kInstantiateSuccess;
        return status;
    });
}

// A graph is always where it will run.
CUDART_STREAM_API(cudaGraphUpload, _ptsz, (Handle executable, cudaStream_t stream), (executable, stream)) {
    return guard([&] { stream_of(stream), find_executable(executable); });
}

CUDART_STREAM_API(cudaGraphLaunch, _ptsz, (Handle executable, cudaStream_t stream), (executable, stream)) {
    return guard([&] { find_executable(executable)->launch(*stream_of(stream)); });
}

CUDART_STREAM_API(cudaStreamBeginCapture, _ptsz, (cudaStream_t stream, CaptureMode mode), (stream, mode)) {
    return guard([&] { Capture::begin(*stream_of(stream), mode); });
}

CUDART_STREAM_API(cudaStreamBeginCaptureToGraph, _ptsz,
                  (cudaStream_t stream, Handle graph, const Handle* after, const EdgeData*, size_t count,
                   CaptureMode mode),
                  (stream, graph, after, nullptr, count, mode)) {
    return guard([&] { Capture::begin(*stream_of(stream), mode, find_graph(graph), array_of(after, count)); });
}

CUDART_STREAM_API(cudaStreamEndCapture, _ptsz, (cudaStream_t stream, Handle* graph), (stream, graph)) {
    return guard([&] {
        if (graph) *graph = nullptr;
        const Handle captured = Capture::end(*stream_of(stream));
        if (graph) *graph = captured;
    });
}

CUDART_STREAM_API(cudaStreamIsCapturing, _ptsz, (cudaStream_t stream, CaptureStatus* status), (stream, status)) {
    return guard([&] { deref(status) = Capture::info(*stream_of(stream)).status; });
}

CUDART_STREAM_API(cudaStreamGetCaptureInfo, _ptsz,
                  (cudaStream_t stream, CaptureStatus* status, unsigned long long* id, Handle* graph,
                   const Handle** after, const EdgeData** data, size_t* count),
                  (stream, status, id, graph, after, data, count)) {
    return guard([&] {
        const CaptureInfo info = Capture::info(*stream_of(stream));
        deref(status) = info.status;
        if (id) *id = info.id;
        if (graph) *graph = info.graph;
        if (after) *after = info.dependencies.data();
        if (data) *data = info.edge_data;
        if (count) *count = info.dependencies.size();
    });
}

CUDART_STREAM_API(cudaStreamUpdateCaptureDependencies, _ptsz,
                  (cudaStream_t stream, const Handle* after, const EdgeData*, size_t count, unsigned flags),
                  (stream, after, nullptr, count, flags)) {
    return guard([&] {
        require(flags <= kSetDependencies);
        Capture::update_dependencies(*stream_of(stream), array_of(after, count), flags == kSetDependencies);
    });
}

}  // namespace cudaemu::cudart
