// The tests find their lines by the comments.
#include <cstdio>
#include <cstring>

namespace geometry {
enum class Side { left, right = -5 };
struct Tagged {
    int tag;
};
struct Range : Tagged {
    float low, high;
    unsigned flags : 3;
    Side side;
};
}  // namespace geometry

__device__ int launches = 7;
__constant__ float weights[2] = {0.5f, 2};
extern __shared__ int spare[];

__device__ void add(int &total, const int *amount) {
    total += *amount;  // add
}

__device__ void add_twice(int &total, int amount) {
    add(total, &amount);  // first call
    add(total, &amount);  // second call
}

__device__ __forceinline__ int doubled(int x) {
    int y = 2 * x;
    return y;  // doubled
}

__device__ float weigh(const float *weight, const int *cell, geometry::Range range) {
    return *weight * *cell + range.high;  // weigh
}

__device__ int factorial(int n) {
    if (n < 2) return 1;
    int rest = factorial(n - 1);  // recursion
    return n * rest;
}

__global__ void kernel(int *out, const int *in, geometry::Range range) {
    __shared__ int tile[4];
    int rank = threadIdx.x;
    int total = 100 * blockIdx.x;
    int steps[3] = {rank, in[rank], -1};
    add_twice(total, steps[1]);  // outer call
    int sum = 0;
    for (int i = 0; i < 3; i++) {
        sum += doubled(i);
    }
    bool odd = rank % 2 == 1;
    tile[rank] = spare[rank] = total;                     // store
    __syncthreads();                                      // barrier
    int neighbour = tile[(rank + 1) % 4];                 // after barrier
    int partner = __shfl_xor_sync(0xf, total, 1);         // shuffle
    float weighed = weigh(&weights[1], &tile[0], range);  // after shuffle
    out[4 * blockIdx.x + rank] = neighbour + partner + sum + odd + weighed + factorial(3 * rank + launches - 6);
}

__device__ void put(int *out, int index) {
    out[index] = 1;  // fault
}

__global__ void overrun(int *out) { put(out, 4 * threadIdx.x); }

int main(int argc, char **argv) {
    int *out, *in, host[12] = {10, 20, 30, 40};
    cudaMalloc(&out, sizeof host);
    cudaMalloc(&in, sizeof host);
    cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
    if (argc > 1 && !strcmp(argv[1], "peek")) return in[0];
    if (argc > 1) overrun<<<1, 4>>>(out);
    kernel<<<3, 4, 16>>>(out, in, {{9}, 1.5f, 3, 5, geometry::Side::right});
    cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost);
    printf("out:");
    for (int value : host) printf(" %d", value);
    printf("\n");
}
