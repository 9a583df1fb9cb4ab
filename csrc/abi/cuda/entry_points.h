#pragma once

#include <string_view>

namespace cudaemu::cuda {

struct EntryPointSearch {
    // Numbered as CUdriverProcAddressQueryResult is.
    enum Result : int { found, not_found, too_new };

    void* function;
    Result result;
};

// The newest form of a function that a program written for CUDA `version` knows.
EntryPointSearch find_entry_point(std::string_view name, int version, bool per_thread);

}  // namespace cudaemu::cuda
