#pragma once

#include <string>
#include <string_view>

namespace cudaemu {

constexpr size_t kDigestLength = 32;

// BLAKE2b (RFC 7693) with a 128-bit result, in hexadecimal.
std::string digest(std::string_view bytes);

}  // namespace cudaemu
