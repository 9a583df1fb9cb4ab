// Prints each cost by name, as the best of several batches. The two short_launch figures do the same work, so their
// difference is what it costs to hand the threads from one launch to the next.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <vector>

__global__ void empty() {}

__global__ void mix(unsigned* out, unsigned mask) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, x = i;
    for (int round = 0; round < 60; round++) x = (x ^ x >> 7) * 2654435761u;
    if ((x & mask) == 1) *out = x;
}

template <class Body>
double microseconds(int count, Body body, int batches = 15) {
    double best = 1e18;
    for (int batch = 0; batch < batches; batch++) {
        const auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < count; i++) body();
        cudaDeviceSynchronize();
        const std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
        best = std::min(best, elapsed.count() / count);
    }
    return best;
}

int main() {
    const int launches = 1000, blocks = 64;
    printf("queued_empty_launch_us %f\n", microseconds(launches, [] { empty<<<1, 1>>>(); }));

    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < launches; i++) empty<<<1, 1, 0, cudaStreamPerThread>>>();
    cudaStreamEndCapture(cudaStreamPerThread, &graph);
    cudaGraphInstantiate(&executable, graph);
    printf("graph_node_us %f\n", microseconds(5, [&] { cudaGraphLaunch(executable, nullptr); }) / launches);

    const size_t size = 256 << 20;
    unsigned* device;
    cudaMalloc(&device, size);
    const int burst = 40, bursts = 1500;  // Short enough that some run undisturbed.
    const auto one_grid = [&] { mix<<<blocks * burst, 256>>>(device, 0); };
    microseconds(1, one_grid, bursts);  // Until the kernel has been tuned.
    printf("short_launch_in_one_grid_us %f\n", microseconds(1, one_grid, bursts) / burst);
    printf("short_launch_us %f\n", microseconds(burst, [&] { mix<<<blocks, 256>>>(device, 0); }, bursts));

    printf("malloc_and_free_us %f\n", microseconds(launches, [] {
               void* memory;
               cudaMalloc(&memory, 4096);
               cudaFree(memory);
           }));

    std::vector<char> from(size, 1), to(size);
    const double plain = microseconds(1, [&] { std::memcpy(to.data(), from.data(), size); });
    const double emulated = microseconds(1, [&] { cudaMemcpy(device, to.data(), size, cudaMemcpyHostToDevice); });
    printf("copy_time_over_memcpy %f\n", emulated / plain);
    return cudaGetLastError();
}
