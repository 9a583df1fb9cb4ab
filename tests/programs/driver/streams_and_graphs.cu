// Streams, events, memory operations in stream order, and graphs with the driver's own node parameters.
// Recorded on an H200.
// nvcc: -lcuda
#include <cstdio>
#include <cuda.h>

void show(const char *what, CUresult status) {
    const char *name;
    cuGetErrorName(status, &name);
    printf("%s: %s\n", what, name);
}

__global__ void add(unsigned *values, unsigned amount) { values[threadIdx.x] += amount; }

void print_values(CUdeviceptr memory) {
    unsigned values[4] = {};
    cuMemcpyDtoH(values, memory, sizeof values);
    printf("values: %u %u %u %u\n", values[0], values[1], values[2], values[3]);
}

int main() {
    CUcontext context;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);

    CUstream stream, other;
    CUevent start, end;
    CUcontext owner = nullptr;
    CUdeviceptr memory, flag;
    CUfunction kernel;
    cudaGetFuncBySymbol(&kernel, (const void *)add);
    show("create a stream", cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, -1));
    cuStreamCreate(&other, CU_STREAM_NON_BLOCKING);
    show("its context", cuStreamGetCtx(stream, &owner));
    printf("the current one: %d\n", owner == context);
    cuEventCreate(&start, 0);
    cuEventCreate(&end, 0);
    show("allocate in stream order", cuMemAllocAsync(&memory, 16, stream));
    cuMemAlloc(&flag, 8);
    cuMemsetD8(flag, 0, 8);
    cuCtxSynchronize();

    cuEventRecord(start, stream);
    show("write a value", cuStreamWriteValue32(other, flag, 7, 0));
    show("wait for it", cuStreamWaitValue32(stream, flag, 5, CU_STREAM_WAIT_VALUE_GEQ));
    show("set in two dimensions", cuMemsetD2D32Async(memory + 8, 4, 9, 1, 2, stream));
    cuStreamAddCallback(stream, [](CUstream, CUresult status, void *) { show("callback", status); }, nullptr, 0);
    cuLaunchHostFunc(stream, [](void *) { puts("host function"); }, nullptr);
    cuEventRecord(end, stream);
    CUresult finished = cuEventSynchronize(end);
    show("wait for the event", finished);
    float milliseconds = -1;
    show("elapsed time", cuEventElapsedTime(&milliseconds, start, end));
    show("query", cuStreamQuery(stream));

    unsigned amount = 10, copied[4] = {};
    void *arguments[] = {&memory, &amount};
    CUgraph graph;
    CUgraphExec executable;
    CUgraphNode fill, launch, copy;
    cuGraphCreate(&graph, 0);
    CUDA_MEMSET_NODE_PARAMS filling = {memory, 0, 3, 4, 4, 1};
    CUDA_KERNEL_NODE_PARAMS launching = {kernel, 1, 1, 1, 3, 1, 1, 0, arguments}, read = {};
    CUDA_MEMCPY3D copying = {};
    copying.srcMemoryType = CU_MEMORYTYPE_DEVICE, copying.srcDevice = memory, copying.srcXInBytes = 4;
    copying.dstMemoryType = CU_MEMORYTYPE_HOST, copying.dstHost = copied;
    copying.WidthInBytes = 12, copying.Height = copying.Depth = 1;
    show("a memset node", cuGraphAddMemsetNode(&fill, graph, nullptr, 0, &filling, context));
    show("a kernel node", cuGraphAddKernelNode(&launch, graph, &fill, 1, &launching));
    show("a memcpy node", cuGraphAddMemcpyNode(&copy, graph, &launch, 1, &copying, context));
    show("read the kernel node", cuGraphKernelNodeGetParams(launch, &read));
    printf("the same kernel: %d, %u threads, amount %u\n", read.func == kernel, read.blockDimX,
           *(unsigned *)read.kernelParams[1]);
    show("instantiate", cuGraphInstantiate(&executable, graph, 0));
    for (int run = 0; run < 2; run++) {
        show("launch", cuGraphLaunch(executable, stream));
        cuStreamSynchronize(stream);
        printf("copied: %u %u %u\n", copied[0], copied[1], copied[2]);
        amount = 20;
        show("change the kernel's arguments", cuGraphExecKernelNodeSetParams(executable, launch, &launching));
    }
    show("destroy", cuGraphExecDestroy(executable));
    show("destroy", cuGraphDestroy(graph));

    size_t nodes = 0;
    show("begin a capture", cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    cuLaunchKernel(kernel, 1, 1, 1, 4, 1, 1, 0, stream, arguments, nullptr);
    cuMemcpyDtoDAsync(memory, memory + 12, 4, stream);
    show("end it", cuStreamEndCapture(stream, &graph));
    cuGraphGetNodes(graph, nullptr, &nodes);
    printf("%zu nodes\n", nodes);
    cuGraphInstantiate(&executable, graph, 0);
    cuGraphLaunch(executable, stream);
    cuStreamSynchronize(stream);
    print_values(memory);
    show("free in stream order", cuMemFreeAsync(memory, stream));
    show("destroy the stream", cuStreamDestroy(stream));
}
