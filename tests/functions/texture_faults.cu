// Makes the mistake that its argument names, and prints the status.
#include <cstdio>
#include <string>

__global__ void fetch(cudaTextureObject_t texture, int index, int* out) { *out = tex1Dfetch<int>(texture, index); }
__global__ void store(cudaSurfaceObject_t surface, int x) { surf1Dwrite(1, surface, x); }

int main(int, char** arguments) {
    const std::string mistake = arguments[1];
    int *memory, *out;
    cudaMalloc(&memory, 64);
    cudaMallocManaged(&out, 4);
    cudaMemset(memory, 1, 64);
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {memory, cudaCreateChannelDesc<int>(), 128};
    cudaTextureDesc description = {};
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &description, nullptr);

    if (mistake == "handle") fetch<<<1, 1>>>(0, 0, out);
    if (mistake == "size") fetch<<<1, 1>>>(texture, 16, out);
    if (mistake == "freed") cudaFree(memory), fetch<<<1, 1>>>(texture, 0, out);
    if (mistake == "elements") {
        const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
        resource = {cudaResourceTypeArray};
        cudaMallocArray(&resource.res.array.array, &format, 8, 0, cudaArraySurfaceLoadStore);
        cudaSurfaceObject_t surface;
        cudaCreateSurfaceObject(&surface, &resource);
        store<<<1, 1>>>(surface, 1);
    }
    // Enough objects for their handles to be reused, each destroyed while its launch is queued.
    for (int i = 0; mistake == "none" && i < 10000; i++) {
        cudaCreateTextureObject(&texture, &resource, &description, nullptr);
        fetch<<<1, 1>>>(texture, 15, out);
        cudaDestroyTextureObject(texture);
    }
    printf("%s", cudaGetErrorName(cudaDeviceSynchronize()));
    return mistake == "none" && *out != 0x01010101;
}
