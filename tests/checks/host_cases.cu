// Cases for the host's side. Each starts with its name and what it must be reported as; the argument picks one.
#include <atomic>
#include <cstdio>
#include <map>
#include <string>

#include <cuda_runtime.h>

constexpr int N = 4096, BYTES = N * sizeof(int);
std::map<std::string, void (*)()> cases;
#define CASE(name) void name(); bool name##_listed = (cases[#name] = name); void name()

__global__ void fill(int *to) { to[blockIdx.x * 256 + threadIdx.x] = threadIdx.x; }
__global__ void add(int *to, const int *from) { to[blockIdx.x * 256 + threadIdx.x] = from[blockIdx.x * 256 + threadIdx.x] + 1; }
__global__ void count(int *total) { atomicAdd(total, 1); }
__global__ void forget(int **to) { *to = new int; }
__global__ void signal(int *data, volatile int *flag) {
  *data = 5;
  __threadfence_system();
  *flag = 1;
}
__managed__ int managed_total;
__global__ void count_in_variable() { atomicAdd(&managed_total, 1); }

int *a, *b, *pinned, *managed, pageable[N];
cudaStream_t first, second;
volatile int sink;

// case: copy_then_kernel_elsewhere missing-sync
CASE(copy_then_kernel_elsewhere) {
  cudaMemcpyAsync(a, pageable, BYTES, cudaMemcpyHostToDevice, first); // <-- here
  add<<<N / 256, 256, 0, second>>>(b, a); // <-- here
}

// case: overwritten_while_read missing-sync
CASE(overwritten_while_read) {
  fill<<<N / 256, 256>>>(a);
  add<<<N / 256, 256, 0, first>>>(b, a); // <-- here
  cudaMemsetAsync(a, 0, BYTES, second); // <-- here
}

// case: event_recorded_too_early missing-sync
CASE(event_recorded_too_early) {
  cudaEvent_t event;
  cudaEventCreate(&event);
  cudaEventRecord(event, first);
  fill<<<N / 256, 256, 0, first>>>(a); // <-- here
  cudaStreamWaitEvent(second, event);
  add<<<N / 256, 256, 0, second>>>(b, a); // <-- here
}

// case: non_blocking_stream missing-sync
CASE(non_blocking_stream) {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  fill<<<N / 256, 256, 0, stream>>>(a); // <-- here
  cudaMemcpy(pageable, a, BYTES, cudaMemcpyDeviceToHost); // <-- here
}

// case: source_reused missing-sync
CASE(source_reused) {
  cudaMemcpyAsync(a, pinned, BYTES, cudaMemcpyHostToDevice, first); // <-- here
  pinned[7] = 1; // <-- here
}

// case: wrong_stream_awaited missing-sync
CASE(wrong_stream_awaited) {
  cudaMemcpyAsync(pinned, a, BYTES, cudaMemcpyDeviceToHost, first); // <-- here
  cudaStreamSynchronize(second);
  sink = pinned[2000]; // <-- here
}

// case: managed_read_early missing-sync
CASE(managed_read_early) {
  *managed = 0;
  count<<<4, 64>>>(managed); // <-- here
  sink = *managed; // <-- here
}

// case: managed_variable_read_early missing-sync
CASE(managed_variable_read_early) {
  count_in_variable<<<4, 64>>>(); // <-- here
  sink = managed_total; // <-- here
}

// case: graph_lacks_an_edge missing-sync
CASE(graph_lacks_an_edge) {
  cudaEvent_t event;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaEventCreate(&event);
  cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
  cudaEventRecord(event, first);
  cudaStreamWaitEvent(second, event);
  fill<<<N / 256, 256, 0, first>>>(a);
  add<<<N / 256, 256, 0, second>>>(b, a);
  cudaEventRecord(event, second);
  cudaStreamWaitEvent(first, event);
  cudaStreamEndCapture(first, &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, first); // <-- here
}

// case: halves_in_two_streams none
CASE(halves_in_two_streams) {
  for (int half = 0; half < 2; half++) {
    cudaStream_t stream = half ? second : first;
    int start = half * N / 2;
    for (int i = 0; i < N / 2; i++) pinned[start + i] = i;
    cudaMemcpyAsync(a + start, pinned + start, BYTES / 2, cudaMemcpyHostToDevice, stream);
    add<<<N / 512, 256, 0, stream>>>(b + start, a + start);
    cudaMemcpyAsync(pinned + start, b + start, BYTES / 2, cudaMemcpyDeviceToHost, stream);
  }
  cudaStreamSynchronize(first);
  sink = pinned[N / 2 - 1];
}

// case: ordered_by_default_stream none
CASE(ordered_by_default_stream) {
  fill<<<N / 256, 256, 0, first>>>(a);
  add<<<N / 256, 256>>>(b, a);
  add<<<N / 256, 256, 0, second>>>(a, b);
}

// case: atomics_from_two_streams none
CASE(atomics_from_two_streams) {
  cudaMemset(a, 0, 4);
  count<<<4, 64, 0, first>>>(a);
  count<<<4, 64, 0, second>>>(a);
}

// case: host_polls_a_flag none
CASE(host_polls_a_flag) {
  pinned[1] = 0;
  signal<<<1, 1>>>(pinned, pinned + 1);
  while (!*(volatile int *)&pinned[1]) {}
  sink = pinned[0];
}

// case: host_function_reports none
CASE(host_function_reports) {
  static std::atomic<bool> done;
  fill<<<N / 256, 256, 0, first>>>(pinned);
  cudaLaunchHostFunc(first, [](void *) { sink = pinned[0], done = true; }, nullptr);
  while (!done) {}
  sink = pinned[3000];
}

// case: held_by_host_function none
CASE(held_by_host_function) {
  static std::atomic<bool> released;
  cudaLaunchHostFunc(first, [](void *) { while (!released) {} }, nullptr);
  add<<<N / 256, 256, 0, first>>>(b, a);
  fill<<<N / 256, 256, 0, second>>>(a);
  cudaStreamSynchronize(second);
  released = true;
}

// case: managed_set_by_host none
CASE(managed_set_by_host) {
  for (int i = 0; i < N; i++) managed[i] = i;
  add<<<N / 256, 256>>>(a, managed);
}

// case: managed_never_set uninitialized
CASE(managed_never_set) { add<<<N / 256, 256>>>(a, managed); } // <-- here

// case: unset_through_a_copy uninitialized
CASE(unset_through_a_copy) {
  fill<<<N / 512, 256>>>(a);
  cudaMemcpy(b, a, BYTES, cudaMemcpyDeviceToDevice);
  add<<<N / 256, 256>>>(a, b); // <-- here
}

// case: copy_too_long out-of-bounds
CASE(copy_too_long) { cudaMemcpy(a + 1, pageable, BYTES, cudaMemcpyHostToDevice); } // <-- here

// case: freed_twice use-after-free
CASE(freed_twice) {
  int *p;
  cudaMalloc(&p, 4); // <-- here
  cudaFree(p); // <-- here
  cudaFree(p); // <-- here
}

// case: freed_in_stream use-after-free
CASE(freed_in_stream) {
  int *p;
  cudaMallocAsync(&p, BYTES, first); // <-- here
  cudaFreeAsync(p, first); // <-- here
  fill<<<1, 256, 0, first>>>(p); // <-- here
}

// case: heap_leaked leak
CASE(heap_leaked) { forget<<<1, 1>>>((int **)a); }

// case: pinned_leaked leak
CASE(pinned_leaked) { cudaMallocHost(&pinned, 8); }

// case: freed_by_destructor none
CASE(freed_by_destructor) {
  static struct Owner {
    int *p;
    ~Owner() { cudaFree(p); }
  } owner;
  cudaMalloc(&owner.p, 4);
}

int main(int, char **arguments) {
  cudaMalloc(&a, BYTES);
  cudaMalloc(&b, BYTES);
  cudaMallocHost(&pinned, BYTES);
  cudaMallocManaged(&managed, BYTES);
  cudaStreamCreate(&first);
  cudaStreamCreate(&second);
  cases.at(arguments[1])();
  cudaDeviceSynchronize();
  cudaFree(a);
  cudaFree(b);
  cudaFreeHost(pinned);
  cudaFree(managed);
}
