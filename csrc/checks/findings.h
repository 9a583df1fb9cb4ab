// The kinds of bug, and the reports of them: one for each bug, as text and as JSON.
#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "checks/host_stack.h"

namespace cudaemu::checks {

enum class Kind { out_of_bounds, use_after_free, leak, uninitialized, race, barrier_divergence, missing_sync };

// A bit for each kind that is being looked for.
extern std::atomic<unsigned> wanted_kinds;

inline bool wanted(Kind kind) { return wanted_kinds.load(std::memory_order_relaxed) >> static_cast<int>(kind) & 1; }
inline bool wants_ordering() { return wanted(Kind::race) || wanted(Kind::missing_sync); }

// From names with commas between, "1" or "all" for all, or "0" for none. Throws std::invalid_argument.
unsigned parse_kinds(std::string_view list);

// A thread of a kernel, or the host.
struct Actor {
    std::string stack = {};  // As a Site's.
    std::optional<engine::ThreadId> id = {};
    HostStack host = {};

    static Actor at(const engine::Place& place);

    // The same for all that are at the same source lines, whatever the thread or the template arguments.
    std::string lines() const;

    std::vector<engine::Frame> frames() const { return id ? engine::parse_frames(stack) : host.frames(); }
};

struct Party {
    std::string role;  // "allocated"... The first party's is empty.
    Actor actor;
};

struct Finding {
    Kind kind;
    std::string summary;
    std::vector<Party> parties;
    std::string advice = {};
};

// Findings of one kind with the same `identity` are one bug. Gives the text of its report.
std::string report(const Finding& finding, const std::string& identity);
bool has_reported(Kind kind);

// A read that comes too early finds nothing there yet, and the missing order may be seen only afterwards.
// So uninitialised reads are held back until `report_suspicions`, and dropped if their lines were in a race.
void suspect(Finding finding);
void note_unordered(const Actor& reader);
void report_suspicions();

// Until the matching `take_findings`, findings are kept for the caller instead of being written to stderr.
void collect_findings();
std::string take_findings();  // As JSON.

// Findings are also added to the JSON array in this file, which is first emptied if `afresh`.
void write_findings_to(const std::string& path, bool afresh);

}  // namespace cudaemu::checks
