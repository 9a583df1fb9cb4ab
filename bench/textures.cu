// Prints the nanoseconds that one kind of fetch takes, in the best of several launches.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>

constexpr int kSize = 1024;

template <int Dimensions>
__global__ void shift(cudaTextureObject_t texture, const float* in, float* out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * kSize + x;
    if (Dimensions == 0) out[i] = in[i];
    if (Dimensions == 1) out[i] = tex1Dfetch<float>(texture, i);
    if (Dimensions == 2) out[i] = tex2D<float>(texture, x + 0.8f, y + 0.3f);
}

int main(int, char** arguments) {
    const std::string kind = arguments[1];
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    const size_t row = kSize * sizeof(float);
    float *in, *out;
    cudaMalloc(&in, kSize * row);
    cudaMalloc(&out, kSize * row);
    cudaMemset(in, 0x3f, kSize * row);

    cudaResourceDesc resource = {cudaResourceTypePitch2D};
    resource.res.pitch2D = {in, format, kSize, kSize, row};
    if (kind == "linear-memory")
        resource.resType = cudaResourceTypeLinear, resource.res.linear = {in, format, kSize * row};
    cudaTextureDesc description = {};
    description.filterMode = kind == "filtered" ? cudaFilterModeLinear : cudaFilterModePoint;
    cudaTextureObject_t texture;
    cudaCreateTextureObject(&texture, &resource, &description, nullptr);

    const auto kernel = kind == "load" ? shift<0> : kind == "linear-memory" ? shift<1> : shift<2>;
    double best = 1e18;
    for (int repeat = 0; repeat < 15; repeat++) {
        const auto start = std::chrono::steady_clock::now();
        kernel<<<dim3(kSize / 32, kSize / 8), dim3(32, 8)>>>(texture, in, out);
        if (cudaDeviceSynchronize()) return 1;
        best =
            std::min(best, std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count());
    }
    printf("%.2f\n", best / (kSize * kSize));
}
