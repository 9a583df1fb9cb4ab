// Runs a kernel while the loader holds its lock.
#include <unistd.h>

#include <cstdio>

__device__ int threads;

__global__ void count() { atomicAdd(&threads, 1); }

const int printed = [] {
    count<<<64, 256>>>();
    usleep(20000);  // The pool starts the kernel, instead of this thread.
    int counted = 0;
    cudaMemcpyFromSymbol(&counted, threads, sizeof counted);
    return printf("%d\n", counted);
}();
