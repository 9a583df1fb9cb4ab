#include "runtime/texture/texel.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace cudaemu {
namespace {

using enum TexelFormat::Kind;

constexpr int kFloatDigits = 24, kHalfDigits = 11;
constexpr uint32_t kSign = 0x80000000, kInfinity = 0x7f800000;

// The linear value of each sRGB byte, in 65536ths. It is near the standard's curve, but not its rounding.
constexpr uint32_t kSrgb[256] = {
    0,     20,    40,    60,    80,    100,   120,   140,   160,   180,   200,   220,   240,   264,   288,   312,
    340,   368,   396,   428,   460,   492,   524,   560,   600,   636,   676,   720,   760,   804,   852,   896,
    944,   1000,  1048,  1104,  1160,  1216,  1272,  1328,  1392,  1456,  1520,  1584,  1648,  1720,  1792,  1864,
    1936,  2016,  2096,  2176,  2256,  2336,  2416,  2496,  2592,  2688,  2768,  2864,  2960,  3056,  3152,  3264,
    3360,  3456,  3584,  3680,  3776,  3904,  4000,  4128,  4256,  4352,  4480,  4608,  4736,  4864,  4992,  5120,
    5248,  5408,  5536,  5664,  5824,  5952,  6112,  6240,  6400,  6560,  6688,  6848,  7008,  7168,  7328,  7488,
    7680,  7808,  8000,  8192,  8320,  8512,  8704,  8896,  9088,  9280,  9472,  9664,  9856,  10048, 10240, 10432,
    10624, 10816, 11008, 11264, 11456, 11648, 11904, 12096, 12288, 12544, 12736, 12992, 13184, 13440, 13696, 13888,
    14144, 14400, 14656, 14848, 15104, 15360, 15616, 15872, 16128, 16384, 16640, 16896, 17152, 17408, 17664, 18048,
    18304, 18560, 18816, 19072, 19456, 19712, 19968, 20224, 20608, 20864, 21120, 21504, 21760, 22144, 22400, 22784,
    23040, 23296, 23680, 24064, 24320, 24704, 24960, 25344, 25600, 25984, 26368, 26752, 27008, 27392, 27776, 28032,
    28416, 28800, 29184, 29568, 29952, 30336, 30720, 30976, 31488, 31744, 32256, 32512, 33024, 33280, 33792, 34048,
    34560, 35072, 35328, 35840, 36096, 36608, 37120, 37376, 37888, 38400, 38656, 39168, 39680, 39936, 40448, 40960,
    41216, 41728, 42240, 42752, 43264, 43520, 44032, 44544, 45056, 45568, 45824, 46336, 46848, 47360, 47872, 48384,
    48896, 49408, 49920, 50432, 50944, 51456, 51968, 52480, 52992, 53504, 54016, 54528, 55040, 55552, 56064, 56576,
    57088, 57600, 58112, 58624, 59392, 59904, 60416, 60928, 61440, 61952, 62464, 62976, 64000, 64512, 65024, 65536};

uint32_t bits_of(float value) { return std::bit_cast<uint32_t>(value); }
float float_of(uint32_t bits) { return std::bit_cast<float>(bits); }
double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52); }

uint32_t widen_half(uint16_t half) {
    uint32_t sign = (half & 0x8000u) << 16, magnitude = (half & 0x7fffu) << 13;
    if (magnitude >> 23 == 31) return sign | kInfinity | magnitude;
    return sign | bits_of(static_cast<float>(float_of(magnitude) * 0x1p112));
}

// Toward zero.
uint16_t narrow_to_half(uint32_t bits) {
    float magnitude = std::fabs(float_of(bits));
    uint32_t half = std::isnan(magnitude)   ? 0x7fff
                    : std::isinf(magnitude) ? 0x7c00
                    : magnitude < 0x1p-14f  ? static_cast<uint32_t>(magnitude * 0x1p24f)
                                            : (bits_of(std::min(magnitude, 65504.0f)) >> 13) - (112 << 10);
    return static_cast<uint16_t>((bits & kSign) >> 16 | half);
}

// The integer that stands for 1.
int largest(const TexelFormat& format) {
    return (1 << (8 * format.channel_size - (format.kind == signed_integer))) - 1;
}

// The value is cut to fixed point first, so 0.1f and 0.3f, which lie just above a tie, round down.
uint32_t quantize(const TexelFormat& format, float value) {
    float clamped = std::isnan(value) ? 0 : std::clamp(value, format.kind == signed_integer ? -1.0f : 0.0f, 1.0f);
    return static_cast<uint32_t>(std::lround(std::trunc(clamped * 0x1p20) * 0x1p-20 * largest(format)));
}

uint32_t saturate(const TexelFormat& format, uint32_t value) {
    if (format.kind == unsigned_integer) return std::min<uint32_t>(value, largest(format));
    return std::clamp(static_cast<int>(value), -largest(format) - 1, largest(format));
}

uint32_t fraction(int64_t value, int one) {
    return bits_of(static_cast<float>(std::max<int64_t>(value, -one)) / static_cast<float>(one));
}

bool is_srgb(const Texture& texture, int channel) {
    const TexelFormat& format = texture.format;
    return texture.description.srgb && channel < 3 && format.kind == unsigned_integer && format.channel_size == 1;
}

uint32_t from_srgb(uint32_t byte) { return bits_of(static_cast<float>(kSrgb[byte]) / 65536); }

// Ties go away from zero. Floats lose their denormals, and halves keep theirs.
uint32_t round_to(double value, int digits) {
    if (std::isnan(value)) return digits == kHalfDigits ? 0x7fffe000 : 0x7fffffff;
    if (digits == kHalfDigits && std::fabs(value) < 0x1p-14)
        return bits_of(static_cast<float>(std::round(value * 0x1p24) * 0x1p-24));
    uint64_t half_unit = uint64_t{1} << (52 - digits);
    uint64_t rounded = (std::bit_cast<uint64_t>(value) + half_unit) & ~(2 * half_unit - 1);
    uint32_t bits = bits_of(static_cast<float>(std::bit_cast<double>(rounded)));
    return bits & kInfinity ? bits : bits & kSign;
}

// Each footprint's values are cut to four more digits than their format has, counting from the largest of them.
template <class Decode>
uint32_t blend_floats(std::span<const Footprint> footprints, int digits, Decode decode) {
    // At a texel's centre, an ordinary number is its own result.
    if (const Tap& first = footprints[0][0]; first.weight == kWeightOne && std::isnormal(float_of(decode(first.texel))))
        return decode(first.texel);
    double total = -0.0;
    for (const Footprint& footprint : footprints) {
        uint32_t values[4], exponent = 0, all_negative = kSign;
        for (int i = 0; i < 4; i++) {
            uint32_t bits = footprint[i].weight ? decode(footprint[i].texel) : kSign;
            values[i] = bits & kInfinity ? bits : bits & kSign;
            exponent = std::max(exponent, bits & kInfinity);
            all_negative &= bits;
        }
        if (exponent == kInfinity) [[unlikely]] {
            for (uint32_t bits : values) total += float_of(bits);
            continue;
        }
        int shift = digits + 4 - (static_cast<int>(exponent >> 23) - 126);
        int64_t sum = 0;
        for (int i = 0; i < 4; i++)
            sum += static_cast<int64_t>(float_of(values[i]) * power_of_two(shift)) * footprint[i].weight;
        total += sum == 0 && all_negative ? -0.0 : static_cast<double>(sum) * power_of_two(-shift) / kWeightOne;
    }
    return round_to(total, digits);
}

// The result has 16 bits, whatever the texels have.
uint32_t blend_fractions(std::span<const Footprint> footprints, const TexelFormat& format, int channel) {
    int64_t sum = 0;
    for (const Footprint& footprint : footprints)
        for (const Tap& tap : footprint) sum += int64_t{static_cast<int>(tap.texel[channel])} * tap.weight;
    bool is_signed = format.kind == signed_integer;
    if (format.channel_size == 2) return fraction((sum + kWeightOne / 2) >> 8, is_signed ? 32767 : 65535);
    // Bytes are stretched by repeating their high bits.
    return is_signed ? fraction(sum + (((sum >> 4) * 257 + 1024) >> 11), 32767)
                     : fraction((sum * 257 + kWeightOne / 2) >> 8, 65535);
}

template <class Channel>
Texel load_channels(const std::byte* bytes, int channels) {
    auto channel = [&](int index) {
        Channel value = 0;
        if (index < channels) std::memcpy(&value, bytes + index * sizeof value, sizeof value);
        return static_cast<uint32_t>(value);
    };
    return {channel(0), channel(1), channel(2), channel(3)};
}

}  // namespace

Texel load_narrow_texel(const TexelFormat& format, const std::byte* bytes) {
    int channels = format.channels;
    if (format.kind == signed_integer)
        return format.channel_size == 1 ? load_channels<int8_t>(bytes, channels)
                                        : load_channels<int16_t>(bytes, channels);
    if (format.channel_size == 1) return load_channels<uint8_t>(bytes, channels);
    Texel texel = load_channels<uint16_t>(bytes, channels);
    if (format.kind == floating)
        for (uint32_t& channel : texel) channel = widen_half(static_cast<uint16_t>(channel));
    return texel;
}

void store_texel(const TexelFormat& format, const Texel& channels, std::byte* bytes) {
    for (int i = 0; i < format.channels; i++) {
        uint32_t value = format.channel_size == 4  ? channels[i]
                         : format.kind == floating ? narrow_to_half(channels[i])
                         : format.normalized       ? quantize(format, float_of(channels[i]))
                                                   : saturate(format, channels[i]);
        std::memcpy(bytes + i * format.channel_size, &value, format.channel_size);
    }
}

Texel border_texel(const TexelFormat& format, const float (&color)[4]) {
    std::byte bytes[sizeof(Texel)];
    auto channels = std::bit_cast<Texel>(color);
    store_texel(format, channels, bytes);
    // Integer formats take the floats' low bits as they are.
    if (format.kind != floating && !format.normalized)
        for (int i = 0; i < 4; i++) std::memcpy(bytes + i * format.channel_size, &channels[i], format.channel_size);
    return load_texel(format, bytes);
}

Texel as_fractions(const Texture& texture, const Texel& texel) {
    Texel result = {};
    for (int i = 0; i < texture.format.channels; i++)
        result[i] =
            is_srgb(texture, i) ? from_srgb(texel[i]) : fraction(static_cast<int>(texel[i]), largest(texture.format));
    return result;
}

Texel blend(const Texture& texture, std::span<const Footprint> footprints) {
    const TexelFormat& format = texture.format;
    Texel result = {};
    for (int i = 0; i < format.channels; i++) {
        if (format.kind == floating)
            result[i] = blend_floats(footprints, format.channel_size == 4 ? kFloatDigits : kHalfDigits,
                                     [i](const Texel& texel) { return texel[i]; });
        else if (is_srgb(texture, i))
            result[i] = blend_floats(footprints, kHalfDigits, [i](const Texel& texel) { return from_srgb(texel[i]); });
        else
            result[i] = blend_fractions(footprints, format, i);
    }
    return result;
}

}  // namespace cudaemu
