// With __block_size__, a launch may leave its block size at 1, and its grid counts clusters.
#include <cstdio>

__device__ void report() {
    if (threadIdx.x == 0 && blockIdx.x == 0) printf("  grid %d, block %d\n", gridDim.x, blockDim.x);
}

__global__ void __block_size__((64, 1, 1)) plain() { report(); }
__global__ void __block_size__((64, 1, 1), (2, 1, 1)) paired() { report(); }

int main() {
    for (auto kernel : {plain, paired})
        for (int threads : {1, 32, 64}) {
            cudaError_t status = cudaLaunchKernel((void *)kernel, 4, threads, nullptr, 0, nullptr);
            printf("%d threads: %s\n", threads, cudaGetErrorName(status));
            cudaDeviceSynchronize();
        }
}
