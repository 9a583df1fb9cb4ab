// Kernels need IEEE arithmetic, even on a thread that a -ffast-math library has told to flush denormals.
#pragma once

#include <cfenv>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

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

// The compiler asks for this only on x86, whose flushing is the GPU's.
class FlushingFloatMode {
  public:
    FlushingFloatMode() {
#ifdef __x86_64__
        constexpr unsigned kFlushResults = 0x8000, kFlushOperands = 0x40;
        _mm_setcsr(_mm_getcsr() | kFlushResults | kFlushOperands);
#endif
    }

  private:
    DefaultFloatMode restores_;
};

}  // namespace cudaemu::engine
