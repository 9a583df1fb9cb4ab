// Large, batched and staged copies, advice on parts of managed memory, pool accounts, and stream attributes.
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <thread>
#include <vector>

#define SHOW(call) printf("%s: %s\n", #call, cudaGetErrorName(call))

cudaStream_t stream;
const cudaMemLocation device = {cudaMemLocationTypeDevice, 0}, host = {cudaMemLocationTypeHost, 0};

uint32_t digest(const std::vector<uint32_t> &words) {
    return std::accumulate(words.begin(), words.end(), 0u, [](uint32_t hash, uint32_t word) { return hash * 31 + word; });
}

void large_copies() {
    const size_t width = 1237 * 4, height = 1031;
    std::vector<uint32_t> words(width * height / 4);
    std::iota(words.begin(), words.end(), 1);
    char *flat, *pitched;
    size_t pitch;
    cudaMalloc(&flat, width * height);
    cudaMallocPitch(&pitched, &pitch, width, height);
    cudaMemcpy(flat, words.data(), width * height, cudaMemcpyHostToDevice);
    cudaMemset(flat + 1001, 7, 3000003);
    cudaMemcpy2DAsync(pitched, pitch, flat, width, width, height, cudaMemcpyDeviceToDevice, stream);
    cudaMemset2DAsync(pitched + 5, pitch, 9, 1001, height - 3, stream);
    SHOW(cudaMemcpy2D(words.data(), width, pitched, pitch, width, height, cudaMemcpyDeviceToHost));
    printf("  digest %08x\n", digest(words));

    SHOW(cudaMemcpy2D(flat, width, pitched, pitch, width, height + 1, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemset2D(flat, 4, 0, 8, 1));
    SHOW(cudaMemcpy(flat, flat, 16, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(flat, words.data(), 0, cudaMemcpyKind(7)));
    SHOW(cudaMemcpyPeer(flat, 0, pitched, 1, 16));
    SHOW(cudaMemcpyPeer(words.data(), 0, pitched, 0, 16));
    SHOW(cudaMallocPitch(&pitched, &pitch, 100, 0));
    printf("  pitch %zu, null %d\n", pitch, pitched == nullptr);
    SHOW(cudaMallocPitch(&pitched, &pitch, size_t(1) << 40, size_t(1) << 40));
    SHOW(cudaMallocHost(&pitched, 0));

    cudaMemcpy3DParms box = {};
    box.srcPtr = make_cudaPitchedPtr(flat, 8, 8, 4);
    box.dstPtr = make_cudaPitchedPtr(words.data(), 64, 64, 4);
    box.extent = make_cudaExtent(16, 2, 2);
    box.kind = cudaMemcpyDefault;
    SHOW(cudaMemcpy3D(&box));
    box.extent = make_cudaExtent(16, 1, 1);
    SHOW(cudaMemcpy3D(&box));
    box.extent = make_cudaExtent(8, 5, 1);
    SHOW(cudaMemcpy3D(&box));
    box.extent = make_cudaExtent(8, 2, 1);
    box.srcPos.x = 4;
    SHOW(cudaMemcpy3D(&box));
}

void staged_and_batched_copies() {
    static std::atomic<bool> released;
    int *numbers, sent[2] = {1, 2}, arrived[4] = {};
    cudaMalloc(&numbers, sizeof arrived);
    cudaLaunchHostFunc(stream, [](void *) {
        for (int waited = 0; waited < 1000 && !released; waited++) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }, nullptr);
    cudaMemcpyAsync(numbers, sent, sizeof sent, cudaMemcpyHostToDevice, stream);
    sent[0] = 3;
    released = true;

    void *to[] = {numbers + 2, numbers + 3};
    const void *from[] = {sent + 1, sent};
    size_t sizes[] = {4, 4}, first = 0;
    cudaMemcpyAttributes attributes = {cudaMemcpySrcAccessOrderDuringApiCall};
    SHOW(cudaMemcpyBatchAsync(to, from, sizes, 2, &attributes, &first, 1, stream));
    SHOW(cudaMemcpyBatchAsync(to, from, sizes, 2, &attributes, &first, 1, cudaStreamLegacy));
    sent[0] = 4;
    cudaMemcpyAsync(arrived, numbers, sizeof arrived, cudaMemcpyDeviceToHost, stream);
    printf("  arrived without a wait: %d %d %d %d\n", arrived[0], arrived[1], arrived[2], arrived[3]);

    cudaMemcpy3DBatchOp column = {};
    column.src.type = column.dst.type = cudaMemcpyOperandTypePointer;
    column.src.op.ptr.ptr = numbers + 1;
    column.src.op.ptr.rowLength = 8;
    column.dst.op.ptr.ptr = arrived;
    column.extent = make_cudaExtent(4, 2, 1);
    column.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    SHOW(cudaMemcpy3DBatchAsync(1, &column, 0, stream));
    cudaStreamSynchronize(stream);
    printf("  column: %d %d\n", arrived[0], arrived[1]);
}

void describe(const char *what, const char *memory, size_t size) {
    printf("  %s:", what);
    for (int attribute = 1; attribute <= 8; attribute++) {
        int value = 99;
        cudaMemRangeGetAttribute(&value, 4, cudaMemRangeAttribute(attribute), memory, size);
        printf(" %d", value);
    }
    printf("\n");
}

void advice() {
    const size_t half = 2 << 20;
    char *memory;
    cudaMallocManaged(&memory, 2 * half);
    describe("at first", memory, half);
    cudaMemAdvise(memory, half, cudaMemAdviseSetPreferredLocation, device);
    cudaMemAdvise(memory + half, half, cudaMemAdviseSetPreferredLocation, host);
    cudaMemAdvise(memory, 2 * half, cudaMemAdviseSetAccessedBy, device);
    cudaMemAdvise(memory, half, cudaMemAdviseSetReadMostly, device);
    cudaMemPrefetchAsync(memory + half, half, host, 0, stream);
    cudaStreamSynchronize(stream);
    describe("first half", memory, half);
    describe("second half", memory + half, half);
    describe("both", memory, 2 * half);
    SHOW(cudaMemAdvise(memory, 0, cudaMemAdviseSetReadMostly, device));
    SHOW(cudaMemAdvise(memory, 3 * half, cudaMemAdviseSetReadMostly, device));
    SHOW(cudaMemPrefetchAsync(memory, 0, device, 0, stream));
    SHOW(cudaMemPrefetchAsync(memory, half, {cudaMemLocationTypeDevice, 5}, 0, stream));
    SHOW(cudaStreamAttachMemAsync(stream, memory));
    SHOW(cudaStreamAttachMemAsync(stream, memory + 256));
    SHOW(cudaStreamAttachMemAsync(cudaStreamLegacy, memory));
    void *mapped;
    SHOW(cudaHostGetDevicePointer(&mapped, memory, 0));
    SHOW(cudaHostRegister(memory, 4096, 0));
    SHOW(cudaFreeAsync(memory, stream));
    cudaMallocHost(&memory, 4096);
    SHOW(cudaHostRegister(memory, 4096, 0));
    SHOW(cudaHostUnregister(memory));
    SHOW(cudaFreeAsync(memory, stream));

    memory = (char *)aligned_alloc(4096, 4096);
    SHOW(cudaHostRegister(memory, 100, 0));
    SHOW(cudaHostRegister(memory + 200, 100, 0));
    unsigned flags = 99;
    SHOW(cudaHostGetFlags(&flags, memory));
    printf("  flags %u\n", flags);
}

void accounts(const char *when, cudaMemPool_t pool) {
    cudaStreamSynchronize(stream);
    printf("  %s:", when);
    for (int attribute = 1; attribute <= 8; attribute++) {
        uint64_t value = 0;
        cudaMemPoolGetAttribute(pool, cudaMemPoolAttr(attribute), &value);
        printf(" %lu", value);
    }
    printf("\n");
}

void pools() {
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, device};
    properties.maxSize = 64 << 20;
    cudaMemPool_t pool, current;
    cudaMemPoolCreate(&pool, &properties);
    SHOW(cudaDeviceSetMemPool(0, pool));
    void *a, *b;
    cudaMallocAsync(&a, 1000, stream);
    cudaMallocAsync(&b, 40 << 20, stream);
    accounts("two allocations", pool);
    cudaFreeAsync(b, stream);
    accounts("one freed", pool);
    SHOW(cudaMallocAsync(&b, 100 << 20, stream));
    uint64_t value = UINT64_MAX;
    cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &value);
    SHOW(cudaFreeAsync(a, stream));
    accounts("both freed, but kept", pool);
    cudaMemPoolTrimTo(pool, 0);
    SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &value));
    value = 0;
    SHOW(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &value));
    accounts("trimmed", pool);
    for (int round = 0; round < 10; round++) {
        if (cudaMallocAsync(&b, 40 << 20, stream) != cudaSuccess) printf("  round %d failed\n", round);
        cudaFreeAsync(b, stream);
    }
    SHOW(cudaMallocAsync(&b, 0, stream));

    cudaMemAccessFlags flags;
    cudaMemLocation location = device;
    SHOW(cudaMemPoolGetAccess(&flags, pool, &location));
    printf("  flags %d\n", flags);
    cudaMemAccessDesc none = {device, cudaMemAccessFlagsProtNone};
    SHOW(cudaMemPoolSetAccess(pool, &none, 1));
    SHOW(cudaMemPoolDestroy(pool));
    cudaDeviceGetMemPool(&current, 0);
    cudaDeviceGetDefaultMemPool(&pool, 0);
    printf("  back to the default pool: %d\n", current == pool);
    SHOW(cudaDeviceGetDefaultMemPool(&pool, 3));
}

void streams_and_devices() {
    cudaStream_t other;
    cudaStreamCreateWithPriority(&other, 0, -3);
    cudaStreamAttrValue value = {};
    SHOW(cudaStreamGetAttribute(other, cudaStreamAttributePriority, &value));
    printf("  priority %d\n", value.priority);
    value.priority = -1;
    SHOW(cudaStreamSetAttribute(other, cudaStreamAttributePriority, &value));
    cudaStreamGetPriority(other, &value.priority);
    printf("  priority %d\n", value.priority);
    SHOW(cudaStreamGetAttribute(other, cudaStreamAttributeSynchronizationPolicy, &value));
    printf("  policy %d\n", value.syncPolicy);
    value.syncPolicy = cudaSyncPolicyYield;
    SHOW(cudaStreamSetAttribute(other, cudaStreamAttributeSynchronizationPolicy, &value));
    SHOW(cudaStreamCopyAttributes(stream, other));
    cudaStreamGetAttribute(stream, cudaStreamAttributeSynchronizationPolicy, &value);
    printf("  policy %d\n", value.syncPolicy);
    SHOW(cudaStreamGetAttribute(other, cudaLaunchAttributeCooperative, &value));
    SHOW(cudaStreamDestroy(cudaStreamPerThread));
    SHOW(cudaLaunchHostFunc(stream, nullptr, nullptr));

    cudaLaunchHostFunc(stream, [](void *) {
        void *memory;
        int ordinal;
        SHOW(cudaMalloc(&memory, 4));
        SHOW(cudaGetDevice(&ordinal));
    }, nullptr);
    cudaStreamSynchronize(stream);

    char bus[32];
    int number = -1;
    cudaDeviceGetPCIBusId(bus, sizeof bus, 0);
    SHOW(cudaDeviceGetByPCIBusId(&number, bus));
    SHOW(cudaDeviceGetPCIBusId(bus, 4, 0));
    SHOW(cudaDeviceGetByPCIBusId(&number, "nonsense"));
    SHOW(cudaDeviceDisablePeerAccess(0));
    SHOW(cudaDeviceGetP2PAttribute(&number, cudaDevP2PAttrAccessSupported, 0, 0));
    SHOW(cudaInitDevice(0, cudaDeviceScheduleYield, cudaInitDeviceFlagsAreValid));
    unsigned flags;
    cudaGetDeviceFlags(&flags);
    printf("  flags %u\n", flags);

    size_t limit = 0;
    for (size_t wanted : {size_t(1), size_t(1) << 20, size_t(1) << 30}) {
        SHOW(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, wanted));
        SHOW(cudaDeviceSetLimit(cudaLimitMaxL2FetchGranularity, wanted));
    }
    SHOW(cudaDeviceSetLimit(cudaLimitDevRuntimeSyncDepth, 4));
    SHOW(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 1000001));
    cudaDeviceGetLimit(&limit, cudaLimitPrintfFifoSize);
    printf("  printf buffer %zu\n", limit);
    cudaDeviceReset();
    cudaGetDeviceFlags(&flags);
    printf("  flags after a reset %u\n", flags & cudaDeviceScheduleMask);
}

int main() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    cudaStreamCreate(&stream);
    large_copies();
    staged_and_batched_copies();
    advice();
    pools();
    streams_and_devices();
}
