// The suld, sust and sured instructions.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <string>

#include "runtime/device_calls.h"
#include "runtime/texture/texel.h"

namespace cudaemu {
namespace {

enum class Boundary : uint32_t { trap, clamp, zero };
enum class Reduction : uint32_t { add, min, max, bit_and, bit_or };

// Written by cudaemu/compiler/instructions/texture.py.
struct Request {
    uint64_t handle;
    Boundary boundary;
    uint32_t size;       // In bytes.
    uint32_t formatted;  // Then `x` counts texels, and otherwise bytes.
    int x, y, z;
    Reduction reduction;
    uint32_t is_signed;
    std::byte data[32];
};

// Null if the access falls outside, and is to be dropped.
std::byte* locate(const TextureAccess& access, const Request& request, unsigned size) {
    const Texture::Level& level = access.texture.levels[0];
    auto width = static_cast<int64_t>(level.pitch);
    int64_t x = request.formatted ? int64_t{request.x} * access.texture.format.size() : request.x;
    int y = request.y, z = request.z;
    auto place = [&] {
        return "byte " + std::to_string(x) + " of row " + std::to_string(y) + " of slice " + std::to_string(z);
    };
    if (x % size)
        access.thread.fail(engine::FaultKind::misaligned_address, "misaligned",
                           std::to_string(size) + "-byte surface access at " + place() +
                               ": x counts bytes, so multiply it by the element's size");

    if (x < 0 || x + size > width || y < 0 || y >= level.height || z < 0 || z >= level.depth) {
        if (request.boundary == Boundary::trap)
            access.thread.fail(engine::FaultKind::illegal_address, "out-of-bounds",
                               std::to_string(size) + "-byte access at " + place() + ", in a surface of " +
                                   std::to_string(width) + " bytes x " + std::to_string(level.height) + " x " +
                                   std::to_string(level.depth));
        if (request.boundary == Boundary::zero || size > width) return nullptr;
        x = std::clamp<int64_t>(x, 0, (width / size - 1) * size);
        y = std::clamp(y, 0, level.height - 1);
        z = std::clamp(z, 0, level.depth - 1);
    }
    return access.locate(level, x, y, z, size);
}

void load(engine::DeviceThread& thread, const std::byte* arguments, std::byte* results) {
    auto request = arguments_as<Request>(arguments);
    if (const std::byte* bytes = locate({thread, request.handle, true}, request, request.size))
        std::memcpy(results, bytes, request.size);
    else
        std::memset(results, 0, request.size);
}

void store(engine::DeviceThread& thread, const std::byte* arguments, std::byte*) {
    auto request = arguments_as<Request>(arguments);
    TextureAccess access(thread, request.handle, true);
    std::byte* bytes = locate(access, request, request.formatted ? access.texture.format.size() : request.size);
    if (!bytes) return;
    Texel channels = {};
    std::memcpy(request.formatted ? reinterpret_cast<std::byte*>(channels.data()) : bytes, request.data, request.size);
    if (request.formatted) store_texel(access.texture.format, channels, bytes);
}

template <class Number>
void reduce_as(std::byte* bytes, const Request& request) {
    std::atomic_ref<Number> cell(*reinterpret_cast<Number*>(bytes));
    auto value = arguments_as<Number>(request.data);
    if (request.reduction == Reduction::add) {
        cell += value;
    } else if (request.reduction == Reduction::bit_and) {
        cell &= value;
    } else if (request.reduction == Reduction::bit_or) {
        cell |= value;
    } else {
        auto pick = [&](Number old) {
            return request.reduction == Reduction::min ? std::min(old, value) : std::max(old, value);
        };
        for (Number old = cell; !cell.compare_exchange_weak(old, pick(old));) {
        }
    }
}

void reduce(engine::DeviceThread& thread, const std::byte* arguments, std::byte*) {
    auto request = arguments_as<Request>(arguments);
    TextureAccess access(thread, request.handle, true);
    std::byte* bytes = locate(access, request, request.size);
    if (!bytes) return;
    bool is_signed =
        request.formatted ? access.texture.format.kind == TexelFormat::Kind::signed_integer : request.is_signed;
    if (request.size == 4) return is_signed ? reduce_as<int32_t>(bytes, request) : reduce_as<uint32_t>(bytes, request);
    is_signed ? reduce_as<int64_t>(bytes, request) : reduce_as<uint64_t>(bytes, request);
}

const DeviceCallDefinition load_call("cudaemu_load_surface", load);
const DeviceCallDefinition store_call("cudaemu_store_surface", store);
const DeviceCallDefinition reduce_call("cudaemu_reduce_surface", reduce);

}  // namespace
}  // namespace cudaemu
