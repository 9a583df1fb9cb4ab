// The `kernels` folder of the disk cache. cudaemu/cache.py bounds its size.
//
// An entry appears whole or not at all, and ends with a digest of itself. One that is missing, damaged or impossible to
// write only costs the time to make it again.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cudaemu::cache {

// Stands for all that decides what the compiler makes of a module: its own sources and settings, and this CPU.
const std::string& compiler_identity();

std::optional<std::string> load(const std::string& name);
bool store(const std::string& name, std::string_view contents);

// The file of an entry that was just loaded or stored.
std::string path(const std::string& name);

}  // namespace cudaemu::cache
