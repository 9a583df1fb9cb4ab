#include "checks/block_checker.h"

#include <algorithm>
#include <cstring>
#include <sstream>

#include "checks/launch_checker.h"
#include "runtime/function_table.h"

namespace cudaemu::checks {
namespace {

using engine::for_each_bit;
using engine::kWarpSize;

// The keys of the barriers' logs lie above every shared address.
constexpr uint64_t kBarrierKeys = uint64_t{1} << 32, kClusterKey = kBarrierKeys + engine::kBarrierCount;

constexpr unsigned kLongestFunction = 1000;  // In lines.

// nvcc names a function's own variable "_ZZ6kernelE4tile".
std::string source_name(const std::string& symbol) {
    const std::string name = demangle(symbol);
    const size_t scope = name.rfind("::");
    return scope == name.npos ? name : name.substr(scope + 2);
}

// The compiler merges the last store of an early return with the kernel's own, so only the source can tell the two
// apart. Without the source, any thread may have returned.
bool may_return_early(engine::Frame frame) {
    if (frame.text().empty()) return true;
    const auto code = [&] {
        const std::string text = frame.text();
        return text.substr(0, text.find("//"));
    };
    const auto has = [](const std::string& text, const char* word) { return text.find(word) != text.npos; };
    const unsigned line = frame.line;
    while (frame.line > 1 && !has(code(), "__global__") && !has(code(), "__device__")) --frame.line;
    for (int64_t depth = 0; (depth > 0 || frame.line <= line) && frame.line < line + kLongestFunction; ++frame.line) {
        const std::string text = code();
        if (has(text, "return;")) return true;
        depth += std::ranges::count(text, '{') - std::ranges::count(text, '}');
    }
    return false;
}

}  // namespace

void BlockChecker::join_launch(LaunchChecker& launch) {
    const abi::KernelCode& code = *block_.code;
    launch_ = &launch;
    clock_.join_launch(launch.operation(), block_.threads);
    reported_.clear();
    list_variables();
    instructions_.assign(code.probe_count, {});
    switches_at_start_.assign(1, 1);
    for (const abi::Probe& probe : std::span(code.probes, code.probe_count)) {
        if (probe.switch_number >= switches_at_start_.size()) switches_at_start_.resize(probe.switch_number + 1, 1);
        if (probe.source) instructions_[probe.source - 1].is_copied = true;
    }
    switches_ = switches_at_start_;
    block_.switches = switches_.data();
    carries_unset_ = false;
}

void BlockChecker::list_variables() {
    const uint64_t limit = block_.shared_limit();
    if (!shared_ || shared_->size() < limit || shared_->has_split_words()) shared_ = std::make_unique<Shadow>(limit);
    variables_.clear();
    const auto add = [&](uint64_t begin, uint64_t end, bool starts_unset, std::string description) {
        Variable& variable = variables_.emplace_back();
        variable.shadow = shared_.get();
        variable.begin = begin, variable.set_until = variable.end = end;
        variable.starts_unset = starts_unset && wanted(Kind::uninitialized);
        variable.description = std::move(description);
    };
    if (block_.code->shared_begin < abi::kReservedShared) add(0, abi::kReservedShared, false, "reserved shared memory");
    if (const char* listing = block_.code->text + block_.code->variables; *listing) {
        std::istringstream lines(listing);
        std::string name;
        for (uint64_t address, size; lines >> address >> size >> name;)
            if (size)
                add(address, address + size, true,
                    "the " + std::to_string(size) + "-byte shared variable " + source_name(name));
    }
    add(block_.code->shared_end, limit, true,
        "the " + std::to_string(block_.dynamic_shared) + " bytes of dynamic shared memory");
}

[[gnu::noinline]] void BlockChecker::begin_block() {
    clock_.begin_block({block_.ctaid_x, block_.ctaid_y, block_.ctaid_z});
    if (!block_.cluster.empty()) {
        shared_->forget_accesses();
        clock_.publish();
    }
    for (Variable& variable : variables_) {
        if (!variable.starts_unset || variable.begin == variable.end) continue;
        std::memset(shared_->set_bytes() + variable.begin, 0, variable.end - variable.begin);
        variable.set_until.store(variable.begin, std::memory_order_relaxed);
    }
    std::ranges::copy(switches_at_start_, switches_.begin());
    if (std::exchange(carries_unset_, false))
        for (Instruction& instruction : instructions_) instruction.unset.clear();
    arrived_ = {};
    first_arrival_ = first_in_tail_ = {};
}

uint32_t BlockChecker::first_thread() const {
    uint32_t word = 0;
    while (block_.mask[word] == 0 && 64 * (word + 1) < block_.code->lanes) ++word;
    return thread_at(64 * word + std::countr_zero(block_.mask[word]) % 64);
}

void BlockChecker::observe(uint32_t number) {
    const abi::Probe& probe = block_.code->probes[number];
    switch (probe.kind) {
        case abi::ProbeKind::begin:
            return begin_block();
        case abi::ProbeKind::access:
            return access(number);
        case abi::ProbeKind::acquire:
            return acquire(probe);
        case abi::ProbeKind::fence:
            return for_each_warp(
                [&](uint32_t warp, uint32_t lanes, uint32_t) { clock_.fence(warp, lanes, probe.within_block); });
        case abi::ProbeKind::meet:
            return meet(probe);
        case abi::ProbeKind::arrive:
            return arrive(probe);
        case abi::ProbeKind::resume:  // The first to go on shows that all had come.
            if (const uint32_t thread = first_thread(); arrived_[thread / kWarpSize] >> thread % kWarpSize & 1)
                open_barrier();
    }
}

// Lanes that must wait for others meet in the engine instead.
void BlockChecker::meet(const abi::Probe& probe) {
    const auto members_of = [&](uint32_t lane) {
        uint32_t members;
        std::memcpy(&members, block_.data + lane * sizeof members, sizeof members);
        return members;
    };
    for_each_warp([&](uint32_t warp, uint32_t active, uint32_t first) {
        for (uint32_t unseen = active; unseen != 0;) {
            const uint32_t lane = std::countr_zero(unseen), members = members_of(first + lane);
            if (!(members >> lane & 1) && wanted(Kind::barrier_divergence) && is_new(probe, 0)) {
                const Actor caller = actor(probe, warp * kWarpSize + lane);
                report_here({Kind::barrier_divergence,
                             "lane " + std::to_string(lane) + " takes part in a warp operation whose mask, " +
                                 hex(members) + ", leaves it out",
                             {{"", caller}},
                             "The mask must name every lane that makes the call."},
                            caller.lines());
            }
            if (!(members & ~(active | block_.absent[warp]))) clock_.meet(warp, members);
            unseen &= ~(members | 1u << lane);
        }
    });
}

void BlockChecker::arrive(const abi::Probe& probe) {
    for_each_warp([&](uint32_t warp, uint32_t lanes, uint32_t) { arrived_[warp] |= lanes; });
    if (first_arrival_.probe == &probe) return;
    const Visit arrival{&probe, first_thread()};
    if (!first_arrival_.probe) first_arrival_ = arrival;
    if (first_arrival_.probe != &probe && first_arrival_.probe->strong && probe.strong)
        report_divergence(first_arrival_, arrival);
    if (first_in_tail_.probe && first_in_tail_.probe->tail == probe.tail) report_divergence(arrival, first_in_tail_);
}

void BlockChecker::note_tail(const abi::Probe& probe) {
    if (first_in_tail_.probe) return;
    first_in_tail_ = {&probe, first_thread()};
    if (first_arrival_.probe && first_arrival_.probe->tail == probe.tail)
        report_divergence(first_arrival_, first_in_tail_);
}

void BlockChecker::report_divergence(Visit waiting, Visit other) {
    const bool also_waits = other.probe->kind == abi::ProbeKind::arrive;
    if (!wanted(Kind::barrier_divergence) || !is_new(also_waits ? *waiting.probe : *other.probe, 0)) return;
    const Actor first = actor(*waiting.probe, waiting.thread), second = actor(*other.probe, other.thread);
    if (!also_waits && std::ranges::any_of(first.frames(), may_return_early)) return;
    report_here({Kind::barrier_divergence,
                 also_waits ? "threads of one block wait at different __syncthreads calls"
                            : "some threads of a block wait at a __syncthreads that others go past",
                 {{"", first}, {also_waits ? "the other barrier" : "a thread that did not wait", second}},
                 "Every thread that has not returned must make the same call, as often as the others."},
                also_waits ? std::min(first.lines(), second.lines()) : first.lines());
}

void BlockChecker::open_barrier() {
    clock_.pass_barrier();
    arrived_ = {};
    first_arrival_ = first_in_tail_ = {};
}

// Barriers for part of a block, or for several blocks, work as flags do.
void BlockChecker::release_all(uint32_t warp, uint32_t lanes, Log& log) {
    clock_.meet(warp, lanes | block_.absent[warp]);
    clock_.release_at_barrier(warp * kWarpSize + std::countr_zero(lanes), log);
}

void BlockChecker::warp_arrived(uint32_t barrier, uint32_t warp) {
    release_all(warp, ~block_.absent[warp], *clock_.own_log(kBarrierKeys + barrier, true));
}

void BlockChecker::barrier_opened(uint32_t barrier, uint32_t waiting_warps, bool for_whole_block) {
    if (for_whole_block) return open_barrier();
    for_each_bit(waiting_warps, [&](uint32_t warp) { warp_arrived(barrier, warp); });
    const View view = BlockClock::view_of(clock_.own_log(kBarrierKeys + barrier, false));
    for_each_bit(waiting_warps, [&](uint32_t warp) {
        for (uint32_t lane = 0; lane < kWarpSize; ++lane) clock_.acquire(warp * kWarpSize + lane, view);
    });
    if (barrier != 0) return;
    arrived_ = {};
    first_arrival_ = {};
}

Log& BlockChecker::cluster_log() {
    BlockChecker& first = block_.cluster.empty() ? *this : static_cast<BlockChecker&>(*block_.cluster[0]->observer);
    return *first.clock_.own_log(kClusterKey, true);
}

void BlockChecker::arrived_in_cluster(uint32_t warp, uint32_t lanes) { release_all(warp, lanes, cluster_log()); }

void BlockChecker::cluster_opened() { cluster_view_ = BlockClock::view_of(&cluster_log()); }

void BlockChecker::passed_in_cluster(uint32_t warp, uint32_t lanes) {
    for_each_bit(lanes, [&](uint32_t lane) { clock_.acquire(warp * kWarpSize + lane, cluster_view_); });
}

}  // namespace cudaemu::checks
