// Writing a word, and waiting for one, in stream order.
#pragma once

#include <cstdint>

#include "runtime/command.h"

namespace cudaemu {

// Numbered as CUstreamWaitValue_flags is. `at_least` compares cyclically.
enum class WaitCondition : unsigned { at_least, equal, any_bit_set, any_bit_clear };

// `Word` is uint32_t or uint64_t.
template <class Word>
CommandPtr make_write_value(uint64_t address, Word value);
template <class Word>
CommandPtr make_wait_value(uint64_t address, Word value, WaitCondition condition);

}  // namespace cudaemu
