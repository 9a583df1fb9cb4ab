// For the loops that test a gang's worth of shadow memory at once.
#pragma once

// Compiles a function for each width of vector, and picks one when the library is loaded.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define CUDAEMU_VECTORIZED [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), gnu::flatten]]
#else
#define CUDAEMU_VECTORIZED
#endif
