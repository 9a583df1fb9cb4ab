#include "runtime/device_properties.h"

#include "runtime/context.h"
#include "runtime/error.h"
#include "runtime/profile.h"

namespace cudaemu {

int device_attribute(DeviceAttribute attribute, int device) {
    const Profile& profile = current_profile();
    const Architecture& architecture = profile.architecture();
    check_device(device);
    switch (attribute) {
#define ATTRIBUTE(number, name, value) \
    case DeviceAttribute::name:        \
        return static_cast<int>(value);
#include "runtime/device_attributes.def"
#undef ATTRIBUTE
    }
    throw Error(cudaErrorInvalidValue, "there is no device attribute " + std::to_string(static_cast<int>(attribute)));
}

std::array<char, 16> device_uuid(int device) {
    check_device(device);
    std::array<char, 16> uuid = {'c', 'u', 'd', 'a', 'e', 'm', 'u'};
    uuid[14] = static_cast<char>(current_profile().capability);
    uuid[15] = static_cast<char>(device);
    return uuid;
}

DeviceProperties device_properties(int device) {
    const Profile& profile = current_profile();
    DeviceProperties properties = {};
    profile.product.copy(properties.name, sizeof properties.name - 1);
    properties.uuid = device_uuid(device);
    properties.totalGlobalMem = profile.memory_bytes;

    auto fill = [&](auto& field, std::initializer_list<DeviceAttribute> attributes) {
        auto element = field.begin();
        for (DeviceAttribute attribute : attributes) *element++ = device_attribute(attribute, device);
    };
    using enum DeviceAttribute;
#define PROPERTY(type, name, ...) fill(properties.name, {__VA_ARGS__});
#include "runtime/device_properties.def"
#undef PROPERTY
    return properties;
}

std::vector<std::pair<std::string, std::vector<int64_t>>> listed_device_properties(int device) {
    DeviceProperties properties = device_properties(device);
    std::vector<std::pair<std::string, std::vector<int64_t>>> listed;
    auto add = [&](const char* name, const auto& field) {
        listed.emplace_back(name, std::vector<int64_t>(field.begin(), field.end()));
    };
    add("totalGlobalMem", std::array{properties.totalGlobalMem});
#define PROPERTY(type, name, ...) add(#name, properties.name);
#include "runtime/device_properties.def"
#undef PROPERTY
    return listed;
}

std::vector<std::pair<std::string, int>> listed_device_attributes() {
    static constexpr std::pair<const char*, int> kAttributes[] = {
#define ATTRIBUTE(number, name, value) {#name, number},
#include "runtime/device_attributes.def"
#undef ATTRIBUTE
    };
    return {std::begin(kAttributes), std::end(kAttributes)};
}

}  // namespace cudaemu
