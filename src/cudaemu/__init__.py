"""Run real, unmodified CUDA on a CPU."""
