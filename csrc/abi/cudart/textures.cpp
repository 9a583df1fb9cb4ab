// Texture and surface objects.
#include "abi/cudart/api.h"
#include "runtime/texture/texture.h"

namespace cudaemu::cudart {
extern "C" {

cudaError_t cudaCreateTextureObject(uint64_t* texture, const ResourceDescription* resource,
                                    const TextureDescription* description, const ResourceView* view) {
    return guard([&] {
        uint64_t& result = deref(texture);
        result = create_texture(deref(resource), deref(description), view);
    });
}

cudaError_t cudaCreateSurfaceObject(uint64_t* surface, const ResourceDescription* resource) {
    return guard([&] {
        uint64_t& result = deref(surface);
        result = create_surface(deref(resource));
    });
}

cudaError_t cudaDestroyTextureObject(uint64_t texture) {
    return guard([&] { destroy_texture_or_surface(texture); });
}

cudaError_t cudaDestroySurfaceObject(uint64_t surface) {
    return guard([&] { destroy_texture_or_surface(surface); });
}

cudaError_t cudaGetTextureObjectResourceDesc(ResourceDescription* resource, uint64_t texture) {
    return guard([&] { deref(resource) = describe_texture_or_surface(texture, false).resource; });
}

cudaError_t cudaGetSurfaceObjectResourceDesc(ResourceDescription* resource, uint64_t surface) {
    return guard([&] { deref(resource) = describe_texture_or_surface(surface, true).resource; });
}

cudaError_t cudaGetTextureObjectTextureDesc(TextureDescription* description, uint64_t texture) {
    return guard([&] { deref(description) = describe_texture_or_surface(texture, false).description; });
}

cudaError_t cudaGetTextureObjectResourceViewDesc(ResourceView* view, uint64_t texture) {
    return guard([&] {
        std::optional<ResourceView> found = describe_texture_or_surface(texture, false).view;
        require(found.has_value());
        deref(view) = *found;
    });
}

}  // extern "C"
}  // namespace cudaemu::cudart
