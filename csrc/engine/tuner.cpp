#include "engine/tuner.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <utility>

#include "engine/block.h"
#include "engine/clock.h"
#include "engine/debugger.h"

namespace cudaemu::engine {
namespace {

// About how long optimising takes, in nanoseconds.
uint64_t compile_estimate(uint64_t operations) { return 12'000'000 + (200'000 + 150 * operations) * operations; }

// The compile time that a kernel has earned by running. A little comes easily, since the cache keeps what it buys.
// Beyond that, the first optimised variant must be likely to pay for itself, and the others gain far less.
uint64_t compile_budget(uint64_t spent, bool first) {
    return first ? std::min(8 * spent, 500'000'000 + spent) : std::min(2 * spent, 1'500'000'000 + spent / 8);
}

// A race ends after enough heats to outvote the noise, or sooner if they are long.
constexpr size_t kEnoughHeats = 40, kFewestHeats = 3;
constexpr uint64_t kEnoughTime = 2'000'000, kLongTime = 40'000'000;
constexpr double kLeastStepTime = 1;  // Of one turn of a loop in quick code, allowing that bounds overstate the turns.
constexpr int32_t kLeastPointerTop = 0x4000;
constexpr double kWinningRatio = 0.98;

// Compile time grows with the gang's width, with which a candidate's name starts: "w64...".
uint64_t effort(uint64_t lanes) { return 32 + lanes + lanes * lanes / 256; }
uint64_t effort(const std::string& candidate) { return effort(std::strtoul(candidate.c_str() + 1, nullptr, 10)); }

const abi::KernelCode* as_code(const void* symbol) { return static_cast<const abi::KernelCode*>(symbol); }

std::vector<std::string> words(const std::string& text) {
    std::istringstream stream(text);
    std::vector<std::string> found;
    for (std::string word; stream >> word;) found.push_back(word);
    return found;
}

}  // namespace

Tuner::Tuner(CodeSource& source, std::string kernel, Dim3 block, bool checked)
    : source_(source),
      kernel_(std::move(kernel)),
      mode_(checked ? "-checked" : ""),
      shape_(std::to_string(block.x) + "x" + std::to_string(block.y) + "x" + std::to_string(block.z) + mode_) {}

std::string Tuner::variant(size_t candidate) const { return "full-" + shape_ + "-" + candidates_[candidate]; }

void Tuner::load() {
    if (best_.load(std::memory_order_acquire)) return;
    const std::lock_guard lock(compiling_);
    if (best_) return;
    if (debugging() && mode_.empty()) for_debugger_ = as_code(source_.load(kernel_, kDebugVariant, true));
    if (for_debugger_) {
        settled_ = true;
        best_ = as_code(source_.load(kernel_, "quick", true));
        return;
    }
    if (const char* forced = std::getenv("CUDAEMU_VARIANT"); forced && *forced) {
        const std::string name = forced;
        settled_ = true;
        best_ = as_code(
            source_.load(kernel_, name.find("full") == std::string::npos ? name + mode_ : name + "-" + shape_, true));
        return;
    }
    restore();
    if (best_) return;
    const abi::KernelCode* quick = as_code(source_.load(kernel_, "quick" + mode_, true));
    candidates_ = {"first"};
    next_compile_time_ = compile_estimate(quick->operations);
    best_ = quick_ = quick;
}

// The note in the cache holds the winner's number, how many have been tried, the next compile's likely time, and
// then the candidates.
void Tuner::restore() {
    const std::vector<std::string> note = words(source_.recall(kernel_, shape_));
    if (note.size() < 4) return;
    const size_t winner = std::strtoul(note[0].c_str(), nullptr, 10),
                 tried = std::strtoul(note[1].c_str(), nullptr, 10);
    candidates_.assign(note.begin() + 3, note.end());
    if (winner >= tried || tried > candidates_.size()) return;
    const abi::KernelCode* code = as_code(source_.load(kernel_, variant(winner), false));
    if (!code) return;
    optimised_ = true;
    winner_ = winner;
    saved_ = tried_ = tried;
    next_compile_time_ = std::strtoull(note[2].c_str(), nullptr, 10);
    compile_time_ = (tried - 1) * next_compile_time_;
    settled_ = tried == candidates_.size();
    best_ = code;
}

void Tuner::save() {
    std::string note;
    {
        const std::lock_guard lock(mutex_);
        if (racing() || saved_ == tried_) return;
        saved_ = tried_;
        note = std::to_string(winner_) + " " + std::to_string(tried_) + " " + std::to_string(next_compile_time_);
    }
    for (const std::string& candidate : candidates_) note += " " + candidate;
    source_.remember(kernel_, shape_, note);
}

void Tuner::improve(uint64_t expected) {
    if (settled() || racing()) return;
    const std::unique_lock lock(compiling_, std::try_to_lock);
    if (!lock || racing()) return;
    save();
    if (tried_ == candidates_.size()) {
        settled_ = true;
        return;
    }
    if (compile_budget(spent_ + expected, tried_ == 0) < compile_time_ + next_compile_time_) return;

    const uint64_t start = now();
    const abi::KernelCode* code = nullptr;
    try {
        code = as_code(source_.load(kernel_, variant(tried_), true));
    } catch (...) {
        settled_ = true;
        throw;
    }
    next_compile_time_ = now() - start;
    compile_time_ += next_compile_time_;
    for (std::string& candidate : words(code->text + code->candidates)) candidates_.push_back(std::move(candidate));
    if (tried_ + 1 < candidates_.size())
        next_compile_time_ = next_compile_time_ * effort(candidates_[tried_ + 1]) / effort(code->lanes);
    {
        const std::lock_guard race(mutex_);
        tracks_.clear();
        heats_.clear();
        (tried_++ == 0 ? best_ : challenger_) = code;
    }
    if (!optimised_.exchange(true)) {  // Further variants must be earned by optimised code.
        nanoseconds_per_block = 0;
        spent_ = compile_time_ = 0;
    }
    save();
}

void Tuner::anticipate(std::span<const std::byte> parameters, uint64_t threads) {
    const abi::KernelCode& code = best();
    if (settled() || racing()) return;
    double bound = code.loop_constant;
    for_each_bit(code.loop_parameters, [&](uint32_t word) {
        int32_t words[2] = {};
        const auto given = parameters.subspan(word * sizeof(int32_t));
        std::memcpy(words, given.data(), std::min(given.size(), sizeof words));
        const bool is_pointer = word % 2 == 0 && words[1] >= kLeastPointerTop && words[1] < 4 * kLeastPointerTop;
        if (!is_pointer) bound = std::max<double>(bound, words[0]);
    });
    const double steps = std::pow(bound, std::min(code.loop_depth, 2u)) * static_cast<double>(threads / code.lanes + 1);
    improve(optimised_ ? 0 : static_cast<uint64_t>(std::min(steps * kLeastStepTime, 1e15)));
}

// A heat is a turn for each variant on one worker, in random order. A turn is two runs, of which the first is not
// timed: it meets what the other variant left in the caches.
const abi::KernelCode& Tuner::pick(unsigned worker) {
    if (!racing()) return best();
    const std::lock_guard lock(mutex_);
    if (!racing()) return best();
    if (worker < tracks_.size()) {
        if (tracks_[worker].warm) return *tracks_[worker].warm;
        if (const auto& earlier = tracks_[worker].unpaired) return earlier->code == best_ ? *challenger_ : *best_;
    }
    coin_ = coin_ * 6364136223846793005 + 1442695040888963407;
    return coin_ >> 63 ? *challenger_ : *best_;
}

void Tuner::record(unsigned worker, const abi::KernelCode& code, uint64_t blocks, uint64_t nanoseconds) {
    if (settled()) return;
    if (!optimised_ || &code != quick_) spent_.fetch_add(nanoseconds, std::memory_order_relaxed);
    if (!racing()) return;
    const std::lock_guard lock(mutex_);
    if (!racing() || (&code != best_ && &code != challenger_)) return;
    if (tracks_.size() <= worker) tracks_.resize(worker + 1);
    if (std::exchange(tracks_[worker].warm, &code) != &code) return;
    tracks_[worker].warm = nullptr;
    const Sample sample{&code, static_cast<double>(nanoseconds + 1) / static_cast<double>(blocks), nanoseconds};
    std::optional<Sample>& earlier = tracks_[worker].unpaired;
    if (!earlier || earlier->code == &code) {
        earlier = sample;
        return;
    }
    const double ratio = sample.per_block / earlier->per_block;
    heats_.push_back({&code == challenger_ ? ratio : 1 / ratio, 2 * std::min(nanoseconds, earlier->nanoseconds)});
    earlier.reset();
    if (heats_.size() < kEnoughHeats || heats_.size() % kEnoughHeats == 0) judge();
}

// By the median heat, weighted by time: a thread that is pre-empted, or a stretch of costly blocks, spoils only a few.
void Tuner::judge() {
    uint64_t total = 0;
    for (const Heat& heat : heats_) total += heat.nanoseconds;
    if (heats_.size() < kFewestHeats || total < (heats_.size() < kEnoughHeats ? kLongTime : kEnoughTime)) return;
    std::ranges::sort(heats_, {}, &Heat::ratio);
    auto median = heats_.begin();
    for (uint64_t below = median->nanoseconds; 2 * below < total; below += median->nanoseconds) ++median;
    if (median->ratio < kWinningRatio) {
        best_ = challenger_.load();
        winner_ = tried_ - 1;
    }
    challenger_ = nullptr;
}

}  // namespace cudaemu::engine
