#include "polynomials.h"

__device__ float horner(const float* coefficients, int count, float x) {
    float value = 0;
    for (int i = 0; i < count; i++) value = value * x + coefficients[i];
    return value;
}
