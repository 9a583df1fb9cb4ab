// What to tell a program that passes something else where a kernel is due.
#pragma once

#include <string>

namespace cudaemu {

// `pointer` may be anything, readable or not.
std::string explain_non_kernel(const void* pointer);

}  // namespace cudaemu
