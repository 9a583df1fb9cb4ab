// The runtime calls that a kernel can make: streams, events, memory, limits and errors, and the order of child grids.
// nvcc: -rdc=true
#include <cstdio>

__device__ int trail[32], steps, cells[8], copied[8];

__global__ void mark(int value) { trail[atomicAdd(&steps, 1)] = value; }

__global__ void mark_and_descend(int value) {
    trail[atomicAdd(&steps, 1)] = value;
    mark<<<1, 1, 0, cudaStreamTailLaunch>>>(value + 2);
    mark<<<1, 1>>>(value + 1);
}

__global__ void order() {
    mark_and_descend<<<1, 1, 0, cudaStreamTailLaunch>>>(30);
    mark<<<1, 1, 0, cudaStreamTailLaunch>>>(40);
    cudaStream_t first, second;
    cudaEvent_t event;
    cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    mark_and_descend<<<1, 1, 0, first>>>(10);
    cudaEventRecord(event, first);
    cudaStreamWaitEvent(second, event, 0);
    mark<<<1, 1, 0, second>>>(20);
    cudaEventDestroy(event);
    cudaStreamDestroy(first);
    cudaStreamDestroy(second);
}

__global__ void print_and_free(int *heap, int *copied) {
    printf("copied %x %x %x, heap %d\n", copied[0], copied[3], copied[4], *heap);
    printf("free: %d\n", cudaFree(heap));
}

__global__ void memory(int *cells, int *copied) {
    int *heap;
    printf("malloc: %d\n", cudaMalloc(&heap, 4));
    *heap = 77;
    printf("fill: %d\n", cudaMemsetAsync(cells, 0, 16, 0));
    printf("copy: %d\n", cudaMemcpyAsync(copied, cells, 32, cudaMemcpyDeviceToDevice, 0));
    print_and_free<<<1, 1>>>(heap, copied);
}

__global__ void __launch_bounds__(64) idle() {}

#define SHOW(call) printf("%s: %d", #call, int(call)), printf(", last %d\n", cudaGetLastError())
#define LAUNCH(...) idle<<<__VA_ARGS__>>>(), printf("<<<%s>>>: %d\n", #__VA_ARGS__, cudaGetLastError())

__global__ void refusals() {
    cudaStream_t stream;
    cudaEvent_t event;
    cudaFuncAttributes attributes;
    int number;
    size_t size;
    void *pointer;
    SHOW(cudaStreamCreateWithFlags(&stream, cudaStreamDefault));
    SHOW(cudaEventCreateWithFlags(&event, cudaEventDefault));
    SHOW(cudaMalloc(&pointer, size_t(1) << 40));
    SHOW(cudaMemcpyAsync(copied, cells, 4, cudaMemcpyHostToDevice, 0));
    SHOW(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 3));
    SHOW(cudaDeviceGetAttribute(&number, cudaDeviceAttr(1000), 0));
    SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&number, (void *)idle, 0, 0));
    SHOW(cudaFuncGetAttributes(&attributes, (void *)nullptr));
    SHOW((cudaOccupancyMaxActiveBlocksPerMultiprocessor(&number, (void *)idle, 32, 20000), number));
    SHOW((cudaGetDeviceCount(&number), number));
    SHOW((cudaRuntimeGetVersion(&number), number));
    SHOW((cudaDeviceGetLimit(&size, cudaLimitDevRuntimePendingLaunchCount), size));
    cudaFuncCache cache;
    SHOW((cudaDeviceGetCacheConfig(&cache), cache));
    LAUNCH(0, 1);
    LAUNCH(1, 0);
    LAUNCH(1, 65);
    LAUNCH(dim3(1, 65536), 1);
    LAUNCH(1, 1, 49153);
    idle<<<1, 2000>>>();
    SHOW(cudaPeekAtLastError());
    printf("%s: %s\n", cudaGetErrorName(cudaErrorInvalidValue), cudaGetErrorString(cudaErrorInvalidValue));
}

__global__ void descend(int depth) {
    steps = depth;
    if (depth < 100) descend<<<1, 1>>>(depth + 1);
}

void finish() { printf("synchronize: %s\n", cudaGetErrorName(cudaDeviceSynchronize())); }

int main() {
    int host[32], count;
    order<<<1, 1>>>();
    cudaMemcpyFromSymbol(host, trail, sizeof host);
    cudaMemcpyFromSymbol(&count, steps, sizeof count);
    for (int i = 0; i < count; i++) printf("%d ", host[i]);
    finish();
    int *buffer;
    cudaMalloc(&buffer, 64);
    cudaMemset(buffer, 1, 64);
    memory<<<1, 1>>>(buffer, buffer + 8);
    finish();
    descend<<<1, 1>>>(0);
    cudaMemcpyFromSymbol(&count, steps, sizeof count);
    printf("depth %d\n", count);
    cudaDeviceSetCacheConfig(cudaFuncCachePreferL1);
    refusals<<<1, 1>>>();
    finish();
}
