#include "runtime/bulk/transfer.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <string>
#include <vector>

#include "runtime/device_calls.h"

namespace cudaemu {
namespace {

using engine::DeviceThread;
using engine::FaultKind;

constexpr uint32_t kMaxBulkSize = 1 << 20;  // More than any shared memory.

template <class Integer>
Integer combine_integers(Reduction reduction, Integer old, Integer value) {
    using Unsigned = std::make_unsigned_t<Integer>;
    switch (reduction) {
        case Reduction::min:
            return std::min(old, value);
        case Reduction::max:
            return std::max(old, value);
        case Reduction::inc:
            return old >= value ? 0 : old + 1;
        case Reduction::dec:
            return old == 0 || old > value ? value : Unsigned(old) - 1;
        case Reduction::bit_and:
            return old & value;
        case Reduction::bit_or:
            return old | value;
        case Reduction::bit_xor:
            return old ^ value;
        default:
            return Unsigned(old) + Unsigned(value);
    }
}

// f16 or bf16.
template <int kFractionBits>
struct Half {
    static constexpr int kOne = 1 << kFractionBits, kInfinity = 0x8000 - kOne, kBias = kInfinity / kOne / 2;

    static double decode(uint16_t bits) {
        const int size = bits & 0x7fff, exponent = std::max(size / kOne, 1);
        const double finite = std::ldexp(size - (exponent - 1) * kOne, exponent - kBias - kFractionBits);
        return std::copysign(size > kInfinity ? NAN : size == kInfinity ? INFINITY : finite, bits >> 15 ? -1 : 1);
    }

    static uint16_t encode(double value) {
        if (std::isnan(value)) return 0x7fff;
        const int exponent = std::clamp(std::ilogb(value), 1 - kBias, kBias + 1);
        const double significand = std::nearbyint(std::ldexp(std::fabs(value), kFractionBits - exponent));
        const double size = std::min<double>((exponent + kBias - 1) * kOne + significand, kInfinity);
        return std::signbit(value) << 15 | static_cast<uint16_t>(size);
    }

    static uint16_t combine(Reduction reduction, uint16_t old, uint16_t value) {
        const double a = decode(old), b = decode(value);
        if (reduction == Reduction::add) return encode(a + b);
        if (a == b) return reduction == Reduction::min ? old | value : old & value;  // -0 is below +0.
        return encode(reduction == Reduction::min ? std::fmin(a, b) : std::fmax(a, b));
    }
};

float flush(float value) { return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0f, value) : value; }

template <bool kFlushes>
float add_floats(Reduction, float old, float value) {
    const float sum = kFlushes ? flush(flush(old) + flush(value)) : old + value;
    return std::isnan(sum) ? std::bit_cast<float>(0x7fffffff) : sum;
}

double add_doubles(Reduction, double old, double value) {
    return std::isnan(value) ? value : std::isnan(old) ? old : old + value;
}

template <class Element>
void reduce(std::byte* target, std::span<const std::byte> bytes, Reduction reduction,
            Element (*combine)(Reduction, Element, Element)) {
    for (size_t at = 0; at < bytes.size(); at += sizeof(Element)) {
        const std::atomic_ref element(*reinterpret_cast<Element*>(target + at));
        Element value, old = element.load();
        std::memcpy(&value, &bytes[at], sizeof value);
        while (!element.compare_exchange_weak(old, combine(reduction, old, value))) continue;
    }
}

void reduce(DeviceThread& thread, std::byte* target, std::span<const std::byte> bytes, Reduction reduction,
            ElementType type) {
    const auto of_floats = [&](auto combine, Reduction last_allowed) {
        if (reduction > last_allowed)
            thread.fail(FaultKind::illegal_instruction, "illegal-instruction", "a reduction that its type lacks");
        reduce(target, bytes, reduction, combine);
    };
    switch (type) {
        case ElementType::u32:
            return reduce(target, bytes, reduction, combine_integers<uint32_t>);
        case ElementType::s32:
            return reduce(target, bytes, reduction, combine_integers<int32_t>);
        case ElementType::u64:
            return reduce(target, bytes, reduction, combine_integers<uint64_t>);
        case ElementType::s64:
            return reduce(target, bytes, reduction, combine_integers<int64_t>);
        case ElementType::f16:
            return of_floats(Half<10>::combine, Reduction::max);
        case ElementType::bf16:
            return of_floats(Half<7>::combine, Reduction::max);
        case ElementType::f32:
        case ElementType::tf32:
            return of_floats(add_floats<false>, Reduction::add);
        case ElementType::f32_ftz:
        case ElementType::tf32_ftz:
            return of_floats(add_floats<true>, Reduction::add);
        case ElementType::f64:
            return of_floats(add_doubles, Reduction::add);
        default:
            thread.fail(FaultKind::illegal_instruction, "illegal-instruction", "a reduction of 8- or 16-bit integers");
    }
}

void copy_in_bulk(DeviceThread& thread, const std::byte* arguments, std::byte*) {
    struct Request {
        uint64_t target, source;
        uint32_t size;
        Reduction reduction;
        ElementType type;
    };
    const auto request = arguments_as<Request>(arguments);
    require_aligned(thread, request.target, kBulkChunk, "a bulk copy's destination");
    require_aligned(thread, request.source, kBulkChunk, "a bulk copy's source");
    require_aligned(thread, request.size, kBulkChunk, "a bulk copy's size");
    std::vector<std::byte> bytes(std::min(request.size, kMaxBulkSize));
    thread.read(request.source, bytes.data(), bytes.size());
    deliver(thread, request.target, bytes, request.reduction, request.type);
}

const DeviceCallDefinition copy_call("cudaemu_copy_in_bulk", copy_in_bulk);

}  // namespace

void deliver(DeviceThread& thread, uint64_t address, std::span<const std::byte> bytes, Reduction reduction,
             ElementType type) {
    if (reduction == Reduction::none) return thread.write(address, bytes.data(), bytes.size());
    if (!bytes.empty()) reduce(thread, thread.update(address, bytes.size()), bytes, reduction, type);
}

void require_aligned(DeviceThread& thread, uint64_t value, uint32_t alignment, const char* what) {
    if (value % alignment != 0)
        thread.fail(FaultKind::misaligned_address, "misaligned",
                    std::string(what) + " is " + std::to_string(value % alignment) + " past a multiple of " +
                        std::to_string(alignment) + " bytes");
}

}  // namespace cudaemu
