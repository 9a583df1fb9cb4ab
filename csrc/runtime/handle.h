// The opaque handles of the C APIs. None is used twice, so a stale one is always an error.
#pragma once

#include <memory>

#include "runtime/error.h"

namespace cudaemu {

class Context;

class Object {
  public:
    virtual ~Object() = default;

    // Null until it is published.
    void* handle() const { return handle_; }

    // Whether a reset of the context withdraws it.
    virtual bool belongs_to(const Context&) const { return false; }

  private:
    friend void* publish(std::shared_ptr<Object> object);
    void* handle_ = nullptr;
};

// Gives the object a handle, and keeps it alive until it is withdrawn.
void* publish(std::shared_ptr<Object> object);
void withdraw(const Object& object);
void withdraw_all(const Context& context);

// Null if the handle is not live.
std::shared_ptr<Object> find_object(const void* handle);

template <class T>
std::shared_ptr<T> from_handle(const void* handle, cudaError_t otherwise = cudaErrorInvalidResourceHandle) {
    auto object = std::dynamic_pointer_cast<T>(find_object(handle));
    require(object != nullptr, otherwise);
    return object;
}

}  // namespace cudaemu
