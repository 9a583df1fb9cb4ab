#include "checks/cell.h"

#include <array>
#include <map>
#include <mutex>

namespace cudaemu::checks {
namespace {

const Source& unknown = *new Source;
std::array<const Source*, 1 << kSourceBits> sources;

}  // namespace

uint32_t number_of(const Source& source) {
    static std::mutex mutex;
    static auto& numbers = *new std::map<Source, uint32_t>;
    const std::lock_guard lock(mutex);
    if (const auto found = numbers.find(source); found != numbers.end()) return found->second;
    const uint32_t number = numbers.size() + 1;
    if (number == sources.size()) return 0;
    sources[number] = &numbers.emplace(source, number).first->first;
    return number;
}

const Source& source_of(Cell cell) { return source_number(cell) ? *sources[source_number(cell)] : unknown; }

}  // namespace cudaemu::checks
