"""NVIDIA's compilers: NVRTC, nvcc and ptxas."""
