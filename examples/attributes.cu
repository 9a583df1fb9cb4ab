// Asks what a kernel was given, then opts it in to more shared memory than a block gets by default.
//
//   cudaemu run examples/attributes.cu
//   cudaemu run --device t4 examples/attributes.cu
#include <cstdio>

__global__ void reverse(int* values, int count) {
    extern __shared__ int tile[];
    for (int i = threadIdx.x; i < count; i += blockDim.x) tile[i] = values[i];
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += blockDim.x) values[i] = tile[count - 1 - i];
}

int main() {
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, reverse);
    printf("%d registers, up to %d threads and %d bytes of dynamic shared memory\n", attributes.numRegs,
           attributes.maxThreadsPerBlock, attributes.maxDynamicSharedSizeBytes);

    const int count = 16000, bytes = count * sizeof(int);
    int* values;
    cudaMallocManaged(&values, bytes);
    for (int i = 0; i < count; i++) values[i] = i;

    reverse<<<1, 256, bytes>>>(values, count);
    printf("%d bytes without the opt-in: %s\n", bytes, cudaGetErrorName(cudaGetLastError()));

    cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    reverse<<<1, 256, bytes>>>(values, count);
    printf("with it: %s\n", cudaGetErrorName(cudaDeviceSynchronize()));

    const bool reversed = values[0] == count - 1;
    cudaFree(values);
    return !reversed;
}
