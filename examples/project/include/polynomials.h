#pragma once

// Replaces each of the `n` device floats with the polynomial's value there. The highest coefficient comes first.
void evaluate(const float* coefficients, int count, float* points, int n);

#ifdef __CUDACC__
__device__ float horner(const float* coefficients, int count, float x);
#endif
