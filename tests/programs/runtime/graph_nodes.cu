// Child graphs, clones, event, memory and conditional nodes, user objects, and editing a capture while it is open.
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <thread>

#define SHOW(call) printf("%s: %s\n", #call, cudaGetErrorName(call))

int *number;
cudaStream_t stream, side;
__device__ int symbol[2];

__global__ void append_digit(int *number, int digit) { *number = *number * 10 + digit; }
__global__ void store(int *to, int value) { *to = value; }
__global__ void decide(cudaGraphConditionalHandle handle, unsigned value) { cudaGraphSetConditional(handle, value); }
__global__ void count_to(cudaGraphConditionalHandle handle, int *number, int last) {
    cudaGraphSetConditional(handle, ++*number < last);
}

template <class Body>
cudaGraph_t capture(Body body) {
    cudaGraph_t graph = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    body();
    if (cudaError_t status = cudaStreamEndCapture(stream, &graph)) printf("  end: %s\n", cudaGetErrorName(status));
    return graph;
}

cudaGraph_t digits(int first, int count) {
    return capture([=] {
        for (int i = 0; i < count; i++) append_digit<<<1, 1, 0, stream>>>(number, first + i);
    });
}

cudaGraphExec_t instantiate(cudaGraph_t graph, unsigned long long flags = 0) {
    cudaGraphExec_t executable = nullptr;
    if (cudaError_t status = cudaGraphInstantiate(&executable, graph, flags))
        printf("  instantiate: %s\n", cudaGetErrorName(status));
    return executable;
}

void run(cudaGraphExec_t executable) {
    *number = 0;
    cudaError_t status = cudaGraphLaunch(executable, stream);
    cudaStreamSynchronize(stream);
    printf("  launch: %s, number %d\n", cudaGetErrorName(status), *number);
}

cudaGraphNode_t root(cudaGraph_t graph) {
    cudaGraphNode_t node;
    size_t count = 1;
    cudaGraphGetRootNodes(graph, &node, &count);
    return node;
}

void types(cudaGraph_t graph) {
    cudaGraphNode_t nodes[16];
    size_t count = 16, edges = 0;
    cudaGraphGetNodes(graph, nodes, &count);
    cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges);
    printf("  %zu edges, types", edges);
    for (size_t i = 0; i < count; i++) {
        cudaGraphNodeType type;
        cudaGraphNodeGetType(nodes[i], &type);
        printf(" %d", type);
    }
    printf("\n");
}

void children_and_clones() {
    cudaGraph_t parent, inner, clone;
    cudaGraphNode_t first, second, empty, twin;
    cudaGraphCreate(&parent, 0);
    run(instantiate(parent));
    SHOW(cudaGraphAddChildGraphNode(&first, parent, nullptr, 0, digits(1, 2)));
    cudaGraphAddEmptyNode(&empty, parent, &first, 1);
    cudaGraphAddChildGraphNode(&second, parent, &empty, 1, digits(3, 2));
    cudaGraphExec_t executable = instantiate(parent);
    run(executable);
    SHOW(cudaGraphExecChildGraphNodeSetParams(executable, second, digits(7, 2)));
    run(executable);
    SHOW(cudaGraphExecChildGraphNodeSetParams(executable, second, digits(7, 3)));
    SHOW(cudaGraphNodeSetEnabled(executable, empty, 0));

    cudaKernelNodeParams kernel;
    cudaGraphChildGraphNodeGetGraph(first, &inner);
    SHOW(cudaGraphKernelNodeGetParams(root(inner), &kernel));
    printf("  same function %d, digit %d\n", kernel.func == (void *)append_digit, *(int *)kernel.kernelParams[1]);
    int nine = 9;
    void *arguments[] = {&number, &nine};
    kernel.kernelParams = arguments;
    SHOW(cudaGraphKernelNodeSetParams(root(inner), &kernel));
    SHOW(cudaGraphClone(&clone, parent));
    SHOW(cudaGraphNodeFindInClone(&twin, second, clone));
    SHOW(cudaGraphDestroyNode(twin));
    run(instantiate(clone));
    run(instantiate(parent));

    SHOW(cudaGraphKernelNodeGetParams(empty, &kernel));
    SHOW(cudaGraphAddEmptyNode(&twin, clone, &empty, 1));
    cudaGraphNode_t twice[] = {first, first};
    SHOW(cudaGraphAddEmptyNode(&twin, parent, twice, 2));
    SHOW(cudaGraphAddDependencies(parent, &first, &first, nullptr, 1));
    SHOW(cudaGraphRemoveDependencies(parent, &first, &second, nullptr, 1));
    SHOW(cudaGraphRemoveDependencies(parent, &first, &empty, nullptr, 1));
    SHOW(cudaGraphCreate(&clone, 1));
    SHOW(cudaGraphDebugDotPrint(parent, "/no/such/folder/graph.dot", 0));
    types(parent);

    cudaGraphExecUpdateResultInfo info;
    SHOW(cudaGraphExecUpdate(instantiate(digits(1, 1)), capture([] { cudaMemsetAsync(number, 0, 4, stream); }), &info));
    printf("  reason %d\n", info.result);
    capture([&] { SHOW(cudaGraphLaunch(executable, stream)); });
    SHOW(cudaGraphDestroy(inner));
}

void copies_and_events() {
    cudaGraph_t graph;
    cudaGraphNode_t in, out, record;
    cudaEvent_t event, again;
    int sent = 41, other = 52;
    cudaEventCreate(&event);
    cudaGraphCreate(&graph, 0);
    SHOW(cudaGraphAddMemcpyNodeToSymbol(&in, graph, nullptr, 0, symbol, &sent, 4, 4, cudaMemcpyHostToDevice));
    cudaGraphAddMemcpyNodeFromSymbol(&out, graph, &in, 1, number, symbol, 4, 4, cudaMemcpyDeviceToHost);
    SHOW(cudaGraphAddEventRecordNode(&record, graph, &out, 1, event));
    cudaGraphEventRecordNodeGetEvent(record, &again);
    cudaMemcpy3DParms copy;
    cudaGraphMemcpyNodeGetParams(out, &copy);
    printf("  same event %d, copy of %zu to the same place %d\n", again == event, copy.extent.width,
           copy.dstPtr.ptr == number);
    cudaGraphExec_t executable = instantiate(graph);
    sent = 42;
    cudaGraphLaunch(executable, stream);
    SHOW(cudaEventSynchronize(event));
    printf("  number %d\n", *number);
    SHOW(cudaGraphExecMemcpyNodeSetParamsToSymbol(executable, in, symbol, &other, 4, 4, cudaMemcpyHostToDevice));
    run(executable);

    types(capture([&] {
        cudaEventRecordWithFlags(event, stream, cudaEventRecordExternal);
        cudaStreamWaitEvent(stream, event, cudaEventWaitExternal);
        cudaLaunchHostFunc(stream, [](void *) {}, nullptr);
    }));
    SHOW(cudaEventRecordWithFlags(event, stream, cudaEventRecordExternal));
    SHOW(cudaStreamWaitEvent(stream, event, cudaEventWaitExternal));
    cudaMemsetParams fill = {number, 0, 1, 3, 1, 1};
    SHOW(cudaGraphAddMemsetNode(&in, graph, nullptr, 0, &fill));
}

void capture_rules() {
    cudaEvent_t event;
    cudaEventCreate(&event);
    cudaEventRecord(event, side);
    capture([&] { SHOW(cudaStreamWaitEvent(stream, event)); });
    capture([&] { cudaEventRecord(event, stream); });
    SHOW(cudaEventQuery(event));
    SHOW(cudaStreamWaitEvent(side, event));
    capture([&] {
        cudaGraph_t graph;
        cudaEventRecord(event, stream);
        cudaStreamWaitEvent(side, event);
        SHOW(cudaStreamEndCapture(side, &graph));
    });
    capture([&] {
        cudaStreamCaptureStatus status;
        SHOW(cudaStreamIsCapturing(nullptr, &status));
    });
    capture([&] { SHOW(cudaStreamAddCallback(stream, [](cudaStream_t, cudaError_t, void *) {}, nullptr, 0)); });
    capture([&] { SHOW(cudaMemcpyAsync(nullptr, number, 4, cudaMemcpyDefault, stream)); });
    capture([&] { SHOW(cudaMemcpy(number, number + 1, 4, cudaMemcpyDeviceToHost)); });
    capture([&] {
        void *memory;
        cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
        cudaThreadExchangeStreamCaptureMode(&mode);
        SHOW(cudaMalloc(&memory, 4));
        SHOW(cudaFree(memory));
        cudaThreadExchangeStreamCaptureMode(&mode);
    });

    cudaGraph_t edited = capture([] {
        append_digit<<<1, 1, 0, stream>>>(number, 1);
        cudaStreamCaptureStatus status;
        cudaGraph_t graph;
        const cudaGraphNode_t *last;
        size_t count;
        cudaGraphNode_t node;
        cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &last, nullptr, &count);
        int two = 2;
        void *arguments[] = {&number, &two};
        cudaKernelNodeParams kernel = {(void *)append_digit, dim3(1), dim3(1), 0, arguments, nullptr};
        SHOW(cudaGraphAddKernelNode(&node, graph, last, count, &kernel));
        SHOW(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, cudaStreamSetCaptureDependencies));
        append_digit<<<1, 1, 0, stream>>>(number, 3);
    });
    types(edited);
    run(instantiate(edited));
}

void graph_memory(const char *when) {
    uint64_t values[4];
    for (int i = 0; i < 4; i++) cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttributeType(i), &values[i]);
    printf("  %s: used %lu, peak %lu, reserved %lu, peak %lu\n", when, values[0], values[1], values[2], values[3]);
}

void memory_nodes() {
    int *scratch;
    graph_memory("at first");
    cudaGraph_t balanced = capture([&] {
        cudaMallocAsync(&scratch, 1000, stream);
        store<<<1, 1, 0, stream>>>(scratch, 77);
        cudaMemcpyAsync(number, scratch, 4, cudaMemcpyDefault, stream);
        cudaFreeAsync(scratch, stream);
    }), clone;
    types(balanced);
    cudaGraphExec_t executable = instantiate(balanced);
    run(executable);
    run(executable);
    graph_memory("after two launches");
    cudaDeviceGraphMemTrim(0);
    graph_memory("trimmed");
    SHOW(cudaGraphClone(&clone, balanced));
    SHOW(cudaGraphDestroyNode(root(balanced)));

    const auto leaky = [&] {
        cudaMallocAsync(&scratch, 1000, stream);
        store<<<1, 1, 0, stream>>>(scratch, 88);
    };
    executable = instantiate(capture(leaky));
    run(executable);
    run(executable);
    SHOW(cudaMemcpy(number, scratch, 4, cudaMemcpyDefault));
    printf("  number %d\n", *number);
    SHOW(cudaFree(scratch));
    run(executable);
    SHOW(cudaFreeAsync(scratch, stream));
    run(executable);
    executable = instantiate(capture(leaky), cudaGraphInstantiateFlagAutoFreeOnLaunch);
    run(executable);
    run(executable);
    cudaMalloc(&scratch, 4);
    capture([&] { SHOW(cudaFreeAsync(scratch, stream)); });
}

template <class Fill>
void conditional(cudaGraphConditionalNodeType type, unsigned bodies, unsigned value, Fill fill) {
    cudaGraph_t graph;
    cudaGraphCreate(&graph, 0);
    cudaGraphConditionalHandle handle;
    const bool loop = type == cudaGraphCondTypeWhile;
    cudaGraphConditionalHandleCreate(&handle, graph, value, loop ? cudaGraphCondAssignDefault : 0);
    cudaGraphNode_t before, node;
    void *arguments[] = {&handle, &value};
    cudaKernelNodeParams kernel = {(void *)decide, dim3(1), dim3(1), 0, arguments, nullptr};
    if (!loop) cudaGraphAddKernelNode(&before, graph, nullptr, 0, &kernel);
    cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
    parameters.conditional = {handle, type, bodies, nullptr};
    cudaGraphAddNode(&node, graph, loop ? nullptr : &before, nullptr, !loop, &parameters);
    for (unsigned body = 0; body < bodies; body++) {
        cudaStreamBeginCaptureToGraph(stream, parameters.conditional.phGraph_out[body], nullptr, nullptr, 0,
                                      cudaStreamCaptureModeGlobal);
        fill(handle, body);
        cudaStreamEndCapture(stream, nullptr);
    }
    printf("conditional of type %d with %u bodies, on %u\n", type, bodies, value);
    cudaGraphExec_t executable = instantiate(graph);
    run(executable);
    if (loop) run(executable);
}

void conditionals() {
    const auto mark = [](cudaGraphConditionalHandle, int body) { store<<<1, 1, 0, stream>>>(number, body + 1); };
    for (unsigned bodies : {1, 2})
        for (unsigned value : {0, 5}) conditional(cudaGraphCondTypeIf, bodies, value, mark);
    for (unsigned value : {0, 2, 3}) conditional(cudaGraphCondTypeSwitch, 3, value, mark);
    for (unsigned value : {0, 1})
        conditional(cudaGraphCondTypeWhile, 1, value,
                    [](cudaGraphConditionalHandle handle, int) { count_to<<<1, 1, 0, stream>>>(handle, number, 5000); });
}

void user_objects() {
    static std::atomic<int> destroyed;
    cudaUserObject_t object;
    SHOW(cudaUserObjectCreate(&object, nullptr, [](void *) { destroyed++; }, 1, 0));
    SHOW(cudaUserObjectCreate(&object, nullptr, [](void *) { destroyed++; }, 1, cudaUserObjectNoDestructorSync));
    cudaGraph_t graph = digits(1, 1);
    SHOW(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
    cudaGraphExec_t executable = instantiate(graph);
    cudaGraphDestroy(graph);
    run(executable);
    printf("  destroyed while the executable lives: %d\n", destroyed.load());
    cudaGraphExecDestroy(executable);
    cudaDeviceSynchronize();
    for (int waited = 0; waited < 3000 && !destroyed; waited++) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    printf("  afterwards: %d\n", destroyed.load());
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    cudaMallocHost(&number, 2 * sizeof(int));
    cudaStreamCreate(&stream);
    cudaStreamCreate(&side);
    copies_and_events();
    memory_nodes();
    conditionals();
    user_objects();
    capture_rules();
    children_and_clones();
}
