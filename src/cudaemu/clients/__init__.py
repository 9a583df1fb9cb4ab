"""Lets other Python libraries, such as Numba, Triton and cuda.core, find cudaemu's driver in place of NVIDIA's."""
