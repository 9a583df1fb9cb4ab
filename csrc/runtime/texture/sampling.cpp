// The tex, tld4 and txq instructions: from coordinates to texels and their weights, as an H100 picks them.
#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "runtime/device_calls.h"
#include "runtime/texture/texel.h"

namespace cudaemu {
namespace {

using Vector = std::array<float, 3>;

// Written by cudaemu/compiler/instructions/texture.py. A field is valid only if the form has it.
struct Request {
    enum Form : uint32_t {
        dimensions = 3,  // A mask.
        layered = 1 << 2,
        cube = 1 << 3,
        integer_coordinates = 1 << 4,
        has_offsets = 1 << 5,
        has_level = 1 << 6,
        has_gradients = 1 << 7,
        gather = 1 << 8,
        component = 3 << 9,  // A mask.
    };

    uint64_t handle;
    uint32_t form;
    uint32_t layer;
    Vector coordinates;
    std::array<int, 3> offsets;
    float level;
    Vector along_x, along_y;
};

int64_t floor_of(double value) {
    auto truncated = static_cast<int64_t>(value);
    return truncated - (value < static_cast<double>(truncated));
}

// NaN and denormals count as zero. Beyond the bound a float is even, so it wraps and mirrors as any larger one would.
double tame(float value) {
    constexpr float kBound = 0x1p24f;
    return std::isnan(value) || std::fabs(value) < 0x1p-126f ? 0 : std::clamp(value, -kBound, kBound);
}

int weigh(int a, int b) { return (a * b + kWeightOne / 2) / kWeightOne; }

// One dimension of a level.
struct Axis {
    static constexpr int kOutside = -1;
    static constexpr int kPositionBits = 9;  // One more than a weight has, to round it.

    // The two texels around a coordinate, and the weight of the second.
    struct Pair {
        int first, second, weight;
    };

    int size;
    AddressMode mode;
    int bits;  // Texture::coordinate_bits.
    int offset;

    int nearest(float coordinate) const { return resolve(position(coordinate) >> kPositionBits); }

    Pair around(float coordinate) const {
        int64_t fixed = ((position(coordinate) + 1) >> 1) - kWeightOne / 2;
        int first = resolve(fixed >> 8), second = resolve((fixed >> 8) + 1);
        bool clamped = mode == AddressMode::clamp && first == second;
        return {first, second, clamped ? 0 : static_cast<int>(fixed & 255)};
    }

    // In fixed point, rounded down.
    int64_t position(float coordinate) const {
        int64_t texels = floor_of(tame(coordinate) * (1 << (bits ? bits : kPositionBits)));
        if (bits) texels = static_cast<int64_t>(static_cast<__int128>(texels) * size >> (bits - kPositionBits));
        return texels + offset * (1 << kPositionBits);
    }

    int resolve(int64_t index) const {
        if (index >= 0 && index < size) return static_cast<int>(index);
        if (mode == AddressMode::border) return kOutside;
        if (mode == AddressMode::clamp) return index < 0 ? 0 : size - 1;
        int period = mode == AddressMode::wrap ? size : 2 * size;
        auto phase = static_cast<int>((index % period + period) % period);
        return phase < size ? phase : period - 1 - phase;
    }
};

// Where a direction meets the cube: a face, and a point from -1 to 1 on it.
struct CubePoint {
    int face;
    float s, t, distance;

    static CubePoint of(const Vector& direction) {
        float x = std::fabs(direction[0]), y = std::fabs(direction[1]), z = std::fabs(direction[2]);
        int axis = z >= x && z >= y ? 2 : y >= x ? 1 : 0;
        CubePoint point = on_face(2 * axis + (direction[axis] < 0), direction);
        if (point.distance == 0) return {point.face, 0, 0, 1};
        return {point.face, point.s / point.distance, point.t / point.distance, point.distance};
    }

    // The vector in the axes of a face.
    static CubePoint on_face(int face, const Vector& vector) {
        auto [x, y, z] = vector;
        const Vector by_face[] = {{-z, -y, x}, {z, -y, -x}, {x, z, y}, {x, -z, -y}, {x, -y, z}, {-x, -y, -z}};
        return {face, by_face[face][0], by_face[face][1], by_face[face][2]};
    }

    Vector direction() const {
        const Vector by_face[] = {{1, -t, -s}, {-1, -t, s}, {s, 1, t}, {s, -1, -t}, {s, -t, 1}, {-s, -t, -1}};
        return by_face[face];
    }
};

// The hardware's estimate of a vector's length.
float rough_length(Vector vector) {
    for (float& part : vector) part = std::fabs(static_cast<float>(tame(part)));
    std::ranges::sort(vector);
    return vector[2] + vector[1] * (11.0f / 32) + vector[0] / 4;
}

// The middle of the floats that share its first 9 bits, which are all that the hardware takes a logarithm of.
float midpoint(float value) { return std::bit_cast<float>((std::bit_cast<uint32_t>(value) >> 15 << 15) | 1 << 14); }

constexpr uint32_t kAnyForm = 0;

// For a known form, the compiler drops what does not apply.
template <uint32_t kForm>
class Sampler {
  public:
    Sampler(const TextureAccess& access, const Request& request)
        : access_(access), texture_(access.texture), description_(texture_.description), request_(request) {
        std::copy_n(request.coordinates.begin(), form() & Request::dimensions, point_.begin());
        if (has(Request::cube)) {
            cube_ = CubePoint::of(point_);
            point_ = {cube_.s / 2 + 0.5f, cube_.t / 2 + 0.5f, 0};
        }
        uint32_t faces = has(Request::cube) ? 6 : 1, layers = std::max(texture_.levels[0].depth / faces, 1u);
        first_slice_ = static_cast<int>(has(Request::layered) ? std::min(request.layer, layers - 1) * faces : 0);
        if (has(Request::cube) && texture_.levels[0].depth < 6)
            access.thread.fail(engine::FaultKind::illegal_instruction, "bad-texture", "the texture is not a cubemap");
    }

    Texel sample() const {
        // Linear memory answers only to integer coordinates, and a 1D array never does.
        bool linear_memory = texture_.resource.type == ResourceType::linear;
        bool integers = has(Request::integer_coordinates);
        if (linear_memory != (integers && dimensions() == 1 && !has(Request::layered))) return {};
        if (integers) return fetch();
        if (has(Request::gather)) return gather();

        int level = level_of_detail();
        bool between = description_.mipmap_filter == FilterMode::linear && can_blend();
        if (!between) level = (level + kWeightOne / 2) / kWeightOne * kWeightOne;
        const Texture::Level* finer = &texture_.levels[level / kWeightOne];
        int coarser_weight = level % kWeightOne;
        if (description_.filter == FilterMode::point && !coarser_weight) return read_texel(texture_, nearest(*finer));

        Footprint footprints[4];
        Footprint* end = add_footprints(footprints, *finer, kWeightOne - coarser_weight);
        if (coarser_weight) end = add_footprints(end, finer[1], coarser_weight);
        return blend(texture_, {footprints, end});
    }

  private:
    uint32_t form() const { return kForm == kAnyForm ? request_.form : kForm; }
    int dimensions() const { return has(Request::cube) ? 2 : form() & Request::dimensions; }
    bool has(Request::Form part) const { return form() & part; }
    bool can_blend() const { return texture_.format.normalized || texture_.format.kind == TexelFormat::Kind::floating; }
    bool seamless() const { return has(Request::cube) && description_.seamless_cubemap; }

    Axis axis(const Texture::Level& level, int index) const {
        bool clamped = seamless() || (index >= dimensions() && has(Request::layered));
        AddressMode mode = clamped ? AddressMode::clamp : texture_.address_modes[index];
        int size = index == 0 ? level.width : index == 1 ? level.height : level.depth;
        int offset = has(Request::has_offsets) && index < dimensions() ? request_.offsets[index] << 28 >> 28 : 0;
        return {size, mode, texture_.coordinate_bits, offset};
    }

    Texel texel(const Texture::Level& level, int x, int y, int z) const {
        if ((x | y | z) < 0) return texture_.border;
        unsigned size = texture_.format.size();
        return load_texel(texture_.format, access_.locate(level, int64_t{x} * size, y, z, size));
    }

    // Whatever the address mode, a fetch outside gives zero, or the nearest texel if it names a level.
    Texel fetch() const {
        auto number = has(Request::has_level) ? std::bit_cast<uint32_t>(request_.level) : 0;
        if (number >= texture_.levels.size()) return {};
        const Texture::Level& level = texture_.levels[number];
        int indices[3] = {0, 0, first_slice_};
        for (int i = 0; i < dimensions(); i++) {
            Axis along = axis(level, i);
            int64_t index = int64_t{std::bit_cast<int>(request_.coordinates[i])} + along.offset;
            if (!has(Request::has_level) && (index < 0 || index >= along.size)) return {};
            indices[i] = static_cast<int>(std::clamp<int64_t>(index, 0, along.size - 1));
        }
        return read_texel(texture_, texel(level, indices[0], indices[1], indices[2]));
    }

    Texel nearest(const Texture::Level& level) const {
        int z = dimensions() == 3 ? axis(level, 2).nearest(point_[2]) : first_slice_ + cube_.face;
        return texel(level, axis(level, 0).nearest(point_[0]), axis(level, 1).nearest(point_[1]), z);
    }

    Texel gather() const {
        Footprint around = footprint(texture_.levels[0], first_slice_ + cube_.face, kWeightOne);
        int component = (form() & Request::component) >> 9;
        auto pick = [&](int tap) { return read_texel(texture_, around[tap].texel)[component]; };
        return {pick(2), pick(3), pick(1), pick(0)};
    }

    Footprint* add_footprints(Footprint* next, const Texture::Level& level, int weight) const {
        if (description_.filter == FilterMode::point) {
            *next++ = {Tap{nearest(level), weight}};
        } else if (dimensions() < 3) {
            *next++ = footprint(level, first_slice_ + cube_.face, weight);
        } else {
            Axis::Pair z = axis(level, 2).around(point_[2]);
            int behind = weigh(z.weight, weight);
            *next++ = footprint(level, z.first, weight - behind);
            *next++ = footprint(level, z.second, behind);
        }
        return next;
    }

    // Shares `weight` among four texels. Each product is rounded, and the shares still add up.
    Footprint footprint(const Texture::Level& level, int z, int weight) const {
        Axis across = axis(level, 0), down = axis(level, 1);
        if (seamless()) across.mode = down.mode = AddressMode::border;
        Axis::Pair x = across.around(point_[0]), y = down.around(point_[1]);
        if (!(x.weight | y.weight) && !has(Request::gather) && !seamless())
            return {Tap{texel(level, x.first, y.first, z), weight}};
        int right = weigh(x.weight, weight), left = weight - right;
        int top_left = weigh(left, kWeightOne - y.weight), bottom_right = weigh(right, y.weight);
        Footprint taps = {{{texel(level, x.first, y.first, z), top_left},
                           {texel(level, x.second, y.first, z), right - bottom_right},
                           {texel(level, x.first, y.second, z), left - top_left},
                           {texel(level, x.second, y.second, z), bottom_right}}};
        if (seamless()) cross_seams(taps, level, x, y);
        return taps;
    }

    // A tap beyond a face's edge comes from the next face. One beyond a corner shares its weight among the rest.
    void cross_seams(Footprint& taps, const Texture::Level& level, const Axis::Pair& x, const Axis::Pair& y) const {
        auto size = static_cast<float>(level.width);
        auto place = [&](int index, bool second) {
            if (index == Axis::kOutside) return second ? 1 + 0x1p-20f : -1 - 0x1p-20f;
            return static_cast<float>(2 * index + 1) / size - 1;
        };
        auto index = [&](float part) {
            return std::clamp(static_cast<int>((part + 1) / 2 * size), 0, level.width - 1);
        };
        for (int i = 0; i < 4; i++) {
            int column = i & 1 ? x.second : x.first, row = i & 2 ? y.second : y.first;
            if (column != Axis::kOutside && row != Axis::kOutside) continue;
            CubePoint beyond =
                CubePoint::of(CubePoint{cube_.face, place(column, i & 1), place(row, i & 2), 1}.direction());
            taps[i].texel = texel(level, index(beyond.s), index(beyond.t), first_slice_ + beyond.face);
            if (column != row) continue;
            int third = (taps[i].weight + 1) / 3;
            taps[i ^ 1].weight += third;
            taps[i ^ 2].weight += third;
            taps[i ^ 3].weight += std::exchange(taps[i].weight, 0) - 2 * third;
        }
    }

    // In 256ths of a level.
    int level_of_detail() const {
        if (texture_.levels.size() == 1) return 0;
        auto fixed = [](float level) { return static_cast<int>(std::clamp(tame(level), -64.0, 64.0) * kWeightOne); };
        int level = has(Request::has_level) || has(Request::has_gradients) ? fixed(description_.level_bias) : 0;
        if (has(Request::has_level)) level += fixed(request_.level);
        if (has(Request::has_gradients)) level += fixed(std::log2(midpoint(texels_per_pixel())) + 0.5f / kWeightOne);
        level = std::min(std::max(level, fixed(description_.min_level)), fixed(description_.max_level));
        return std::clamp(level, 0, static_cast<int>(texture_.levels.size() - 1) * kWeightOne);
    }

    // The longest of the pixel's sides and scaled diagonals.
    float texels_per_pixel() const {
        if (description_.max_anisotropy > 1)
            access_.thread.fail(engine::FaultKind::unsupported, "unsupported", "anisotropic texture filtering");
        Vector a = in_texels(request_.along_x), b = in_texels(request_.along_y), sum, difference;
        for (int i = 0; i < 3; i++) sum[i] = a[i] + b[i], difference[i] = a[i] - b[i];
        float diagonal = std::max(rough_length(sum), rough_length(difference)) * (11.0f / 16);
        return std::max({rough_length(a), rough_length(b), diagonal});
    }

    Vector in_texels(Vector gradient) const {
        if (has(Request::cube)) {
            CubePoint change = CubePoint::on_face(cube_.face, gradient);
            gradient = {(change.s - cube_.s * change.distance) / cube_.distance / 2,
                        (change.t - cube_.t * change.distance) / cube_.distance / 2, 0};
        }
        Vector scaled = {};
        for (int i = 0; i < dimensions(); i++)
            scaled[i] = gradient[i] * static_cast<float>(axis(texture_.levels[0], i).size);
        return scaled;
    }

    const TextureAccess& access_;
    const Texture& texture_;
    const TextureDescription& description_;
    const Request& request_;
    Vector point_ = {};  // A 1D texture is one row sampled at 0, so a border above that row shows.
    CubePoint cube_ = {};
    int first_slice_;
};

template <uint32_t kForm>
[[gnu::flatten, gnu::noinline]] void sample_as(const TextureAccess& access, const Request& request,
                                               std::byte* results) {
    set_result(results, Sampler<kForm>(access, request).sample());
}

void sample(engine::DeviceThread& thread, const std::byte* arguments, std::byte* results) {
    const auto& request = *reinterpret_cast<const Request*>(arguments);
    TextureAccess access(thread, request.handle, false);
    constexpr uint32_t kFetch = 1 | Request::integer_coordinates;
    if (request.form == 2) return sample_as<2>(access, request, results);
    if (request.form == 3) return sample_as<3>(access, request, results);
    if (request.form == kFetch) return sample_as<kFetch>(access, request, results);
    set_result(results, Sampler<kAnyForm>(access, request).sample());
}

// For txq and suq: width, height and depth.
void query(engine::DeviceThread& thread, const std::byte* arguments, std::byte* results) {
    struct Query {
        uint64_t handle;
        uint32_t is_surface;
    };
    auto [handle, is_surface] = arguments_as<Query>(arguments);
    const Texture& texture = TextureAccess(thread, handle, is_surface).texture;
    const Texture::Level& level = texture.levels[0];
    int height = texture.resource.type == ResourceType::linear ? 0 : level.height;
    int depth = !texture.shape.extent.depth ? 0 : texture.shape.flags & kArrayCubemap ? level.depth / 6 : level.depth;
    set_result(results, std::array{level.width, height, depth});
}

const DeviceCallDefinition sample_call("cudaemu_sample_texture", sample);
const DeviceCallDefinition query_call("cudaemu_query_texture", query);

}  // namespace
}  // namespace cudaemu
