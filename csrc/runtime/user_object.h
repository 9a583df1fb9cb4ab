// Resources of the program whose lifetime graphs can extend.
#pragma once

#include <memory>
#include <mutex>

#include "runtime/graph.h"

namespace cudaemu {

class UserObject : public Object {
  public:
    // The new object's handle. When its last reference goes, `destroy` runs as a host function does.
    static void* create(HostFunction destroy, unsigned references, unsigned flags);

    void retain(unsigned count);
    void release(unsigned count);

    // With `move`, the references that the graph gets are the caller's.
    void retain_in(Graph& graph, unsigned count, bool move);
    void release_from(Graph& graph, unsigned count);

  private:
    std::mutex mutex_;
    uint64_t references_ = 0;    // The program's own.
    std::shared_ptr<void> own_;  // Held while there are any.
    std::weak_ptr<void> resource_;
};

}  // namespace cudaemu
