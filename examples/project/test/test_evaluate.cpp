#include <cuda_runtime.h>

#include <cstdio>

#include "polynomials.h"

int main() {
    const int n = 300;
    float *coefficients, *points;
    if (cudaMallocManaged(&coefficients, 3 * sizeof(float)) || cudaMallocManaged(&points, n * sizeof(float))) return 1;
    coefficients[0] = 2, coefficients[1] = -3, coefficients[2] = 5;
    for (int i = 0; i < n; i++) points[i] = i;

    evaluate(coefficients, 3, points, n);
    if (cudaDeviceSynchronize()) return 1;

    int wrong = 0;
    for (int i = 0; i < n; i++) wrong += points[i] != 2 * i * i - 3 * i + 5;
    printf("%d of %d wrong\n", wrong, n);
    cudaFree(coefficients);
    cudaFree(points);
    return wrong != 0;
}
