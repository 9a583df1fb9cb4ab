#include "checks/findings.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <stdexcept>

#include "runtime/error.h"

namespace cudaemu::checks {
namespace {

constexpr std::array<std::string_view, 7> kNames = {
    "out-of-bounds", "use-after-free", "leak", "uninitialized", "race", "barrier-divergence", "missing-sync"};
constexpr std::string_view kEnding = "\n]\n";

std::string name_of(Kind kind) { return std::string(kNames[static_cast<int>(kind)]); }

// The process has one of these, and each Python context another.
struct Ledger {
    std::map<std::pair<Kind, std::string>, std::string> reported;
    std::map<std::string, Finding> suspected;
    std::set<std::string> unordered;
    std::string json;
};

struct State {
    std::recursive_mutex mutex;
    std::vector<Ledger> ledgers = std::vector<Ledger>(1);
    std::string path;
};

State& state() {
    static State& instance = *new State;
    return instance;
}

// The length of the UTF-8 character that `text` starts with; 0 if there is none.
size_t character_length(std::string_view text) {
    const auto byte = [&](size_t at) { return at < text.size() ? static_cast<unsigned char>(text[at]) : 0; };
    const size_t length = byte(0) < 0x80 ? 1 : byte(0) < 0xC2 || byte(0) > 0xF4 ? 0 : std::countl_one<uint8_t>(byte(0));
    for (size_t at = 1; at < length; ++at)
        if (byte(at) >> 6 != 2) return 0;
    const int start = byte(0) << 8 | byte(1);
    const bool overlong = (start >= 0xE080 && start < 0xE0A0) || (start >= 0xF080 && start < 0xF090);
    return overlong || (start >= 0xEDA0 && start < 0xEE00) || start >= 0xF490 ? 0 : length;
}

// A byte that is not UTF-8 is taken for Latin-1.
std::string quoted(std::string_view text) {
    std::string json = "\"";
    for (size_t length; !text.empty(); text.remove_prefix(std::max<size_t>(length, 1))) {
        const auto byte = static_cast<unsigned char>(text[0]);
        length = character_length(text);
        if (byte == '\n') {
            json += "\\n";
        } else if (length == 0 || byte < ' ' || byte == '"' || byte == '\\') {
            char escape[8];
            std::snprintf(escape, sizeof escape, "\\u%04x", byte);
            json += escape;
        } else {
            json += text.substr(0, length);
        }
    }
    return json + '"';
}

void append_item(std::string& list, const std::string& item) { list += (list.empty() ? "" : ", ") + item; }

std::string as_json(engine::Dim3 index) {
    return "[" + std::to_string(index.x) + ", " + std::to_string(index.y) + ", " + std::to_string(index.z) + "]";
}

std::string as_json(const Party& party, const std::vector<engine::Frame>& frames) {
    std::string stack;
    for (const engine::Frame& frame : frames)
        append_item(stack, "{\"function\": " + quoted(frame.function) + ", \"file\": " + quoted(frame.file_name()) +
                               ", \"line\": " + std::to_string(frame.line) + ", \"text\": " + quoted(frame.text()) +
                               "}");
    const auto& id = party.actor.id;
    return "{\"role\": " + quoted(party.role) + ", \"block\": " + (id ? as_json(id->block) : "null") +
           ", \"thread\": " + (id ? as_json(id->thread) : "null") + ", \"stack\": [" + stack + "]}";
}

// Several processes may share the file, and it is a whole array after each addition.
bool add_to_file(const std::string& path, const std::string& item, int flags) {
    const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666);
    if (file < 0) return false;
    flock(file, LOCK_EX);
    const off_t end = std::max<off_t>(lseek(file, 0, SEEK_END) - kEnding.size(), 0);
    const std::string text = (end <= 1 ? "[" : ",") + item + std::string(kEnding);
    const bool written = pwrite(file, text.data(), text.size(), end <= 1 ? 0 : end) == std::ssize(text);
    return close(file) == 0 && written;
}

}  // namespace

std::atomic<unsigned> wanted_kinds = 0;

unsigned parse_kinds(std::string_view list) {
    if (list.empty() || list == "0") return 0;
    const unsigned all = (1u << kNames.size()) - 1;
    unsigned kinds = list.starts_with("no-") || list == "1" ? all : 0;
    for (size_t start = 0, end; list != "1" && start <= list.size(); start = end + 1) {
        end = std::min(list.find(',', start), list.size());
        std::string_view name = list.substr(start, end - start);
        const bool without = name.starts_with("no-");
        const auto found = std::ranges::find(kNames, name.substr(without ? 3 : 0));
        if (found == kNames.end() && name != "all") {
            std::string known;
            for (const std::string_view kind : kNames) append_item(known, std::string(kind));
            throw std::invalid_argument("there is no check called '" + std::string(name) + "'; the kinds are " + known);
        }
        const unsigned bits = name == "all" ? all : 1u << (found - kNames.begin());
        kinds = without ? kinds & ~bits : kinds | bits;
    }
    return kinds;
}

Actor Actor::at(const engine::Place& place) {
    return {place.block.code->text + place.site.stack, place.block.thread_id(place.gang, place.lane)};
}

std::string Actor::lines() const {
    std::string text;
    for (const engine::Frame& frame : frames())
        text += (frame.file.empty() ? frame.function : frame.file) + ":" + std::to_string(frame.line) + "\n";
    return text;
}

std::string report(const Finding& finding, const std::string& identity) {
    State& all = state();
    const std::lock_guard lock(all.mutex);
    Ledger& ledger = all.ledgers.back();
    const auto [entry, is_new] = ledger.reported.try_emplace({finding.kind, identity});
    std::string& text = entry->second;
    if (!is_new) return text;

    std::string parties;
    text = "cudaemu: " + name_of(finding.kind) + ": " + finding.summary;
    for (const Party& party : finding.parties) {
        const std::vector<engine::Frame> frames = party.actor.frames();
        if (frames.empty()) continue;
        text += (party.role.empty() ? "\n" : "\n " + party.role + "\n") + engine::describe(frames, party.actor.id);
        append_item(parties, as_json(party, frames));
    }
    if (!finding.advice.empty()) text += "\n " + finding.advice;
    const std::string json = "{\"kind\": " + quoted(name_of(finding.kind)) +
                             ", \"summary\": " + quoted(finding.summary) + ", \"parties\": [" + parties +
                             "], \"report\": " + quoted(text) + "}";
    if (!all.path.empty() && !add_to_file(all.path, "\n" + json, 0))
        explain("cannot write the findings to " + all.path + ": " + std::strerror(errno));
    if (all.ledgers.size() > 1) {
        append_item(ledger.json, json);
    } else {
        explain(text);
        fail_at_exit();
    }
    return text;
}

bool has_reported(Kind kind) {
    const std::lock_guard lock(state().mutex);
    return std::ranges::any_of(state().ledgers.back().reported,
                               [&](const auto& one) { return one.first.first == kind; });
}

void suspect(Finding finding) {
    const std::string lines = finding.parties.front().actor.lines();
    const std::lock_guard lock(state().mutex);
    state().ledgers.back().suspected.try_emplace(lines, std::move(finding));
}

void note_unordered(const Actor& reader) {
    const std::lock_guard lock(state().mutex);
    state().ledgers.back().unordered.insert(reader.lines());
}

void report_suspicions() {
    const std::lock_guard lock(state().mutex);
    Ledger& ledger = state().ledgers.back();
    for (const auto& [lines, finding] : ledger.suspected)
        if (!ledger.unordered.contains(lines)) report(finding, lines);
    ledger.suspected.clear();
}

void collect_findings() {
    const std::lock_guard lock(state().mutex);
    report_suspicions();
    state().ledgers.emplace_back();
}

std::string take_findings() {
    const std::lock_guard lock(state().mutex);
    report_suspicions();
    const std::string json = "[" + state().ledgers.back().json + "]";
    state().ledgers.pop_back();
    return json;
}

void write_findings_to(const std::string& path, bool afresh) {
    if (afresh && !add_to_file(path, "", O_TRUNC))
        throw std::invalid_argument("cannot write the findings to " + path + ": " + std::strerror(errno));
    state().path = path;
}

}  // namespace cudaemu::checks
