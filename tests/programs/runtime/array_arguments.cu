// Which arrays, copies, textures and surfaces the runtime accepts, and the status of those that it refuses.
#include <cstdio>

cudaError_t show(const char *what, cudaError_t status) {
    printf("%s: %s\n", what, cudaGetErrorName(status));
    cudaGetLastError();
    return status;
}
#define SHOW(call) show(#call, call)

const cudaChannelFormatDesc f32 = {32, 0, 0, 0, cudaChannelFormatKindFloat};

cudaArray_t make(cudaExtent extent, unsigned flags = 0, cudaChannelFormatDesc f = f32) {
    cudaArray_t array = nullptr;
    printf("%zu x %zu x %zu, flags %u, bits %d %d %d %d, kind %d", extent.width, extent.height, extent.depth, flags, f.x,
           f.y, f.z, f.w, f.f);
    show("", cudaMalloc3DArray(&array, &f, extent, flags));
    return array;
}

void allocations() {
    for (cudaExtent extent : {cudaExtent{0, 0, 0}, {0, 4, 0}, {4, 0, 4}, {131072, 0, 0}, {131073, 0, 0}, {4, 65537, 0},
                              {16385, 1, 1}, {1, 1, 32768}, {1, 1, 32769}})
        make(extent);
    for (unsigned flags : {1, 4, 5, 8, 9, 16})
        for (cudaExtent extent : {cudaExtent{4, 0, 0}, {4, 4, 0}, {4, 0, 6}, {4, 4, 6}, {4, 5, 6}, {4, 4, 12}})
            make(extent, flags);
    make({4, 4, 2049}, 1);
    for (int kind = 0; kind < 4; kind++)
        for (cudaChannelFormatDesc f : {cudaChannelFormatDesc{8}, {16, 16}, {32, 32, 32}, {8, 16}, {64}, {0}, {8, 0, 8}})
            make({4, 4, 0}, 0, {f.x, f.y, f.z, f.w, cudaChannelFormatKind(kind)});
    cudaArray_t array;
    SHOW(cudaMallocArray(&array, &f32, 4, 4, cudaArrayLayered));
    SHOW(cudaMallocArray(&array, nullptr, 4, 4));
    SHOW(cudaMallocArray(nullptr, &f32, 4, 4));
    SHOW(cudaFreeArray(nullptr));
    SHOW(cudaArrayGetInfo(nullptr, nullptr, nullptr, nullptr));
    for (unsigned levels : {0, 2, 9}) {
        cudaMipmappedArray_t mipmap;
        printf("%u levels", levels);
        if (show("", cudaMallocMipmappedArray(&mipmap, &f32, {10, 3, 5}, levels, cudaArrayLayered))) continue;
        cudaExtent e;
        for (unsigned level = 0; !SHOW(cudaGetMipmappedArrayLevel(&array, mipmap, level)); level++) {
            cudaArrayGetInfo(nullptr, &e, nullptr, array);
            printf("  %zu x %zu x %zu\n", e.width, e.height, e.depth);
        }
        SHOW(cudaFreeMipmappedArray(mipmap));
    }
}

void copies() {
    const cudaMemcpyKind in = cudaMemcpyHostToDevice, out = cudaMemcpyDeviceToHost;
    float host[64], back[12] = {};
    for (int i = 0; i < 64; i++) host[i] = i;
    cudaArray_t a = make({4, 3, 0}), b = make({4, 3, 0}), volume = make({4, 3, 2});
    SHOW(cudaMemcpy2DToArray(a, 0, 0, host, 16, 16, 3, out));
    SHOW(cudaMemcpy2DToArray(a, 0, 0, host, 8, 16, 3, in));
    SHOW(cudaMemcpy2DToArray(a, 0, 1, host, 16, 16, 3, in));
    SHOW(cudaMemcpy2DToArray(a, 2, 0, host, 16, 8, 3, in));
    SHOW(cudaMemcpy2DToArray(a, 0, 0, host, 16, 6, 3, in));
    SHOW(cudaMemcpy2DToArray(a, 0, 0, host, 16, 0, 3, in));
    SHOW(cudaMemcpy2DToArray(nullptr, 0, 0, host, 16, 16, 3, in));
    SHOW(cudaMemcpy2DToArray(volume, 0, 0, host, 16, 16, 3, in));
    SHOW(cudaMemcpyToArray(a, 0, 0, host, 52, in));
    SHOW(cudaMemcpyToArray(a, 0, 0, host, 48, cudaMemcpyDefault));
    SHOW(cudaMemcpyToArray(a, 8, 0, host + 20, 28, in));
    SHOW(cudaMemcpyArrayToArray(b, 0, 0, a, 0, 0, 48));
    SHOW(cudaMemcpy2DArrayToArray(b, 8, 1, a, 0, 0, 8, 2));
    SHOW(cudaMemcpy2DArrayToArray(b, 8, 1, a, 0, 0, 8, 2, in));
    SHOW(cudaMemcpyFromArray(back, b, 4, 0, 44, out));
    for (float value : back) printf(" %g", value);

    cudaMemcpy3DParms p = {};
    p.srcPtr = {host, 16, 4, 3}, p.dstArray = volume, p.extent = {4, 3, 2}, p.kind = in;
    show("\nfill a volume", cudaMemcpy3D(&p));
    p.dstPos.x = 1;
    show("past its edge", cudaMemcpy3D(&p));
    p.dstPtr = p.srcPtr, p.dstPos.x = 0;
    show("both an array and a pointer", cudaMemcpy3D(&p));
    p = {volume, {1, 1, 0}, {}, nullptr, {0, 0, 0}, {back, 12, 3, 2}, {2, 2, 2}, out};
    show("read part of it", cudaMemcpy3D(&p));
    for (float value : back) printf(" %g", value);
    for (size_t x : {1, 4}) {
        float row[16] = {};
        p.dstPos.x = x, p.dstPtr = {row, 64, 16, 1}, p.extent = {1, 1, 1};
        show("\nread one element to an offset", cudaMemcpy3D(&p));
        for (int i = 0; i < 5; i++) printf(" %g", row[i]);
    }
    printf("\n");
}

void texture(const char *what, cudaResourceDesc resource, cudaTextureDesc description = {}) {
    cudaTextureObject_t object;
    if (show(what, cudaCreateTextureObject(&object, &resource, &description, nullptr))) return;
    cudaGetTextureObjectTextureDesc(&description, object);
    cudaGetTextureObjectResourceDesc(&resource, object);
    printf("  type %d, address %d, filter %d, read %d, normalized %d\n", resource.resType, description.addressMode[0],
           description.filterMode, description.readMode, description.normalizedCoords);
    cudaDestroyTextureObject(object);
}

cudaResourceDesc of(cudaArray_t array) { return {cudaResourceTypeArray, {{array}}}; }

void objects() {
    cudaTextureDesc filtered = {}, normalized = {}, bad_mode = {{cudaTextureAddressMode(7)}};
    filtered.filterMode = cudaFilterModeLinear;
    normalized.readMode = cudaReadModeNormalizedFloat;
    cudaArray_t floats = make({4, 4, 0}), bytes = make({4, 4, 0}, 0, cudaCreateChannelDesc<unsigned char>());
    texture("filtered floats", of(floats), filtered);
    texture("normalized floats", of(floats), normalized);
    texture("filtered bytes", of(bytes), filtered);
    texture("normalized bytes", of(bytes), normalized);
    texture("address mode 7", of(floats), bad_mode);
    texture("no array", of(nullptr));
    texture("resource type 9", {cudaResourceType(9)});
    char *memory;
    cudaMalloc(&memory, 4096);
    cudaResourceDesc linear = {cudaResourceTypeLinear}, pitched = {cudaResourceTypePitch2D};
    for (size_t size : {0, 6, 4096, 8192}) linear.res.linear = {memory, f32, size}, texture("linear", linear, filtered);
    linear.res.linear = {nullptr, f32, 16};
    texture("linear, null", linear);
    for (size_t pitch : {32, 48, 64}) pitched.res.pitch2D = {memory, f32, 10, 4, pitch}, texture("pitched", pitched);
    pitched.res.pitch2D.devPtr = memory + 64;
    texture("pitched, misaligned", pitched);
    cudaSurfaceObject_t surface;
    cudaResourceDesc plain = of(floats);
    SHOW(cudaCreateSurfaceObject(&surface, &plain));
    linear.res.linear = {memory, f32, 16};
    SHOW(cudaCreateSurfaceObject(&surface, &linear));
    SHOW(cudaDestroyTextureObject(0));
    SHOW(cudaDestroyTextureObject(12345));
    SHOW(cudaDestroySurfaceObject(0));
    SHOW(cudaGetTextureObjectTextureDesc(&filtered, 12345));
}

int main() {
    allocations();
    copies();
    objects();
}
