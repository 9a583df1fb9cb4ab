#include "polynomials.h"

__global__ void evaluate_each(const float* coefficients, int count, float* points, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) points[i] = horner(coefficients, count, points[i]);
}

void evaluate(const float* coefficients, int count, float* points, int n) {
    evaluate_each<<<(n + 127) / 128, 128>>>(coefficients, count, points, n);
}
