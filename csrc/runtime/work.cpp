#include "runtime/work.h"

#include "runtime/context.h"

namespace cudaemu {
namespace {

class Call final : public Command {
  public:
    Call(CommandKind kind, std::function<void(cudaError_t)> function, bool always)
        : kind_(kind), function_(std::move(function)), always_(always) {}

    CommandKind kind() const override { return kind_; }

    std::unique_ptr<Work> start(Context& context) const override {
        auto work = std::make_unique<Run>(context, *this);
        work->is_host_function = kind_ == CommandKind::host;
        work->survives_fault = always_;
        return work;
    }

  private:
    class Run final : public SerialWork {
      public:
        Run(Context& context, const Call& call) : SerialWork(context), call_(call) {}

      private:
        void run() override { call_.function_(context_.status()); }

        const Call& call_;
    };

    const CommandKind kind_;
    const std::function<void(cudaError_t)> function_;
    const bool always_;
};

}  // namespace

Progress SerialWork::work(unsigned, bool) noexcept {
    if (taken_.exchange(true)) return Progress::drained;
    try {
        run();
    } catch (...) {
        fail_with_current_exception(context_);
    }
    return Progress::finished;
}

std::unique_ptr<Work> start(const CommandPtr& command, Context& context) {
    std::unique_ptr<Work> work = command->start(context);
    if (work) work->command = command;
    return work;
}

void fail_with_current_exception(Context& context, bool quiet) noexcept {
    if (!quiet) report_current_exception();
    try {
        throw;
    } catch (const Error& error) {
        context.fail(error);
    } catch (const std::exception& error) {
        context.fail(Error(cudaErrorUnknown, error.what()));
    }
}

CommandPtr make_device_call(std::function<void()> function, bool always) {
    return std::make_shared<Call>(CommandKind::empty, [run = std::move(function)](cudaError_t) { run(); }, always);
}

CommandPtr make_host_call(std::function<void(cudaError_t)> function, bool always) {
    return std::make_shared<Call>(CommandKind::host, std::move(function), always);
}

}  // namespace cudaemu
