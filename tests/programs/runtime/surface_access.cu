// Surface reads of every width at and beyond the edges, formatted stores, reductions, layers, volumes and size queries.
#include <cstdio>

constexpr auto clamped = cudaBoundaryModeClamp, zeroed = cudaBoundaryModeZero;

__global__ void edges(cudaSurfaceObject_t s) {
    for (int x : {-8, 0, 8, 16, 24})
        printf("x %d: %x %x, %x %x, %llx %llx\n", x, surf2Dread<unsigned char>(s, x + 1, 1, clamped),
               surf2Dread<unsigned short>(s, x + 2, 1, zeroed), surf2Dread<int>(s, x, -1, clamped),
               surf2Dread<int>(s, x, 1, zeroed), surf2Dread<long long>(s, x, 1, clamped),
               surf2Dread<long long>(s, x, 1, zeroed));
    char4 bytes = surf2Dread<char4>(s, 4, 2);
    int4 words = surf2Dread<int4>(s, 0, 2);
    printf("vectors: %x %x, %x %x\n", bytes.x, bytes.w, words.x, words.w);
    int width, height;
    asm("suq.width.b32 %0, [%1];" : "=r"(width) : "l"(s));
    asm("suq.height.b32 %0, [%1];" : "=r"(height) : "l"(s));
    printf("size: %d x %d\n", width, height);
}

__global__ void change(cudaSurfaceObject_t words, cudaSurfaceObject_t bytes) {
    asm volatile("sured.b.add.2d.u32.trap [%0, {4, 0}], 5;" ::"l"(words));
    asm volatile("sured.b.min.2d.s32.trap [%0, {8, 0}], %1;" ::"l"(words), "r"(-int(threadIdx.x)));
    if (threadIdx.x) return;
    surf2Dwrite(7, words, 100, 100, clamped);
    surf2Dwrite(short2{-1, 2}, words, 0, 1);
    asm volatile("sust.p.2d.v4.b32.trap [%0, {1, 0}], {300, 2, 0, 4};" ::"l"(bytes));
}

__global__ void slices(cudaSurfaceObject_t layers, cudaSurfaceObject_t volume) {
    surf2DLayeredwrite(surf3Dread<int>(volume, 4, 1, 1), layers, 8, 2, 1);
    printf("beyond the last slice: %x %x\n", surf2DLayeredread<int>(layers, 0, 0, 5, clamped),
           surf3Dread<int>(volume, 0, 0, 5, zeroed));
}

__global__ void outside(cudaSurfaceObject_t s) { surf2Dwrite(1, s, 20, 0); }

struct Surface {
    cudaSurfaceObject_t object;
    cudaMemcpy3DParms copy = {};
    unsigned char host[120];

    Surface(cudaChannelFormatDesc format, size_t depth = 0, unsigned flags = 0) {
        for (int i = 0; i < 120; i++) host[i] = i;
        cudaMalloc3DArray(&copy.dstArray, &format, {5, 3, depth}, flags | cudaArraySurfaceLoadStore);
        copy.srcPtr = {host, 20, 5, 3}, copy.extent = {5, 3, depth ? depth : 1}, copy.kind = cudaMemcpyDefault;
        cudaMemcpy3D(&copy);
        cudaResourceDesc resource = {cudaResourceTypeArray, {{copy.dstArray}}};
        cudaCreateSurfaceObject(&object, &resource);
    }

    void show() {
        int words[30];
        cudaMemcpy3DParms back = {copy.dstArray, {}, {}, nullptr, {}, {words, 20, 5, 3}, copy.extent, cudaMemcpyDefault};
        cudaMemcpy3D(&back);
        for (size_t i = 15 * (copy.extent.depth - 1); i < 15 * copy.extent.depth; i++) printf("%x ", words[i]);
        printf("\n");
    }
};

int main() {
    auto integers = cudaCreateChannelDesc<int>();
    Surface words(integers), bytes(cudaCreateChannelDesc<uchar4>());
    Surface layers(integers, 2, cudaArrayLayered), volume(integers, 2);
    edges<<<1, 1>>>(words.object);
    change<<<1, 64>>>(words.object, bytes.object);
    slices<<<1, 1>>>(layers.object, volume.object);
    cudaDeviceSynchronize();
    words.show(), bytes.show(), layers.show();
    outside<<<1, 1>>>(words.object);
    printf("outside: %s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
