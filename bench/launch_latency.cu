// Prints the microseconds that an empty launch and its synchronisation take, as the best of several batches.
#include <algorithm>
#include <chrono>
#include <cstdio>

__global__ void empty() {}

int main() {
    const int batches = 20, launches = 10000;
    double best = 1e9;
    for (int batch = 0; batch < batches; batch++) {
        const auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < launches; i++) {
            empty<<<1, 1>>>();
            cudaDeviceSynchronize();
        }
        const std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
        best = std::min(best, elapsed.count() / launches);
    }
    printf("%f\n", best);
    return cudaGetLastError();
}
