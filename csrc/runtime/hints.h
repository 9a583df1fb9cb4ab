// The attributes of launches, streams and kernel nodes.
#pragma once

#include <map>

#include "engine/environment.h"
#include "runtime/error.h"

namespace cudaemu {

// Numbered as cudaLaunchAttributeID is.
enum class AttributeId : int {
    ignore,
    access_policy_window,
    cooperative,
    synchronization_policy,
    cluster_dimension,
    cluster_scheduling_policy,
    programmatic_stream_serialization,
    programmatic_event,
    priority,
    memory_sync_domain_map,
    memory_sync_domain,
    preferred_cluster_dimension,
    launch_completion_event,
    device_updatable_kernel_node,
    preferred_carveout,
    nvlink_scheduling = 16,
};

// Laid out as cudaLaunchAttributeValue and cudaLaunchAttribute.
union AttributeValue {
    char bytes[64];
    int number;
    uint32_t dimensions[3];
    void* event;
};

struct LaunchAttribute {
    AttributeId id;
    AttributeValue value;
};

inline void check_attribute(AttributeId id) {
    require((id >= AttributeId::ignore && id <= AttributeId::preferred_carveout) ||
            id == AttributeId::nvlink_scheduling);
}

// Attributes that tune a GPU's caches and scheduling, and change no result. They are only remembered.
class Hints {
  public:
    void set(AttributeId id, const AttributeValue& value) {
        check_attribute(id);
        values_[id] = value;
    }

    AttributeValue get(AttributeId id) const {
        check_attribute(id);
        const auto found = values_.find(id);
        return found == values_.end() ? AttributeValue{} : found->second;
    }

  private:
    std::map<AttributeId, AttributeValue> values_;
};

}  // namespace cudaemu
