"""Math functions and costly instructions, on arrays that stay in the cache."""

import time

import numpy as np

import cudaemu

COUNT = 1 << 16
SOURCE = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
__global__ void apply(const TYPE* a, const TYPE* b, TYPE* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    TYPE x = a[i], y = b[i];
    out[i] = EXPRESSION;
}
"""
DTYPES = {"float": "f4", "double": "f8", "int": "i4", "long": "i8", "half": "f2"}
FUNCTIONS = ("exp(x)", "log(x)", "sin(x)", "tanh(x)", "erf(x)", "pow(x, y)", "atan2(x, y)", "rsqrt(x)", "x / y")
EXPRESSIONS = (
    *(f"{type}: {function}" for type in ("float", "double") for function in FUNCTIONS),
    *("float: x + y", "float: fmax(x, y)", "float: round(x)", "float: (int)x", "float: fmod(x, y)"),
    *("int: x / y", "int: x % n", "long: x / y", "long: x % 1000003", "half: x * y + x"),
)


class Expressions:
    params = (EXPRESSIONS, ["", "--use_fast_math"])
    param_names = ("expression", "option")
    unit = "nanoseconds"

    def setup(self, expression, option):
        type, text = expression.split(": ")
        source = SOURCE.replace("TYPE", type).replace("EXPRESSION", text)
        self.kernel = cudaemu.compile(source, options=option.split())["apply"]
        limit = 10 if DTYPES[type][0] == "f" else 1 << 30
        inputs = np.random.default_rng(0).uniform(1, limit, (3, COUNT)).astype(DTYPES[type])
        self.arrays = [cudaemu.to_device(array) for array in inputs]

    def track_time_per_element(self, expression, option):
        times, end = [], time.perf_counter() + 0.5  # Long enough for the tuner to settle.
        while (start := time.perf_counter()) < end:
            self.kernel[COUNT // 256, 256](*self.arrays, 1001)
            cudaemu.cudaDeviceSynchronize()
            times.append(time.perf_counter() - start)
        return min(times) / COUNT * 1e9
