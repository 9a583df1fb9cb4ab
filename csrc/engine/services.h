// What generated code calls on.
#pragma once

#include "engine/abi.h"

namespace cudaemu::engine {

extern const abi::Services kServices;

}  // namespace cudaemu::engine
