// The compiled variants of one kernel.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>

#include "engine/tuner.h"

namespace cudaemu::engine {

class Kernel {
  public:
    Kernel(CodeSource& source, std::string name) : source_(source), name_(std::move(name)) {}

    Tuner& tuner(Dim3 block, bool checked) {
        const std::lock_guard lock(mutex_);
        return tuners_.try_emplace({block.x, block.y, block.z, checked}, source_, name_, block, checked).first->second;
    }

  private:
    CodeSource& source_;
    const std::string name_;
    std::mutex mutex_;
    std::map<std::tuple<uint32_t, uint32_t, uint32_t, bool>, Tuner> tuners_;
};

}  // namespace cudaemu::engine
