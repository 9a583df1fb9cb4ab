// What a device says of itself: cudaDeviceGetAttribute and cudaGetDeviceProperties.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace cudaemu {

enum class DeviceAttribute : int {
#define ATTRIBUTE(number, name, value) name = number,
#include "runtime/device_attributes.def"
#undef ATTRIBUTE
};

// Throws cudaErrorInvalidDevice, or cudaErrorInvalidValue for an unknown attribute.
int device_attribute(DeviceAttribute attribute, int device = 0);

std::array<char, 16> device_uuid(int device);

// Laid out as cudaDeviceProp.
struct DeviceProperties {
    char name[256];
    std::array<char, 16> uuid;
    char luid[8];
    unsigned luidDeviceNodeMask;
    size_t totalGlobalMem;

    using enum DeviceAttribute;
#define PROPERTY(type, name, ...) std::array<type, std::array{__VA_ARGS__}.size()> name;
#include "runtime/device_properties.def"
#undef PROPERTY
    int reserved[56];
};

DeviceProperties device_properties(int device);

// For Python: the numeric properties by name, and the attributes' names and numbers.
std::vector<std::pair<std::string, std::vector<int64_t>>> listed_device_properties(int device);
std::vector<std::pair<std::string, int>> listed_device_attributes();

}  // namespace cudaemu
