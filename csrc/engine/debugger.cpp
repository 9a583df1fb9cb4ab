#include "engine/debugger.h"

#include <cstdlib>
#include <fstream>
#include <string>

#include "engine/address_map.h"
#include "engine/block.h"

extern "C" {

// gdb writes the one and reads the other. A negative x chooses every block.
volatile int64_t cudaemu_chosen_block[3] = {-1, 0, 0};
const char* volatile cudaemu_fault_message = nullptr;

[[gnu::noinline]] void cudaemu_fault() { asm volatile(""); }
}

namespace cudaemu::engine {
namespace {

constexpr uint64_t kOverrun = 1 << 16;  // How far outside local memory an address still counts as meant for it.

bool is_traced() {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word;)
        if (word == "TracerPid:") return status >> word && word != "0";
    return false;
}

}  // namespace

bool debugging() {
    static const bool answer = [] {
        const char* const wish = std::getenv("CUDAEMU_DEBUG");
        return wish && *wish ? std::string(wish) != "0" : is_traced();
    }();
    return answer;
}

bool is_chosen(Dim3 index, Dim3 size) {
    const auto& block = cudaemu_chosen_block;
    return block[0] < 0 ||
           (block[0] / size.x == index.x && block[1] / size.y == index.y && block[2] / size.z == index.z);
}

void show_to_debugger(const Fault& fault) {
    cudaemu_fault_message = fault.message.c_str();
    cudaemu_fault();
}

std::optional<uint64_t> from_debug_pointer(const BlockState& block, uint64_t gang, uint64_t address) {
    if (!debugging()) return std::nullopt;
    const auto from = [&](const void* start) { return address - reinterpret_cast<uint64_t>(start); };
    const uint64_t local = from(block.local) - gang * block.local_size;
    if (local < block.local_size) return kLocalBase + local;
    if (from(block.shared) + abi::kSharedPadding < 2 * abi::kSharedPadding)
        return kSharedBase + static_cast<uint32_t>(from(block.shared));
    if (from(block.parameters) < block.spec->parameters.size()) return kParamBase + from(block.parameters);
    if (address - kConstAlias < kSpaceSize) return kConstBase + (address - kConstAlias);
    if (block.local && local + kOverrun < block.local_size + 2 * kOverrun)
        return kLocalBase + static_cast<uint32_t>(local);
    return std::nullopt;
}

}  // namespace cudaemu::engine
