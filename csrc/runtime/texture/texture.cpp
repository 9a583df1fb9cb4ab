#include "runtime/texture/texture.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "runtime/context.h"
#include "runtime/device_properties.h"
#include "runtime/error.h"
#include "runtime/profile.h"
#include "runtime/texture/texel.h"

namespace cudaemu {
namespace {

// Handles index this, so that kernels need no lock. A destroyed object stays until no queued work can be using it.
class HandleTable {
  public:
    static HandleTable& instance() {
        static HandleTable* table = new HandleTable;
        return *table;
    }

    static const Texture* find(uint64_t handle) {
        return handle < kCapacity ? slots_[handle].load(std::memory_order_acquire) : nullptr;
    }

    uint64_t add(Texture texture, Context& context) {
        recycle();
        std::lock_guard lock(mutex_);
        if (free_.empty()) {
            require(next_ < kCapacity, cudaErrorMemoryAllocation, "there are too many texture and surface objects");
            free_.push_back(next_++);
        }
        uint64_t handle = free_.back();
        free_.pop_back();
        contexts_.insert(&context);
        slots_[handle] = new Texture(std::move(texture));
        live_.insert(handle);
        return handle;
    }

    void retire(uint64_t handle) {
        std::lock_guard lock(mutex_);
        if (live_.erase(handle)) retired_.push_back(handle);
    }

    std::optional<Texture> live(uint64_t handle) {
        std::lock_guard lock(mutex_);
        return live_.contains(handle) ? std::optional(*find(handle)) : std::nullopt;
    }

  private:
    static constexpr uint64_t kCapacity = 1 << 20;
    static constexpr size_t kRecycleBatch = 4096;

    void recycle() {
        std::unique_lock lock(mutex_);
        if (retired_.size() < kRecycleBatch) return;
        std::vector<uint64_t> batch = std::exchange(retired_, {});
        std::set<Context*> contexts = contexts_;
        lock.unlock();
        for (Context* context : contexts)
            if (!context->failed()) context->synchronize();
        lock.lock();
        for (uint64_t handle : batch) {
            delete slots_[handle].exchange(nullptr);
            free_.push_back(handle);
        }
    }

    static inline std::atomic<const Texture*> slots_[kCapacity];
    std::mutex mutex_;
    uint64_t next_ = 1;
    std::set<uint64_t> live_;
    std::vector<uint64_t> retired_, free_;
    std::set<Context*> contexts_;
};

void add_level(Texture& texture, uint64_t address, uint64_t pitch, const ArrayExtent& extent) {
    auto at_least_one = [](uint64_t size) { return std::max(static_cast<int>(size), 1); };
    texture.levels.push_back(
        {address, pitch, static_cast<int>(extent.width), at_least_one(extent.height), at_least_one(extent.depth)});
}

void bind_arrays(Texture& texture, const std::vector<std::shared_ptr<Array>>& arrays) {
    texture.shape = arrays[0]->shape;
    texture.format = TexelFormat::of(texture.shape.format);
    for (const auto& array : arrays)
        add_level(texture, array->address, array->shape.extent.width * texture.format.size(), array->shape.extent);
}

void bind_memory(Texture& texture, const ResourceDescription::Memory& memory, bool pitched) {
    using enum DeviceAttribute;
    auto limit = [](DeviceAttribute attribute) { return static_cast<size_t>(device_attribute(attribute)); };
    texture.format = TexelFormat::of(memory.format);
    require(memory.address && memory.address % kTextureAlignment == 0, cudaErrorInvalidValue,
            "a texture's memory must start at a multiple of 512 bytes, as an allocation does");
    ArrayExtent extent = {memory.width / texture.format.size()};
    if (pitched) {
        extent = {memory.width, memory.height};
        require(memory.pitch % kTexturePitchAlignment == 0, cudaErrorInvalidValue,
                "a texture's pitch must be a multiple of 32 bytes: allocate it with cudaMallocPitch");
        require(extent.width - 1 < limit(MaxTexture2DLinearWidth) &&
                    extent.height - 1 < limit(MaxTexture2DLinearHeight) &&
                    memory.pitch <= limit(MaxTexture2DLinearPitch),
                cudaErrorInvalidValue, "a pitched texture's size is zero, or more than maxTexture2DLinear");
    }
    require(extent.width <= limit(MaxTexture1DLinearWidth), cudaErrorInvalidValue,
            "a linear texture has more texels than cudaDevAttrMaxTexture1DLinearWidth");
    texture.shape = {memory.format, extent};
    add_level(texture, memory.address, pitched ? memory.pitch : memory.width, extent);
}

Texture bind(const ResourceDescription& resource) {
    Texture texture = {};
    texture.resource = resource;
    switch (resource.type) {
        case ResourceType::array:
            bind_arrays(texture, {from_handle<Array>(resource.array)});
            return texture;
        case ResourceType::mipmapped_array:
            bind_arrays(texture, from_handle<MipmappedArray>(resource.array)->levels);
            return texture;
        case ResourceType::linear:
        case ResourceType::pitched:
            bind_memory(texture, resource.memory, resource.type == ResourceType::pitched);
            return texture;
    }
    throw Error(cudaErrorInvalidValue, "that is no cudaResourceType");
}

// cudaResourceViewFormat lists each kind of channel with 1, 2 and 4 channels.
TexelFormat view_format(int format) {
    using enum TexelFormat::Kind;
    constexpr std::pair<TexelFormat::Kind, uint8_t> kChannels[] = {
        {unsigned_integer, 1}, {signed_integer, 1}, {unsigned_integer, 2}, {signed_integer, 2},
        {unsigned_integer, 4}, {signed_integer, 4}, {floating, 2},         {floating, 4}};
    require(format > 0);
    if (format > 3 * static_cast<int>(std::size(kChannels))) throw Unsupported("block-compressed texture views");
    auto [kind, size] = kChannels[(format - 1) / 3];
    return {kind, static_cast<uint8_t>(1 << (format - 1) % 3), size, false};
}

void apply_view(Texture& texture, const ResourceView& view) {
    texture.view = view;
    require(texture.resource.type <= ResourceType::mipmapped_array, cudaErrorInvalidValue,
            "only an array can have a view");
    TexelFormat format = view.format ? view_format(view.format) : texture.format;
    require(format.size() == texture.format.size() && view.extent.width == texture.shape.extent.width &&
                view.extent.height == texture.shape.extent.height,
            cudaErrorInvalidValue, "a view must have its array's extent and texel size");
    texture.format = format;

    require(view.first_level <= view.last_level && view.last_level < texture.levels.size(), cudaErrorInvalidValue,
            "a view names levels that its array lacks");
    texture.levels.resize(view.last_level + 1);
    texture.levels.erase(texture.levels.begin(), texture.levels.begin() + view.first_level);

    if (!(texture.shape.flags & kArrayLayered)) return;
    uint64_t faces = texture.shape.flags & kArrayCubemap ? 6 : 1;
    require(view.first_layer <= view.last_layer && view.last_layer < texture.shape.extent.depth / faces,
            cudaErrorInvalidValue, "a view names layers that its array lacks");
    for (Texture::Level& level : texture.levels) {
        level.address += view.first_layer * faces * level.height * level.pitch;
        level.depth = static_cast<int>((view.last_layer - view.first_layer + 1) * faces);
    }
}

void apply_description(Texture& texture, const TextureDescription& description) {
    auto within = [](auto value, auto last) { return static_cast<unsigned>(value) <= static_cast<unsigned>(last); };
    for (AddressMode mode : description.address_modes) require(within(mode, AddressMode::border));
    require(within(description.filter, FilterMode::linear) && within(description.mipmap_filter, FilterMode::linear) &&
            within(description.read_mode, ReadMode::normalized_float));

    TexelFormat& format = texture.format;
    bool is_float = format.kind == TexelFormat::Kind::floating;
    bool normalized = description.read_mode == ReadMode::normalized_float;
    require(normalized ? format.channel_size < 4 : !format.normalized, cudaErrorInvalidNormSetting,
            "cudaReadModeNormalizedFloat is for 8-bit and 16-bit channels, and normalized formats need it");
    format.normalized = normalized && !is_float;
    require(description.filter == FilterMode::point || is_float || normalized, cudaErrorInvalidFilterSetting,
            "only floats can be filtered: use cudaFilterModePoint, or cudaReadModeNormalizedFloat");
    texture.description = description;
    texture.border = border_texel(format, description.border_color);

    // Only normalized coordinates can wrap or mirror, and the larger a texture, the more finely they are kept.
    bool fractions = description.normalized_coordinates || texture.resource.type == ResourceType::mipmapped_array;
    for (int i = 0; i < 3; i++) {
        AddressMode mode = description.address_modes[i];
        texture.address_modes[i] = fractions || mode == AddressMode::border ? mode : AddressMode::clamp;
    }
    const Texture::Level& base = texture.levels[0];
    int longest = texture.shape.is_volume() ? 4 * std::max({base.width, base.height, base.depth})
                                            : std::max(base.width, base.height);
    if (fractions || texture.shape.flags & kArrayCubemap)
        texture.coordinate_bits = longest <= 8192 ? 21 : longest <= 65536 ? 22 : 23;
}

const char* kind_name(bool is_surface) { return is_surface ? "surface" : "texture"; }

[[gnu::cold, gnu::noinline]] void fail_bad_handle(engine::DeviceThread& thread, uint64_t handle, bool is_surface) {
    thread.fail(engine::FaultKind::illegal_address, std::string("bad-") + kind_name(is_surface),
                hex(handle) + " is not a " + kind_name(is_surface) + " object: check the status of its creation");
}

const Texture& find_for_kernel(engine::DeviceThread& thread, uint64_t handle, bool is_surface) {
    const Texture* texture = HandleTable::find(handle);
    if (!texture || texture->is_surface != is_surface) fail_bad_handle(thread, handle, is_surface);
    return *texture;
}

}  // namespace

uint64_t create_texture(const ResourceDescription& resource, const TextureDescription& description,
                        const ResourceView* view) {
    Context& context = working_context();
    Texture texture = bind(resource);
    if (view) apply_view(texture, *view);
    apply_description(texture, description);
    return HandleTable::instance().add(std::move(texture), context);
}

uint64_t create_surface(const ResourceDescription& resource) {
    Context& context = working_context();
    require(resource.type == ResourceType::array, cudaErrorInvalidValue, "a surface needs a CUDA array");
    Texture surface = bind(resource);
    surface.is_surface = true;
    return HandleTable::instance().add(std::move(surface), context);
}

void destroy_texture_or_surface(uint64_t handle) { HandleTable::instance().retire(handle); }

Texture describe_texture_or_surface(uint64_t handle, bool is_surface) {
    std::optional<Texture> texture = HandleTable::instance().live(handle);
    require(texture && texture->is_surface == is_surface);
    return *texture;
}

TextureAccess::TextureAccess(engine::DeviceThread& thread, uint64_t handle, bool is_surface)
    : thread(thread),
      texture(find_for_kernel(thread, handle, is_surface)),
      region_(thread.region_at(texture.levels[0].address)) {}

void TextureAccess::fail_outside(uint64_t address) const {
    thread.fail(engine::FaultKind::illegal_address, "out-of-bounds",
                std::string("a texel of a ") + kind_name(texture.is_surface) + " lies " +
                    thread.environment().describe_address(address));
    __builtin_unreachable();
}

}  // namespace cudaemu
