// Passes the runtime's events on to the parts of the checker.
#include "checks/checker.h"

#include <cstdlib>
#include <mutex>
#include <stdexcept>

#include "checks/allocations.h"
#include "checks/host_pages.h"
#include "checks/launch_checker.h"
#include "checks/transfers.h"
#include "runtime/context.h"

namespace cudaemu::checks {
namespace {

constexpr const char* kJsonVariable = "CUDAEMU_CHECK_JSON";
constexpr const char* kOpenJsonVariable = "CUDAEMU_CHECK_JSON_OPEN";  // Tells child processes to add to the file.

bool is_on() { return wanted_kinds.load(std::memory_order_relaxed) != 0; }

class Listener final : public Observer {
    void allocated(Allocation& allocation) override {
        if (!is_on()) return;
        separate_views(allocation);
        track(allocation);
    }

    void dooming(const Allocation& allocation) override {
        if (is_on()) note_freer(allocation);
    }

    void released(const Allocation& allocation) override {
        join_views(allocation);
        if (is_on()) untrack(allocation);
    }

    void refusing(uint64_t address, std::string& explanation) override {
        const auto freed = is_on() ? find_freed(address) : nullptr;
        const Kind kind = freed ? Kind::use_after_free : Kind::out_of_bounds;
        if (!wanted(kind) || !(freed || explanation.starts_with("out-of-bounds"))) return;
        Finding finding{kind, explanation.substr(explanation.find(": ") + 2), {{"", {.host = HostStack::here()}}}};
        if (const auto history = freed ? freed : find_nearest(address)) history->add_parties(finding);
        explanation = report(finding, finding.parties.front().actor.lines());
    }

    void created(Stream& stream) override { note_creation(stream); }

    void submitted(Stream& stream, const Command& command) override {
        if (!is_on()) return;
        for (const Queued& queued : note_submission(stream, command)) guard_pages(queued);
    }

    void launched(Stream& stream, std::span<const Step> plan) override {
        if (!is_on()) return;
        for (const Queued& queued : note_graph_launch(stream, plan)) guard_pages(queued);
    }

    void calling(const Command& command) override {
        if (!is_on()) return;
        exempt_this_thread();
        note_host_function(command);
        open_finished_pages();
    }

    void finished(Context& context, const Command& command) override {
        if (!is_on()) return;
        const bool transfers = command.kind() == CommandKind::copy || command.kind() == CommandKind::fill;
        if (transfers && !context.failed()) check_transfer(command);
        finish_operation(command);
    }

    void recorded(Event& event, Stream& stream) override {
        if (is_on()) note_recording(event, stream);
    }

    void awaited(Stream& stream, Event& event) override {
        if (is_on()) note_wait(stream, event);
    }

    void synchronized(Context& context, Stream* stream, Event* event) override {
        if (!is_on()) return;
        note_synchronization(context, stream, event);
        open_finished_pages();
        report_suspicions();
    }

    void resetting(Context& context) override {
        if (wanted(Kind::leak)) report_leaks(&context);
    }

    void exiting(int status) override {
        if (!is_on() || in_forked_child()) return;
        report_suspicions();
        if (wanted(Kind::leak) && status == 0) report_leaks(nullptr);
    }
};

void look_for(unsigned kinds) {
    static std::once_flag subscribed;
    if (kinds) std::call_once(subscribed, [] { subscribe(*new Listener); });
    wanted_kinds = kinds;
    if (kinds) return;
    open_all_pages();
    untrack_all();
}

std::vector<unsigned>& outer_kinds() {
    static auto& stack = *new std::vector<unsigned>;
    return stack;
}

}  // namespace

void start_from_environment() {
    const char *kinds = std::getenv("CUDAEMU_CHECK"), *path = std::getenv(kJsonVariable);
    try {
        if (path && *path) {
            const char* open = std::getenv(kOpenJsonVariable);
            write_findings_to(path, !open || std::string_view(open) != path);
            setenv(kOpenJsonVariable, path, true);
        }
        if (kinds && parse_kinds(kinds)) look_for(parse_kinds(kinds));
    } catch (const std::invalid_argument& error) {
        fail_at_exit();
        throw Error(cudaErrorInitializationError, error.what());
    }
}

void begin_session(const std::string& kinds) {
    const unsigned parsed = parse_kinds(kinds);
    outer_kinds().push_back(wanted_kinds);
    collect_findings();
    look_for(parsed);
}

std::string end_session() {
    std::string findings = take_findings();
    look_for(outer_kinds().back());
    outer_kinds().pop_back();
    return findings;
}

bool watches_initialization() { return wanted(Kind::uninitialized); }

bool watches_order() { return wanted(Kind::missing_sync); }

std::unique_ptr<CheckedLaunch> check_launch(const Command& command) {
    return is_on() ? std::make_unique<LaunchChecker>(command) : nullptr;
}

void note_written(uint64_t address, uint64_t size) {
    const TrackedPtr memory = is_on() ? find_tracked(address) : nullptr;
    if (!memory || !memory->starts_unset) return;
    const uint64_t offset = address - memory->base();
    memory->mark_set(offset, std::min(size, memory->end - offset));
}

}  // namespace cudaemu::checks
