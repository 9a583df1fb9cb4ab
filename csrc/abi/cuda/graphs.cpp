// Graphs. Only kernel and copy nodes are described differently from the runtime API's.
#include "abi/cuda/api.h"
#include "abi/cuda/copies.h"
#include "runtime/conditional.h"
#include "runtime/executable.h"
#include "runtime/module.h"

namespace cudaemu::cuda {
namespace {

struct CUDA_KERNEL_NODE_PARAMS {
    Handle function;
    Dim3 grid, block;
    unsigned dynamic_shared;
    void *const *arguments, *const *extra;
    Handle kernel, context;  // For when `function` is null.
};

struct CUgraphNodeParams {
    CommandKind type;
    int reserved[3];
    union {
        CUDA_KERNEL_NODE_PARAMS kernel;
        struct {
            uint64_t flags;
            Handle context;
            CUDA_MEMCPY3D parameters;
        } copy;
    };
};

extern "C" {
cudaError_t cudaGraphAddNode(Handle*, Handle, const Handle*, const EdgeData*, size_t, CUgraphNodeParams*);
cudaError_t cudaGraphNodeSetParams(Handle, CUgraphNodeParams*);
cudaError_t cudaGraphExecNodeSetParams(Handle, Handle, CUgraphNodeParams*);
}

CommandPtr command_of(const CUDA_KERNEL_NODE_PARAMS& node) {
    const auto function = from_handle<Function>(node.function ? node.function : node.kernel);
    const LaunchConfig config = {.grid = node.grid, .block = node.block, .dynamic_shared = node.dynamic_shared};
    Context& context = find_context(node.function ? nullptr : node.context);
    return make_launch(context, {function, config, pack_arguments(*function, node.arguments, node.extra)});
}

CommandPtr command_of(const CUDA_MEMCPY3D& node) { return make_copy(to_copy(node)); }

// Null for the types that the runtime API describes alike.
CommandPtr command_of(const CUgraphNodeParams& node) {
    if (node.type == CommandKind::kernel) return command_of(node.kernel);
    return node.type == CommandKind::copy ? command_of(node.copy.parameters) : nullptr;
}

template <class Parameters>
void add_node(Handle* node, Handle graph, const Handle* after, size_t count, const Parameters* parameters) {
    require(node != nullptr);
    *node = find_graph(graph)->add(command_of(deref(parameters)), array_of(after, count)).handle();
}

template <class Parameters>
void set_node(Handle node, const Parameters* parameters) {
    find_node(node)->replace(command_of(deref(parameters)));
}

template <class Parameters>
void set_in_executable(Handle executable, Handle node, const Parameters* parameters) {
    find_executable(executable)->replace(node, command_of(deref(parameters)));
}

void add_any(Handle* node, Handle graph, const Handle* after, const EdgeData* data, size_t count,
             CUgraphNodeParams* parameters) {
    require(node != nullptr);
    const CommandPtr command = command_of(deref(parameters));
    if (!command) return check(cudaGraphAddNode(node, graph, after, data, count, parameters));
    *node = find_graph(graph)->add(command, array_of(after, count), data).handle();
}

void set_any(Handle node, CUgraphNodeParams* parameters) {
    const CommandPtr command = command_of(deref(parameters));
    command ? find_node(node)->replace(command) : check(cudaGraphNodeSetParams(node, parameters));
}

void set_any_in_executable(Handle executable, Handle node, CUgraphNodeParams* parameters) {
    const CommandPtr command = command_of(deref(parameters));
    if (!command) return check(cudaGraphExecNodeSetParams(executable, node, parameters));
    find_executable(executable)->replace(node, command);
}

void get_kernel_node(Handle node, CUDA_KERNEL_NODE_PARAMS* parameters) {
    const Command& command = find_node(node)->as(CommandKind::kernel);
    const Launch& launch = launch_of(command);
    const Handle function = static_cast<const Function&>(*launch.kernel).handle();
    const auto shared = static_cast<unsigned>(launch.config.dynamic_shared);
    deref(parameters) = {function, launch.config.grid, launch.config.block, shared, arguments_of(command),
                         nullptr,  function,           &context_of(command)};
}

void get_copy_node(Handle node, CUDA_MEMCPY3D* parameters) {
    deref(parameters) = from_copy(copy_of(find_node(node)->as(CommandKind::copy)));
}

void create_condition_in(uint64_t* condition, Handle graph, Handle, unsigned value, unsigned flags) {
    require(condition != nullptr);
    *condition = create_condition(*find_graph(graph), value, flags);
}

}  // namespace

CUDA_CALL(cuGraphAddKernelNode_v2, any_context, add_node<CUDA_KERNEL_NODE_PARAMS>)
CUDA_CALL(cuGraphKernelNodeSetParams_v2, any_context, set_node<CUDA_KERNEL_NODE_PARAMS>)
CUDA_CALL(cuGraphExecKernelNodeSetParams_v2, any_context, set_in_executable<CUDA_KERNEL_NODE_PARAMS>)
CUDA_CALL(cuGraphKernelNodeGetParams_v2, any_context, get_kernel_node)
CUDA_CALL(cuGraphAddMemcpyNode, any_context, add_node<CUDA_MEMCPY3D>)
CUDA_CALL(cuGraphMemcpyNodeSetParams, any_context, set_node<CUDA_MEMCPY3D>)
CUDA_CALL(cuGraphExecMemcpyNodeSetParams, any_context, set_in_executable<CUDA_MEMCPY3D>)
CUDA_CALL(cuGraphMemcpyNodeGetParams, any_context, get_copy_node)
CUDA_CALL(cuGraphAddNode_v2, any_context, add_any)
CUDA_CALL(cuGraphNodeSetParams, any_context, set_any)
CUDA_CALL(cuGraphExecNodeSetParams, any_context, set_any_in_executable)
CUDA_CALL(cuGraphConditionalHandleCreate, any_context, create_condition_in)

// These have the runtime API's name too, but for the prefix and the `version` suffix.
#define CUDA_ALIKE(name, version) CUDA_SAME(cu##name##version, any_context, cuda##name)
#define CUDA_ALIKE_STREAM(name, version) CUDA_SAME_STREAM(cu##name##version, any_context, cuda##name)

CUDA_ALIKE(GraphCreate, )
CUDA_ALIKE(GraphClone, )
CUDA_ALIKE(GraphDestroy, )
CUDA_ALIKE(GraphDestroyNode, )
CUDA_ALIKE(GraphNodeFindInClone, )
CUDA_ALIKE(GraphNodeGetType, )
CUDA_ALIKE(GraphGetNodes, )
CUDA_ALIKE(GraphGetRootNodes, )
CUDA_ALIKE(GraphGetEdges, _v2)
CUDA_ALIKE(GraphNodeGetDependencies, _v2)
CUDA_ALIKE(GraphNodeGetDependentNodes, _v2)
CUDA_ALIKE(GraphAddDependencies, _v2)
CUDA_ALIKE(GraphRemoveDependencies, _v2)
CUDA_ALIKE(GraphDebugDotPrint, )

CUDA_ALIKE(GraphAddEmptyNode, )
CUDA_ALIKE(GraphAddMemsetNode, )
CUDA_ALIKE(GraphMemsetNodeGetParams, )
CUDA_ALIKE(GraphMemsetNodeSetParams, )
CUDA_ALIKE(GraphAddHostNode, )
CUDA_ALIKE(GraphHostNodeGetParams, )
CUDA_ALIKE(GraphHostNodeSetParams, )
CUDA_ALIKE(GraphAddChildGraphNode, )
CUDA_ALIKE(GraphChildGraphNodeGetGraph, )
CUDA_ALIKE(GraphAddEventRecordNode, )
CUDA_ALIKE(GraphEventRecordNodeGetEvent, )
CUDA_ALIKE(GraphEventRecordNodeSetEvent, )
CUDA_ALIKE(GraphAddEventWaitNode, )
CUDA_ALIKE(GraphEventWaitNodeGetEvent, )
CUDA_ALIKE(GraphEventWaitNodeSetEvent, )
CUDA_ALIKE(GraphAddMemAllocNode, )
CUDA_ALIKE(GraphMemAllocNodeGetParams, )
CUDA_ALIKE(GraphAddMemFreeNode, )
CUDA_ALIKE(GraphMemFreeNodeGetParams, )
CUDA_ALIKE(GraphKernelNodeGetAttribute, )
CUDA_ALIKE(GraphKernelNodeSetAttribute, )
CUDA_ALIKE(GraphKernelNodeCopyAttributes, )

CUDA_ALIKE(GraphInstantiateWithFlags, )
CUDA_ALIKE_STREAM(GraphInstantiateWithParams, )
CUDA_ALIKE_STREAM(GraphUpload, )
CUDA_ALIKE_STREAM(GraphLaunch, )
CUDA_ALIKE(GraphExecDestroy, )
CUDA_ALIKE(GraphExecGetFlags, )
CUDA_ALIKE(GraphExecUpdate, _v2)
CUDA_ALIKE(GraphExecMemsetNodeSetParams, )
CUDA_ALIKE(GraphExecHostNodeSetParams, )
CUDA_ALIKE(GraphExecChildGraphNodeSetParams, )
CUDA_ALIKE(GraphExecEventRecordNodeSetEvent, )
CUDA_ALIKE(GraphExecEventWaitNodeSetEvent, )
CUDA_ALIKE(GraphNodeGetEnabled, )
CUDA_ALIKE(GraphNodeSetEnabled, )

CUDA_ALIKE_STREAM(StreamBeginCapture, _v2)
CUDA_ALIKE_STREAM(StreamBeginCaptureToGraph, )
CUDA_ALIKE_STREAM(StreamEndCapture, )
CUDA_ALIKE_STREAM(StreamIsCapturing, )
CUDA_ALIKE_STREAM(StreamGetCaptureInfo, _v3)
CUDA_ALIKE_STREAM(StreamUpdateCaptureDependencies, _v2)
CUDA_ALIKE(ThreadExchangeStreamCaptureMode, )

CUDA_ALIKE(DeviceGetGraphMemAttribute, )
CUDA_ALIKE(DeviceSetGraphMemAttribute, )
CUDA_ALIKE(DeviceGraphMemTrim, )
CUDA_ALIKE(UserObjectCreate, )
CUDA_ALIKE(UserObjectRetain, )
CUDA_ALIKE(UserObjectRelease, )
CUDA_ALIKE(GraphRetainUserObject, )
CUDA_ALIKE(GraphReleaseUserObject, )

}  // namespace cudaemu::cuda
