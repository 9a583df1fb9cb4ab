// What a device says of itself.
#include "runtime/device_properties.h"

#include "abi/cudart/api.h"
#include "runtime/array.h"

namespace cudaemu::cudart {
extern "C" {

cudaError_t cudaGetDeviceProperties(DeviceProperties* properties, int device) {
    return guard([&] { deref(properties) = device_properties(device); });
}

cudaError_t cudaDeviceGetAttribute(int* value, DeviceAttribute attribute, int device) {
    return guard([&] { deref(value) = device_attribute(attribute, device); });
}

// The devices are all alike, so the first is as good a match as any.
cudaError_t cudaChooseDevice(int* device, const DeviceProperties* wanted) {
    return guard([&] {
        require(wanted != nullptr);
        deref(device) = 0;
    });
}

cudaError_t cudaDeviceGetTexture1DLinearMaxWidth(size_t* width, const ChannelFormat* format, int device) {
    return guard([&] {
        TexelFormat::of(deref(format));
        deref(width) = device_attribute(DeviceAttribute::MaxTexture1DLinearWidth, device);
    });
}

}  // extern "C"
}  // namespace cudaemu::cudart
