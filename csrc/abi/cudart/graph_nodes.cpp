// Each type of graph node: adding one, and reading and changing its parameters.
#include "abi/cudart/types.h"
#include "runtime/conditional.h"
#include "runtime/executable.h"
#include "runtime/graph_memory.h"
#include "runtime/pool.h"
#include "runtime/registry.h"

namespace cudaemu::cudart {
namespace {

using Handle = void*;

struct cudaKernelNodeParams {
    const void* func;
    Dim3 gridDim, blockDim;
    unsigned sharedMemBytes;
    void* const* kernelParams;
    void* const* extra;
};

struct cudaMemsetParams {
    void* dst;
    size_t pitch;
    unsigned value, elementSize;
    size_t width, height;
};

struct cudaMemAllocNodeParams {
    PoolProperties poolProps;
    const Access* accessDescs;
    size_t accessDescCount, bytesize;
    void* dptr;
};

struct cudaGraphNodeParams {
    CommandKind type;
    int reserved0[3];
    union {
        long long reserved1[29];
        cudaKernelNodeParams kernel;
        struct {
            int flags[4];
            cudaMemcpy3DParms copyParams;
        } memcpy;
        cudaMemsetParams memset;
        HostFunction host;
        struct {
            Handle graph;
            int ownership;
        } graph;
        cudaEvent_t event;
        cudaMemAllocNodeParams alloc;
        void* free;
        struct {
            uint64_t handle;
            ConditionalType type;
            unsigned size;
            Handle* phGraph_out;
        } conditional;
    };
    long long reserved2;
};

CommandPtr kernel_command(const cudaKernelNodeParams& p) {
    const std::shared_ptr<Function> function = find_function(p.func);
    const LaunchConfig config = {.grid = p.gridDim, .block = p.blockDim, .dynamic_shared = p.sharedMemBytes};
    return make_launch(working_context(), {function, config, pack_arguments(*function, p.kernelParams, p.extra)});
}

CommandPtr copy_command(void* to, const void* from, size_t size, Direction kind) {
    return make_copy({{address_of(to)}, {address_of(from)}, {size}, kind});
}

CommandPtr fill_command(const cudaMemsetParams& p) {
    require(p.width != 0 && p.width <= INT64_MAX / sizeof p.value && p.height != 0);
    return make_fill({{address_of(p.dst), p.pitch}, {p.width * p.elementSize, p.height}, p.value, p.elementSize});
}

CommandPtr event_command(CommandKind kind, cudaEvent_t event) {
    return make_event_command(kind, from_handle<Event>(event, cudaErrorInvalidValue));
}

CommandPtr allocation_command(cudaMemAllocNodeParams& p) {
    const CommandPtr command =
        make_graph_allocation(p.poolProps, array_of(p.accessDescs, p.accessDescCount), p.bytesize);
    p.dptr = pointer_to(allocation_of(*command).address);
    return command;
}

CommandPtr any_command(cudaGraphNodeParams& p) {
    switch (p.type) {
        case CommandKind::kernel:
            return kernel_command(p.kernel);
        case CommandKind::copy:
            return make_copy(to_copy(p.memcpy.copyParams));
        case CommandKind::fill:
            return fill_command(p.memset);
        case CommandKind::host:
            return make_host_function(p.host);
        case CommandKind::graph:
            return make_child_command(find_graph(p.graph.graph), p.graph.ownership != 0);
        case CommandKind::empty:
            return make_empty_command();
        case CommandKind::wait_event:
        case CommandKind::record_event:
            return event_command(p.type, p.event);
        case CommandKind::allocate:
            return allocation_command(p.alloc);
        case CommandKind::free:
            return make_graph_free(address_of(p.free));
        case CommandKind::conditional: {
            const Conditional made = make_conditional(p.conditional.handle, p.conditional.type, p.conditional.size);
            p.conditional.phGraph_out = made.handles;
            return made.command;
        }
    }
    require(p.type > CommandKind::kernel && p.type < CommandKind::allocate);
    throw Unsupported("graph nodes for external semaphores");
}

template <class Make>
cudaError_t add_node(Handle* node, Handle graph, const Handle* after, size_t count, Make make,
                     const EdgeData* data = nullptr) {
    return guard([&] {
        require(node != nullptr);
        const auto found = find_graph(graph);
        *node = found->add(make(), array_of(after, count), data).handle();
    });
}

cudaPitchedPtr pitched(Place place, Extent extent) {
    return {pointer_to(place.address), place.pitch, extent.width, place.pitch ? place.slice_pitch / place.pitch : 0};
}

}  // namespace

// Defines the calls that add a node with `command`, give it to a node, and give it to a node of an instantiated graph.
#define CUDART_NODE(add, set, set_in_executable, parameters, command)                                        \
    cudaError_t add(Handle* node, Handle graph, const Handle* after, size_t count, CUDART_LIST parameters) { \
        return add_node(node, graph, after, count, [&] { return command; });                                 \
    }                                                                                                        \
    cudaError_t set(Handle node, CUDART_LIST parameters) {                                                   \
        return guard([&] { find_node(node)->replace(command); });                                            \
    }                                                                                                        \
    cudaError_t set_in_executable(Handle executable, Handle node, CUDART_LIST parameters) {                  \
        return guard([&] { find_executable(executable)->replace(node, command); });                          \
    }

extern "C" {

CUDART_NODE(cudaGraphAddKernelNode, cudaGraphKernelNodeSetParams, cudaGraphExecKernelNodeSetParams,
            (const cudaKernelNodeParams* p), kernel_command(deref(p)))

CUDART_NODE(cudaGraphAddMemcpyNode, cudaGraphMemcpyNodeSetParams, cudaGraphExecMemcpyNodeSetParams,
            (const cudaMemcpy3DParms* p), make_copy(to_copy(deref(p))))

CUDART_NODE(cudaGraphAddMemcpyNode1D, cudaGraphMemcpyNodeSetParams1D, cudaGraphExecMemcpyNodeSetParams1D,
            (void* to, const void* from, size_t size, Direction kind), copy_command(to, from, size, kind))

CUDART_NODE(cudaGraphAddMemcpyNodeToSymbol, cudaGraphMemcpyNodeSetParamsToSymbol,
            cudaGraphExecMemcpyNodeSetParamsToSymbol,
            (const void* symbol, const void* from, size_t size, size_t offset, Direction kind),
            make_copy(copy_to_symbol(working_context(), symbol, from, size, offset, kind)))

CUDART_NODE(cudaGraphAddMemcpyNodeFromSymbol, cudaGraphMemcpyNodeSetParamsFromSymbol,
            cudaGraphExecMemcpyNodeSetParamsFromSymbol,
            (void* to, const void* symbol, size_t size, size_t offset, Direction kind),
            make_copy(copy_from_symbol(working_context(), to, symbol, size, offset, kind)))

CUDART_NODE(cudaGraphAddMemsetNode, cudaGraphMemsetNodeSetParams, cudaGraphExecMemsetNodeSetParams,
            (const cudaMemsetParams* p), fill_command(deref(p)))

CUDART_NODE(cudaGraphAddHostNode, cudaGraphHostNodeSetParams, cudaGraphExecHostNodeSetParams, (const HostFunction* p),
            make_host_function(deref(p)))

CUDART_NODE(cudaGraphAddEventRecordNode, cudaGraphEventRecordNodeSetEvent, cudaGraphExecEventRecordNodeSetEvent,
            (cudaEvent_t event), event_command(CommandKind::record_event, event))

CUDART_NODE(cudaGraphAddEventWaitNode, cudaGraphEventWaitNodeSetEvent, cudaGraphExecEventWaitNodeSetEvent,
            (cudaEvent_t event), event_command(CommandKind::wait_event, event))

cudaError_t cudaGraphAddNode(Handle* node, Handle graph, const Handle* after, const EdgeData* data, size_t count,
                             cudaGraphNodeParams* p) {
    return add_node(node, graph, after, count, [&] { return any_command(deref(p)); }, data);
}

cudaError_t cudaGraphNodeSetParams(Handle node, cudaGraphNodeParams* p) {
    return guard([&] {
        require(deref(p).type < CommandKind::allocate, cudaErrorNotSupported);
        find_node(node)->replace(any_command(*p));
    });
}

cudaError_t cudaGraphExecNodeSetParams(Handle executable, Handle node, cudaGraphNodeParams* p) {
    return guard([&] {
        require(deref(p).type < CommandKind::allocate, cudaErrorNotSupported);
        find_executable(executable)->replace(node, any_command(*p));
    });
}

cudaError_t cudaGraphAddEmptyNode(Handle* node, Handle graph, const Handle* after, size_t count) {
    return add_node(node, graph, after, count, make_empty_command);
}

cudaError_t cudaGraphAddChildGraphNode(Handle* node, Handle graph, const Handle* after, size_t count, Handle child) {
    return add_node(node, graph, after, count, [&] { return make_child_command(find_graph(child)); });
}

cudaError_t cudaGraphExecChildGraphNodeSetParams(Handle executable, Handle node, Handle child) {
    return guard([&] { find_executable(executable)->replace(node, make_child_command(find_graph(child))); });
}

cudaError_t cudaGraphAddMemAllocNode(Handle* node, Handle graph, const Handle* after, size_t count,
                                     cudaMemAllocNodeParams* p) {
    return add_node(node, graph, after, count, [&] { return allocation_command(deref(p)); });
}

cudaError_t cudaGraphAddMemFreeNode(Handle* node, Handle graph, const Handle* after, size_t count, void* pointer) {
    return add_node(node, graph, after, count, [&] { return make_graph_free(address_of(pointer)); });
}

cudaError_t cudaGraphKernelNodeGetParams(Handle node, cudaKernelNodeParams* p) {
    return guard([&] {
        const Command& command = find_node(node)->as(CommandKind::kernel);
        const auto& function = static_cast<const Function&>(*launch_of(command).kernel);
        const LaunchConfig& config = launch_of(command).config;
        deref(p) = {function.host_stub ? function.host_stub.load() : function.handle(),
                    config.grid,
                    config.block,
                    static_cast<unsigned>(config.dynamic_shared),
                    arguments_of(command),
                    nullptr};
    });
}

cudaError_t cudaGraphMemcpyNodeGetParams(Handle node, cudaMemcpy3DParms* p) {
    return guard([&] {
        const auto& [to, from, extent, kind] = copy_of(find_node(node)->as(CommandKind::copy));
        deref(p) = {nullptr, {}, pitched(from, extent), nullptr, {}, pitched(to, extent), extent, kind};
    });
}

cudaError_t cudaGraphMemsetNodeGetParams(Handle node, cudaMemsetParams* p) {
    return guard([&] {
        const auto& [to, extent, value, element] = fill_of(find_node(node)->as(CommandKind::fill));
        deref(p) = {pointer_to(to.address), to.pitch, value, element, extent.width / element, extent.height};
    });
}

cudaError_t cudaGraphHostNodeGetParams(Handle node, HostFunction* p) {
    return guard([&] { deref(p) = host_function_of(find_node(node)->as(CommandKind::host)); });
}

cudaError_t cudaGraphChildGraphNodeGetGraph(Handle node, Handle* graph) {
    return guard([&] { deref(graph) = graphs_in(find_node(node)->as(CommandKind::graph)).front()->handle(); });
}

cudaError_t cudaGraphEventRecordNodeGetEvent(Handle node, cudaEvent_t* event) {
    return guard([&] { deref(event) = event_of(find_node(node)->as(CommandKind::record_event)).handle(); });
}

cudaError_t cudaGraphEventWaitNodeGetEvent(Handle node, cudaEvent_t* event) {
    return guard([&] { deref(event) = event_of(find_node(node)->as(CommandKind::wait_event)).handle(); });
}

cudaError_t cudaGraphMemAllocNodeGetParams(Handle node, cudaMemAllocNodeParams* p) {
    return guard([&] {
        const Allocation& allocation = allocation_of(find_node(node)->as(CommandKind::allocate));
        const PoolProperties pool = {PoolType::pinned, 0, {Location::Type::device, allocation.context->device()},
                                     nullptr,          0, {}};
        deref(p) = {pool, nullptr, 0, allocation.size, pointer_to(allocation.address)};
    });
}

cudaError_t cudaGraphMemFreeNodeGetParams(Handle node, void** pointer) {
    return guard([&] { deref(pointer) = pointer_to(allocation_of(find_node(node)->as(CommandKind::free)).address); });
}

cudaError_t cudaGraphKernelNodeGetAttribute(Handle node, AttributeId id, AttributeValue* value) {
    return guard([&] { deref(value) = find_node(node)->attribute(id); });
}

cudaError_t cudaGraphKernelNodeSetAttribute(Handle node, AttributeId id, const AttributeValue* value) {
    return guard([&] { find_node(node)->set_attribute({id, deref(value)}); });
}

cudaError_t cudaGraphKernelNodeCopyAttributes(Handle to, Handle from) {
    return guard([&] { find_node(to)->copy_attributes(*find_node(from)); });
}

}  // extern "C"
}  // namespace cudaemu::cudart
