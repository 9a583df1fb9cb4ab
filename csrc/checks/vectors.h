// For the loops that test a gang's worth of shadow memory at once.
//
// They use arithmetic and sign bits instead of comparisons, which compile well for every width of machine vector.
#pragma once

#include <cstdint>
#include <cstring>

// Compiles a function for each width of vector, and picks one when the library is loaded.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define CUDAEMU_VECTORIZED [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")]]
#else
#define CUDAEMU_VECTORIZED
#endif

// A vector is only ever passed to a function that is inlined.
#define CUDAEMU_INLINE [[gnu::always_inline]] inline
#pragma GCC diagnostic ignored "-Wpsabi"

namespace cudaemu::checks {

constexpr int64_t kVectorLength = 8;
using Vector [[gnu::vector_size(kVectorLength * sizeof(int64_t))]] = int64_t;

constexpr Vector kIndices = {0, 1, 2, 3, 4, 5, 6, 7};

CUDAEMU_INLINE Vector load_vector(const uint64_t* from) {
    Vector vector;
    std::memcpy(&vector, from, sizeof vector);
    return vector;
}

CUDAEMU_INLINE void store_vector(uint64_t* to, const Vector& vector) { std::memcpy(to, &vector, sizeof vector); }

// Each element is all ones or zero.
CUDAEMU_INLINE Vector signs_of(const Vector& vector) { return vector >> 63; }
CUDAEMU_INLINE Vector bits_at(uint64_t bits, const Vector& positions) {
    return -((Vector{} + static_cast<int64_t>(bits)) >> positions & 1);
}

CUDAEMU_INLINE Vector blend(const Vector& mask, const Vector& chosen, const Vector& other) {
    return (mask & chosen) | (~mask & other);
}

CUDAEMU_INLINE int64_t or_of(const Vector& vector) {
    Vector all = vector | __builtin_shufflevector(vector, vector, 4, 5, 6, 7, 0, 1, 2, 3);
    all |= __builtin_shufflevector(all, all, 2, 3, 0, 1, 6, 7, 4, 5);
    return all[0] | all[1];
}

}  // namespace cudaemu::checks
