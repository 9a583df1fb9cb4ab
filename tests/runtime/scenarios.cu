// What no recording can hold: crashes, exits, waits and cudaemu's own guarantees. The argument names a scenario, which
// checks itself and exits with 0.
#include <cuda_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define EXPECT(condition) ((condition) ? void() : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(70)))
#define OK(call) EXPECT((call) == cudaSuccess)

using namespace std::chrono_literals;

__global__ void add(int* values, int amount) { values[blockIdx.x * blockDim.x + threadIdx.x] += amount; }

// Waits for each of its turns, and passes it on.
__global__ void take_turns(volatile int* turn, int first, int players, int last) {
    for (int mine = first; mine < last; mine += players) {
        while (*turn != mine) continue;
        *turn = mine + 1;
    }
}

int* zeros(size_t count) {
    int* values;
    OK(cudaMalloc(&values, count * sizeof(int)));
    OK(cudaMemset(values, 0, count * sizeof(int)));
    return values;
}

int read(const int* value) {
    int result;
    OK(cudaMemcpy(&result, value, sizeof result, cudaMemcpyDefault));
    return result;
}

cudaStream_t new_stream(int priority = 0) {
    cudaStream_t stream;
    OK(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority));
    return stream;
}

void spin_forever() { take_turns<<<4, 1>>>(zeros(1), 1, 1, 2); }

void kernels_take_turns() {
    int* turn = zeros(1);
    for (int player = 2; player >= 0; player--) take_turns<<<1, 1, 0, new_stream(-player)>>>(turn, player, 3, 12);
    OK(cudaDeviceSynchronize());
    EXPECT(read(turn) == 12);
}

// The host makes no call while it plays.
void host_takes_turns() {
    std::atomic<int>* turn;
    OK(cudaMallocHost(&turn, sizeof *turn));
    *turn = 0;
    take_turns<<<1, 1>>>(reinterpret_cast<int*>(turn), 0, 2, 10);
    for (int mine = 1; mine < 10; mine += 2) {
        while (*turn != mine) std::this_thread::sleep_for(100us);
        *turn = mine + 1;
    }
    OK(cudaDeviceSynchronize());
}

void many_streams() {
    const int streams = 200;
    int* values = zeros(streams);
    cudaEvent_t gate;
    OK(cudaEventCreate(&gate));
    static std::atomic<bool> open;
    OK(cudaLaunchHostFunc(nullptr, [](void*) { while (!open) std::this_thread::sleep_for(100us); }, nullptr));
    OK(cudaEventRecord(gate));
    for (int i = 0; i < streams; i++) {
        cudaStream_t stream = new_stream();
        OK(cudaStreamWaitEvent(stream, gate));
        for (int round = 0; round < 3; round++) add<<<1, 1, 0, stream>>>(values + i, i);
        OK(cudaStreamDestroy(stream));
    }
    open = true;
    OK(cudaDeviceSynchronize());
    for (int i = 0; i < streams; i++) EXPECT(read(values + i) == 3 * i);

    for (int i = 0; i < 10000; i++) add<<<1, 1>>>(values, 1);
    while (cudaStreamQuery(nullptr) == cudaErrorNotReady) std::this_thread::sleep_for(100us);
    EXPECT(read(values) == 10000);
}

void use_everything(int rounds, std::atomic<int>* callbacks) {
    const int count = 1 << 17;
    cudaStream_t first = new_stream(), second = new_stream(-1);
    cudaEvent_t event;
    OK(cudaEventCreate(&event));
    int *host, *own = zeros(count);
    OK(cudaMallocHost(&host, count * sizeof(int)));
    OK(cudaStreamSynchronize(nullptr));
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeRelaxed));
    add<<<count / 256, 256, 0, first>>>(own, 1);
    add<<<1, 1, 0, first>>>(own, 1);
    OK(cudaStreamEndCapture(first, &graph));
    OK(cudaGraphInstantiate(&executable, graph));

    for (int round = 1; round <= rounds; round++) {
        int* scratch;
        OK(cudaGraphLaunch(executable, first));
        OK(cudaMallocAsync(&scratch, count * sizeof(int), first));
        OK(cudaMemcpyAsync(scratch, own, count * sizeof(int), cudaMemcpyDefault, first));
        OK(cudaEventRecord(event, first));
        OK(cudaStreamWaitEvent(second, event));
        add<<<count / 256, 256, 0, second>>>(scratch, 100);
        OK(cudaMemcpyAsync(host, scratch, count * sizeof(int), cudaMemcpyDefault, second));
        OK(cudaFreeAsync(scratch, second));
        OK(cudaLaunchHostFunc(second, [](void* calls) { ++*static_cast<std::atomic<int>*>(calls); }, callbacks));
        OK(cudaEventRecord(event, second));
        if (round % 3 == 0) OK(cudaEventSynchronize(event));
        if (round % 3 == 1) OK(cudaStreamSynchronize(second));
        while (cudaEventQuery(event) == cudaErrorNotReady) std::this_thread::sleep_for(50us);
        EXPECT(host[0] == 100 + 2 * round && host[count - 1] == 100 + round);

        int* small = zeros(1);
        add<<<1, 1, 0, cudaStreamPerThread>>>(small, round);
        EXPECT(read(small) == round);
        OK(cudaFree(small));
    }
    OK(cudaGraphExecDestroy(executable));
    OK(cudaGraphDestroy(graph));
    OK(cudaEventDestroy(event));
    for (cudaStream_t stream : {first, second}) OK(cudaStreamDestroy(stream));
    OK(cudaFreeHost(host));
    OK(cudaFree(own));
}

void host_threads() {
    const int rounds = 60;
    std::atomic<int> callbacks{0};
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++) threads.emplace_back(use_everything, rounds, &callbacks);
    for (std::thread& thread : threads) thread.join();
    EXPECT(callbacks == 4 * rounds);
}

void idle() {
    add<<<1024, 256>>>(zeros(1 << 18), 1);
    OK(cudaDeviceSynchronize());
    std::this_thread::sleep_for(100ms);
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(200ms);
    EXPECT(std::clock() - before < CLOCKS_PER_SEC / 1000);
}

void exit_in_flight() {
    spin_forever();
    cudaLaunchHostFunc(nullptr, [](void*) { _exit(71); }, nullptr);
    std::this_thread::sleep_for(20ms);
}

void fork_in_flight() {
    spin_forever();
    if (fork() == 0) {
        void* memory;
        EXPECT(cudaMalloc(&memory, 4) == cudaErrorInitializationError);
        EXPECT(cudaDeviceSynchronize() == cudaErrorInitializationError);
        exit(0);
    }
    int status;
    wait(&status);
    EXPECT(status == 0);
}

// A fault ends the kernels of other streams too.
void reset_after_fault() {
    int* turn = zeros(1);
    cudaStream_t stream = new_stream();
    take_turns<<<1, 1, 0, stream>>>(turn, 1, 1, 2);
    add<<<1, 1>>>(nullptr, 1);
    EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
    OK(cudaDeviceReset());
    EXPECT(cudaStreamSynchronize(stream) == cudaErrorInvalidResourceHandle);
    EXPECT(cudaFree(turn) == cudaErrorInvalidValue);
    int* value = zeros(1);
    add<<<1, 1>>>(value, 5);
    EXPECT(read(value) == 5);
}

void stale_handles() {
    cudaStream_t stream = new_stream();
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphNodeType type;
    OK(cudaEventCreate(&event));
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddEmptyNode(&node, graph, nullptr, 0));
    EXPECT(cudaEventQuery(reinterpret_cast<cudaEvent_t>(stream)) == cudaErrorInvalidResourceHandle);
    OK(cudaStreamDestroy(stream));
    OK(cudaEventDestroy(event));
    OK(cudaGraphDestroy(graph));
    new_stream();
    EXPECT(cudaStreamDestroy(stream) == cudaErrorInvalidResourceHandle);
    EXPECT(cudaEventRecord(event) == cudaErrorInvalidResourceHandle);
    EXPECT(cudaGraphDestroy(graph) == cudaErrorInvalidValue);
    EXPECT(cudaGraphNodeGetType(node, &type) == cudaErrorInvalidValue);
}

void memory() {
    for (size_t count : {1, 1000, 10 << 20}) {
        int* fresh;
        OK(cudaMalloc(&fresh, count * sizeof(int)));
        EXPECT(read(fresh) != 0 && read(fresh + count - 1) != 0);
        OK(cudaFree(fresh));
        for (int round = 0; round < 2; round++) {
            OK(cudaMallocManaged(&fresh, count * sizeof(int)));
            for (size_t at : {size_t{0}, count / 2, count - 1}) EXPECT(fresh[at] == 0);
            OK(cudaMemset(fresh, 1, count * sizeof(int)));
            OK(cudaFree(fresh));
        }
    }
    size_t before, after, total;
    void* block;
    OK(cudaMemGetInfo(&before, &total));
    EXPECT(cudaMalloc(&block, before + 1) == cudaErrorMemoryAllocation);
    // More than all the addresses that there are.
    for (int round = 0; round < 40; round++) {
        OK(cudaMalloc(&block, before / 2));
        OK(cudaFree(block));
    }
    OK(cudaMemGetInfo(&after, &total));
    EXPECT(after == before);
}

void two_devices() {
    int count, can;
    OK(cudaGetDeviceCount(&count));
    OK(cudaDeviceCanAccessPeer(&can, 1, 0));
    EXPECT(count == 2 && can == 1);
    int* first = zeros(1);
    cudaStream_t stream = new_stream();
    add<<<1, 1>>>(first, 3);

    OK(cudaSetDevice(1));
    int* second = zeros(1);
    OK(cudaMemcpyPeer(second, 1, first, 0, sizeof(int)));
    EXPECT(read(second) == 3);
    add<<<1, 1, 0, stream>>>(second, 1);
    EXPECT(cudaGetLastError() == cudaErrorInvalidResourceHandle);
    OK(cudaDeviceEnablePeerAccess(0, 0));
    EXPECT(cudaDeviceEnablePeerAccess(0, 0) == cudaErrorPeerAccessAlreadyEnabled);
    add<<<1, 1>>>(first, 4);
    EXPECT(read(first) == 7);
    OK(cudaDeviceDisablePeerAccess(0));
    add<<<1, 1>>>(first, 4);
    EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);

    OK(cudaSetDevice(0));
    EXPECT(read(first) == 7);
}

void stale_graph() {
    int* values = zeros(10);
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    OK(cudaMemsetAsync(values, 1, 40, cudaStreamPerThread));
    OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
    OK(cudaFree(values));
    OK(cudaGraphLaunch(executable, nullptr));
    puts(cudaGetErrorName(cudaDeviceSynchronize()));
}

void report(int* values, int threads) {
    add<<<1, threads>>>(values, 1);
    puts(cudaGetErrorName(cudaDeviceSynchronize()));
}

int main(int, char** arguments) {
    const std::map<std::string, void (*)()> scenarios = {
        {"kernels_take_turns", kernels_take_turns},
        {"host_takes_turns", host_takes_turns},
        {"many_streams", many_streams},
        {"host_threads", host_threads},
        {"idle", idle},
        {"exit_in_flight", exit_in_flight},
        {"fork_in_flight", fork_in_flight},
        {"reset_after_fault", reset_after_fault},
        {"stale_handles", stale_handles},
        {"memory", memory},
        {"two_devices", two_devices},
        {"stale_graph", stale_graph},
        {"host_dereference", [] { printf("%d\n", *zeros(1)); }},
        {"host_null_dereference", [] {
             zeros(1);
             int* volatile null = nullptr;
             printf("%d\n", *null);
         }},
        {"unimplemented", [] { puts(cudaGetErrorName(cudaIpcCloseMemHandle(nullptr))); }},
        {"small_overrun", [] { report(zeros(10), 11); }},
        {"large_overrun", [] { report(zeros(10), 129); }},
        {"underrun", [] { report(zeros(10) - 2, 1); }},
        {"host_memory", [] { report(new int, 1); }},
        {"use_after_free", [] {
             int* values = zeros(10);
             cudaFree(values);
             zeros(10);
             report(values, 1);
         }},
        {"double_free", [] {
             int* values = zeros(10);
             cudaFree(values);
             puts(cudaGetErrorName(cudaFree(values)));
         }},
        {"swapped_copy", [] { puts(cudaGetErrorName(cudaMemcpy(new int, zeros(1), 4, cudaMemcpyHostToDevice))); }},
        {"long_copy", [] { puts(cudaGetErrorName(cudaMemcpy(zeros(1), new long, 8, cudaMemcpyHostToDevice))); }},
    };
    scenarios.at(arguments[1])();
}
