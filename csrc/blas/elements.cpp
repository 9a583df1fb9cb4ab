#include "blas/elements.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "runtime/error.h"

namespace cudaemu::blas {
namespace {

struct BFloat16 {
    uint16_t bits = 0;

    BFloat16() = default;
    explicit BFloat16(double value) {
        const auto wide = std::bit_cast<uint32_t>(static_cast<float>(value));
        bits = std::isnan(value) ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
    }
    explicit operator double() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

// Calls `use` with a zero of the C++ type.
template <class Use>
auto with_element(Type type, Use use) {
    switch (type) {
        case Type::f32:
            return use(float{});
        case Type::f64:
            return use(double{});
        case Type::f16:
            return use(_Float16{});
        case Type::bf16:
            return use(BFloat16{});
        case Type::c32:
            return use(std::complex<float>{});
        case Type::c64:
            return use(std::complex<double>{});
        case Type::i8:
            return use(int8_t{});
        case Type::i32:
            return use(int32_t{});
        case Type::i64:
            return use(int64_t{});
    }
    throw Unsupported("cuBLAS with cudaDataType " + std::to_string(static_cast<int>(type)));
}

template <class T>
constexpr bool is_complex = requires(T value) { value.imag(); };

}  // namespace

size_t size_of(Type type) {
    return with_element(type, [](auto zero) { return sizeof zero; });
}

Number load(Type type, const void* element) {
    return with_element(type, [&]<class T>(T value) -> Number {
        std::memcpy(&value, element, sizeof value);
        if constexpr (is_complex<T>)
            return value;
        else
            return static_cast<double>(value);
    });
}

void store(Type type, void* element, Number number) {
    with_element(type, [&]<class T>(T value) {
        if constexpr (is_complex<T>)
            value = T(number);
        else if constexpr (std::is_same_v<T, int8_t>)
            value = std::lrint(std::fmin(std::fmax(number.real(), INT8_MIN), INT8_MAX));
        else if constexpr (std::is_integral_v<T>)
            value = static_cast<T>(std::llrint(number.real()));
        else
            value = T(number.real());
        std::memcpy(element, &value, sizeof value);
    });
}

}  // namespace cudaemu::blas
