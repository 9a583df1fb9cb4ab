// Kernels need IEEE arithmetic, even on a thread that a -ffast-math library has told to flush denormals.
#pragma once

#include <cfenv>

namespace cudaemu::engine {

class DefaultFloatMode {
  public:
    DefaultFloatMode() {
        fegetmode(&saved_);
        fesetmode(FE_DFL_MODE);
    }
    DefaultFloatMode(const DefaultFloatMode&) = delete;
    ~DefaultFloatMode() { fesetmode(&saved_); }

  private:
    femode_t saved_;
};

}  // namespace cudaemu::engine
