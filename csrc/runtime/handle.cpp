#include "runtime/handle.h"

#include <mutex>
#include <unordered_map>
#include <vector>

#include "runtime/context.h"

namespace cudaemu {
namespace {

struct Table {
    std::mutex mutex;
    std::unordered_map<const void*, std::shared_ptr<Object>> objects;
    uintptr_t next = 0x200000000000;  // Unlike any small number that a program might pass by mistake.
};

Table& table() {
    static Table& table = *new Table;
    return table;
}

}  // namespace

void* publish(std::shared_ptr<Object> object) {
    check_process();
    const std::lock_guard lock(table().mutex);
    void* handle = reinterpret_cast<void*>(table().next += alignof(std::max_align_t));
    object->handle_ = handle;
    table().objects.emplace(handle, std::move(object));
    return handle;
}

void withdraw(const Object& object) {
    if (in_forked_child()) return;
    std::unique_lock lock(table().mutex);
    const auto entry = table().objects.extract(object.handle());
    lock.unlock();  // Its destructor may withdraw others.
}

void withdraw_all(const Context& context) {
    std::vector<std::shared_ptr<Object>> withdrawn;
    const std::lock_guard lock(table().mutex);
    std::erase_if(table().objects, [&](const auto& entry) {
        return entry.second->belongs_to(context) && (withdrawn.push_back(entry.second), true);
    });
}

std::shared_ptr<Object> find_object(const void* handle) {
    check_process();
    const std::lock_guard lock(table().mutex);
    const auto found = table().objects.find(handle);
    return found == table().objects.end() ? nullptr : found->second;
}

}  // namespace cudaemu
