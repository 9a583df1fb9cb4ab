#include "runtime/stream_memory.h"

#include <atomic>
#include <functional>
#include <type_traits>

#include "runtime/memory.h"
#include "runtime/work.h"

namespace cudaemu {
namespace {

template <class Word>
std::atomic_ref<Word> word_at(uint64_t address) {
    const std::shared_ptr<Allocation> allocation = find_allocation(address);
    require(allocation && allocation->holds(address, sizeof(Word)) && address % sizeof(Word) == 0,
            cudaErrorInvalidValue, "a stream memory operation needs an aligned word that the device can reach");
    return std::atomic_ref(*reinterpret_cast<Word*>(allocation->host + (address - allocation->address)));
}

class Waiting final : public Work {
  public:
    explicit Waiting(std::function<bool()> ready) : ready_(std::move(ready)) {}

    Progress work(unsigned, bool) noexcept override {
        if (!interrupted_ && !ready_()) return Progress::paused;
        return finished_.exchange(true) ? Progress::drained : Progress::finished;
    }

    void interrupt() override { interrupted_ = true; }

  private:
    const std::function<bool()> ready_;
    std::atomic<bool> interrupted_ = false, finished_ = false;
};

class Wait final : public Command {
  public:
    explicit Wait(std::function<bool()> ready) : ready_(std::move(ready)) {}

    CommandKind kind() const override { return CommandKind::empty; }
    std::unique_ptr<Work> start(Context&) const override { return std::make_unique<Waiting>(ready_); }

  private:
    const std::function<bool()> ready_;
};

}  // namespace

template <class Word>
CommandPtr make_write_value(uint64_t address, Word value) {
    return make_device_call([word = word_at<Word>(address), value] { word.store(value); });
}

template <class Word>
CommandPtr make_wait_value(uint64_t address, Word value, WaitCondition condition) {
    require(condition <= WaitCondition::any_bit_clear);
    return std::make_shared<Wait>([word = word_at<Word>(address), value, condition] {
        const Word now = word.load();
        switch (condition) {
            case WaitCondition::at_least:
                return static_cast<std::make_signed_t<Word>>(now - value) >= 0;
            case WaitCondition::equal:
                return now == value;
            case WaitCondition::any_bit_set:
                return (now & value) != 0;
            default:
                return ~(now | value) != 0;
        }
    });
}

template CommandPtr make_write_value(uint64_t, uint32_t);
template CommandPtr make_write_value(uint64_t, uint64_t);
template CommandPtr make_wait_value(uint64_t, uint32_t, WaitCondition);
template CommandPtr make_wait_value(uint64_t, uint64_t, WaitCondition);

}  // namespace cudaemu
