#include "checks/launch_checker.h"

#include "checks/block_checker.h"
#include "engine/address_map.h"

namespace cudaemu::checks {
namespace {

bool talks_to_host(const abi::KernelCode& code) {
    for (const abi::Probe& probe : std::span(code.probes, code.probe_count)) {
        if (probe.kind != abi::ProbeKind::access && probe.kind != abi::ProbeKind::fence) continue;
        const abi::Site& site = code.sites[probe.site];
        const std::string_view instruction = code.text + site.instruction;
        const bool is_flag = site.space < abi::Space::shared && instruction.find(".volatile") != instruction.npos;
        if (is_flag || instruction.find(".sys") != instruction.npos) return true;
    }
    return false;
}

}  // namespace

void LaunchChecker::start(const engine::BlockState& block) {
    operation_ = start_operation(command_);
    operation_->block_shape = block.spec->block;
    operation_->talks_to_host = talks_to_host(*block.code);
    launch_started(*operation_);
}

void LaunchChecker::attach(engine::BlockState& block) {
    std::call_once(started_, [&] { start(block); });
    if (!block.observer) block.observer = std::make_unique<BlockChecker>(block);
    static_cast<BlockChecker&>(*block.observer).join_launch(*this);
}

Tracked* LaunchChecker::memory_at(const engine::Environment& environment, uint64_t address) {
    const std::optional<engine::Region> region = environment.find(address);
    const std::lock_guard lock(mutex_);
    if (!region) {  // The engine may not have noticed yet that a kernel has freed it.
        const auto above = memories_.upper_bound(address);
        Tracked* const below = above == memories_.begin() ? nullptr : std::prev(above)->second.get();
        return below && address - below->history->address < below->history->size ? below : nullptr;
    }
    TrackedPtr& memory = memories_[region->address];
    if (!memory) memory = find_tracked(region->address);
    if (!memory) {
        memory = std::make_shared<Tracked>(region->address, region->size, region->size, region->host);
        memory->borrowed = true;
        memory->description = "a " + std::to_string(region->size) + "-byte host array";
    }
    return memory.get();
}

void LaunchChecker::finish(const std::optional<engine::Fault>& fault) {
    constexpr std::string_view label = "cudaemu: deadlock: ";
    if (fault && fault->message.starts_with(label) && wanted(Kind::barrier_divergence))
        report({Kind::barrier_divergence, fault->message.substr(label.size()), {}}, fault->message);
    end();
}

void LaunchChecker::end() {
    if (!operation_) return;
    retire_nested(*operation_);
    launch_ended();
    operation_.reset();
    memories_.clear();
}

}  // namespace cudaemu::checks
