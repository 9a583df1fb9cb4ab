"""Every arithmetic form, run on the same operands by cudaemu and by a GPU. `record` writes what the GPU gave."""
