#include "runtime/profile.h"

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cstdlib>
#include <string>

#include "runtime/error.h"

namespace cudaemu {
namespace {

constexpr int kCarveouts64[] = {32, 64};
constexpr int kCarveouts100[] = {0, 8, 16, 32, 64, 100};
constexpr int kCarveouts164[] = {0, 8, 16, 32, 64, 100, 132, 164};
constexpr int kCarveouts228[] = {0, 8, 16, 32, 64, 100, 132, 164, 196, 228};

// 9.0 was measured on an H100. For the others, warps, blocks and shared memory are from the CUDA C++ Programming
// Guide's table of technical specifications, and the rest from the toolkit's occupancy calculator and libcu++.
// The Blackwell Tuning Guide gives 12.0 more blocks and shared memory than those three, or deviceQuery, do.
// clang-format off
constexpr Architecture kArchitectures[] = {
    // capability, warps, blocks, barriers, reserved, unit, carveouts, cluster
    { 75, 32, 16,  0,    0, 256, kCarveouts64,   0},
    { 80, 64, 32,  0, 1024, 128, kCarveouts164,  0},
    { 86, 48, 16,  0, 1024, 128, kCarveouts100,  0},
    { 89, 48, 24,  0, 1024, 128, kCarveouts100,  0},
    { 90, 64, 32, 64, 1024, 128, kCarveouts228, 16},
    {100, 64, 32, 64, 1024, 128, kCarveouts228, 16},
    {120, 48, 24, 24, 1024, 128, kCarveouts100,  8},
};
// clang-format on

constexpr Profile kProfiles[] = {
#include "devices.inc"
};

std::atomic<const Profile*> selected;

std::string spelling(std::string_view name) {
    std::string letters;
    for (unsigned char c : name)
        if (std::isalnum(c)) letters += static_cast<char>(std::tolower(c));
    return letters;
}

}  // namespace

const Architecture& Profile::architecture() const {
    return *std::ranges::find(kArchitectures, capability, &Architecture::capability);
}

const Profile& find_profile(std::string_view name) {
    std::string names;
    for (const Profile& profile : kProfiles) {
        if (spelling(profile.name) == spelling(name)) return profile;
        names += (names.empty() ? "" : ", ") + std::string(profile.name);
    }
    throw Error(cudaErrorNoDevice, "unknown device '" + std::string(name) + "': choose one of " + names);
}

const Profile& current_profile() {
    if (!selected.load(std::memory_order_relaxed)) {
        const char* name = std::getenv("CUDAEMU_DEVICE");
        select_profile(find_profile(name && *name ? name : "h100"));
    }
    return *selected.load(std::memory_order_relaxed);
}

void select_profile(const Profile& profile) { selected.store(&profile, std::memory_order_relaxed); }

}  // namespace cudaemu
