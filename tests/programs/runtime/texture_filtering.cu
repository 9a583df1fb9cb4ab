// The exact bits of filtered reads: each line is a hash of 2048 random samples of random texels.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <vector>

enum Fetch { k1D, k2D, k3D, kLayered1D, kLayered2D, kCube, kCubeLayered, kLevel, kGather, kOffset, kInteger };

constexpr int kSamples = 2048;

__global__ void sample(cudaTextureObject_t t, Fetch fetch, const float4 *points, float4 *out) {
    auto [x, y, z, w] = points[blockIdx.x * blockDim.x + threadIdx.x];
    float4 r = {};
    if (fetch == k1D) r = tex1D<float4>(t, x);
    if (fetch == k2D) r = tex2D<float4>(t, x, y);
    if (fetch == k3D) r = tex3D<float4>(t, x, y, z);
    if (fetch == kLayered1D) r = tex1DLayered<float4>(t, x, int(w));
    if (fetch == kLayered2D) r = tex2DLayered<float4>(t, x, y, int(w));
    if (fetch == kCube) r = texCubemap<float4>(t, x - 0.5f, y - 0.5f, z - 0.5f);
    if (fetch == kCubeLayered) r = texCubemapLayered<float4>(t, x - 0.5f, y - 0.5f, z - 0.5f, int(w));
    if (fetch == kLevel) r = tex2DLod<float4>(t, x, y, w);
    if (fetch == kGather) r = tex2Dgather<float4>(t, x, y, 1);
    if (fetch == kOffset)
        asm("tex.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %6}], {3, -2};"
            : "=f"(r.x), "=f"(r.y), "=f"(r.z), "=f"(r.w)
            : "l"(t), "f"(x), "f"(y));
    if (fetch == kInteger)
        asm("tex.2d.v4.f32.s32 {%0, %1, %2, %3}, [%4, {%5, %6}];"
            : "=f"(r.x), "=f"(r.y), "=f"(r.z), "=f"(r.w)
            : "l"(t), "r"(int(w)), "r"(int(x)));
    out[blockIdx.x * blockDim.x + threadIdx.x] = r;
}

unsigned state;
unsigned random_bits() { return (state = state * 1664525 + 1013904223) >> 8; }
float between(float low, float high) { return float(low + (high - low) * double(random_bits()) / (1 << 24)); }

struct Case {
    Fetch fetch;
    cudaExtent extent;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float4>();
    unsigned flags = 0, levels = 1;
    cudaTextureAddressMode address = cudaAddressModeClamp;
    cudaTextureFilterMode filter = cudaFilterModeLinear;
    int normalized = 0, srgb = 0, seamless = 0;
    cudaResourceViewDesc view = {};
};

void fill(cudaArray_t array) {
    cudaMemcpy3DParms copy = {};
    cudaChannelFormatDesc f;
    cudaArrayGetInfo(&f, &copy.extent, nullptr, array);
    auto &[width, height, depth] = copy.extent;
    height = std::max<size_t>(height, 1), depth = std::max<size_t>(depth, 1);
    size_t row = width * (f.x + f.y + f.z + f.w) / 8;
    std::vector<unsigned> words(row * height * depth / 4 + 1);
    for (unsigned &word : words) {
        word = random_bits() << 16;
        word |= random_bits() >> 8;
        // Floats stay finite, and within a few powers of two of each other.
        if (f.f == cudaChannelFormatKindFloat) word = f.x == 32 ? (word & 0x83ffffff) | 0x3c000000 : (word & 0x8fff8fff) | 0x30003000;
    }
    copy.srcPtr = {words.data(), row, width, height}, copy.dstArray = array, copy.kind = cudaMemcpyHostToDevice;
    cudaMemcpy3D(&copy);
}

void run(const char *name, Case c) {
    state = 1;
    cudaMipmappedArray_t mipmap;
    cudaArray_t array;
    cudaResourceDesc resource = {c.levels > 1 ? cudaResourceTypeMipmappedArray : cudaResourceTypeArray};
    if (c.levels > 1) {
        cudaMallocMipmappedArray(&mipmap, &c.format, c.extent, c.levels, c.flags);
        for (unsigned level = 0; level < c.levels; level++) cudaGetMipmappedArrayLevel(&array, mipmap, level), fill(array);
        resource.res.mipmap.mipmap = mipmap;
    } else {
        cudaMalloc3DArray(&array, &c.format, c.extent, c.flags), fill(array);
        resource.res.array.array = array;
    }
    auto read = c.format.f == cudaChannelFormatKindFloat ? cudaReadModeElementType : cudaReadModeNormalizedFloat;
    cudaTextureDesc description = {{c.address, c.address, c.address}, c.filter, read, c.srgb, {0.3f, -0.7f, 1.7f, 0.1f},
                                   c.normalized, 0, c.filter, 0.25f, 0, 9, 0, c.seamless};
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &description, c.view.width ? &c.view : nullptr);

    float4 *points, *out;
    cudaMallocManaged(&points, kSamples * sizeof(float4));
    cudaMallocManaged(&out, kSamples * sizeof(float4));
    auto along = [&](size_t size) { return between(-0.25f, 1.25f) * (c.normalized ? 1 : size); };
    for (int i = 0; i < kSamples; i++) points[i] = {along(c.extent.width), along(c.extent.height), along(c.extent.depth), between(-1, 5)};
    sample<<<kSamples / 128, 128>>>(texture, c.fetch, points, out);
    cudaDestroyTextureObject(texture);
    cudaDeviceSynchronize();
    unsigned hash = 2166136261u;
    for (size_t i = 0; i < kSamples * sizeof(float4); i++) hash = (hash ^ ((unsigned char *)out)[i]) * 16777619u;
    printf("%s, %zu x %zu x %zu, %d bits of kind %d, address mode %d: %s %08x\n", name, c.extent.width, c.extent.height,
           c.extent.depth, c.format.x, c.format.f, c.address, cudaGetErrorName(cudaGetLastError()), hash);
}

int main() {
    const auto point = cudaFilterModePoint, linear = cudaFilterModeLinear;
    const auto wrap = cudaAddressModeWrap, clamp = cudaAddressModeClamp, border = cudaAddressModeBorder;
    const auto floats = cudaCreateChannelDesc<float4>(), bytes = cudaCreateChannelDesc<uchar4>();
    for (auto format : {floats, cudaCreateChannelDescHalf2(), bytes, cudaCreateChannelDesc<char2>(),
                        cudaCreateChannelDesc<ushort1>(), cudaCreateChannelDesc<short4>()}) {
        run("point", {k2D, {13, 7}, format, 0, 1, border, point});
        run("linear", {k2D, {13, 7}, format, 0, 1, border});
        run("levels", {kLevel, {22, 13}, format, 0, 4, clamp, linear, 1});
        if (format.x != 32) run("volume", {k3D, {5, 6, 7}, format});
    }
    for (auto address : {wrap, clamp, cudaAddressModeMirror, border}) {
        run("normalized", {k2D, {1000, 37}, floats, 0, 1, address, linear, 1});
        run("normalized volume", {k3D, {5, 6, 7}, bytes, 0, 1, address, linear, 1});
        run("row", {k1D, {50}, floats, 0, 1, address});
        run("layered rows", {kLayered1D, {9, 0, 3}, floats, cudaArrayLayered, 1, address});
        run("layers", {kLayered2D, {9, 5, 3}, floats, cudaArrayLayered, 1, address});
        run("cube", {kCube, {4, 4, 6}, floats, cudaArrayCubemap, 1, address, linear, 1});
        run("gather", {kGather, {9, 5}, bytes, cudaArrayTextureGather, 1, address, point, 1});
        run("offsets", {kOffset, {9, 5}, floats, 0, 1, address, linear, 1});
        run("integers", {kInteger, {3, 3}, floats, 0, 1, address, point});
        run("integers, normalized", {kInteger, {3, 3}, floats, 0, 1, address, point, 1});
    }
    for (size_t width : {4096, 8192, 8193, 16384, 16385, 32768, 65536, 131072})
        run("long row", {k1D, {width}, bytes, 0, 1, wrap, linear, 1});
    run("long rows", {k2D, {40000, 100}, bytes, 0, 1, wrap, linear, 1});
    run("seamless cube", {kCube, {4, 4, 6}, floats, cudaArrayCubemap, 1, wrap, linear, 1, 0, 1});
    run("cubes", {kCubeLayered, {4, 4, 12}, floats, cudaArrayCubemap | cudaArrayLayered, 1, clamp, point, 1});
    run("nearest level", {kLevel, {22, 13}, floats, 0, 4, clamp, point, 1});
    run("sRGB", {k2D, {32, 32}, bytes, 0, 1, clamp, point, 0, 1});
    run("view of levels", {kLevel, {22, 13}, floats, 0, 4, clamp, linear, 1, 0, 0, {cudaResViewFormatFloat4, 22, 13, 0, 1, 2}});
    run("view of layers", {kLayered2D, {9, 5, 4}, bytes, cudaArrayLayered, 1, clamp, linear, 0, 0, 0,
                           {cudaResViewFormatSignedShort2, 9, 5, 4, 0, 0, 1, 2}});
}
