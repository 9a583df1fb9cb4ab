#include "runtime/user_object.h"

#include <climits>

#include "runtime/context.h"
#include "runtime/scheduler.h"

namespace cudaemu {
namespace {

constexpr unsigned kNoDestructorSync = 1;

void check_count(unsigned count) { require(count != 0 && count <= INT_MAX); }

}  // namespace

void* UserObject::create(HostFunction destroy, unsigned references, unsigned flags) {
    Context& context = working_context();
    check_count(references);
    require(destroy.function != nullptr && flags == kNoDestructorSync);
    auto object = std::make_shared<UserObject>();
    object->references_ = references;
    object->own_ = std::shared_ptr<void>(object.get(), [&context, destroy](UserObject* dying) {
        if (in_forked_child()) return;
        withdraw(*dying);
        const auto call = make_host_call([destroy](cudaError_t) { destroy.function(destroy.argument); }, true);
        schedule(std::make_shared<Task>(context, start(call, context)), {});
    });
    object->resource_ = object->own_;
    return publish(std::move(object));
}

void UserObject::retain(unsigned count) {
    check_count(count);
    const std::lock_guard lock(mutex_);
    references_ += count;
    own_ = resource_.lock();
}

void UserObject::release(unsigned count) {
    check_count(count);
    const std::lock_guard lock(mutex_);
    require(count <= references_);
    if ((references_ -= count) == 0) own_.reset();
}

void UserObject::retain_in(Graph& graph, unsigned count, bool move) {
    check_count(count);
    const std::shared_ptr<void> resource = resource_.lock();
    if (move) release(count);
    for (unsigned i = 0; i < count; ++i) graph.user_references.emplace(this, resource);
}

void UserObject::release_from(Graph& graph, unsigned count) {
    check_count(count);
    require(count <= graph.user_references.count(this));
    for (unsigned i = 0; i < count; ++i) graph.user_references.erase(graph.user_references.find(this));
}

}  // namespace cudaemu
