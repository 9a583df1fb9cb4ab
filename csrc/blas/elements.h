// The types of cuBLAS's elements. They are values rather than template arguments, as the Ex calls have them.
#pragma once

#include <complex>
#include <cstddef>

namespace cudaemu::blas {

// Numbered as cudaDataType is.
enum class Type : int { f32, f64, f16, i8, c32, c64, i32 = 10, bf16 = 14, i64 = 24 };

// Holds any element exactly.
using Number = std::complex<double>;

// Throws Unsupported for any other cudaDataType.
size_t size_of(Type type);

inline Type real_part(Type type) { return type == Type::c32 ? Type::f32 : type == Type::c64 ? Type::f64 : type; }

Number load(Type type, const void* element);

// Rounds to nearest. i8 saturates, and wider integers wrap.
void store(Type type, void* element, Number value);

}  // namespace cudaemu::blas
