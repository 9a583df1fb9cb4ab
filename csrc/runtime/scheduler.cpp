// Workers 1 and up are threads of the pool. Worker 0 is a seat: a thread of the program takes it while it waits, so a
// short launch never leaves the thread that made it. A stand-in takes the seat when the program stays away.
#include "runtime/scheduler.h"

#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "runtime/board.h"
#include "runtime/context.h"
#include "runtime/launch.h"
#include "runtime/observer.h"
#include "runtime/signals.h"

namespace cudaemu {

using namespace std::chrono_literals;

class Scheduler {
  public:
    // Never destroyed: its threads run until the process ends.
    static Scheduler& instance() {
        static Scheduler& scheduler = *new Scheduler;
        return scheduler;
    }

    void schedule(const TaskPtr& task, std::span<Task* const> after);
    void wait_for(Task& task);
    void hurry();
    void cancel(const Context& context);
    void collect();
    void stop_at_exit();

    std::atomic<bool> stops_on_interrupt = false;

  private:
    enum class Seat { free, program, stand_in };

    // Who should hear of work that has been posted.
    enum class Audience { nobody, seat, everyone };

    static constexpr auto kSpinTime = 200us;  // Longer than the gap between launches from Python.
    static constexpr auto kSpinTimeWithoutSeat = 10us;
    static constexpr auto kFirstDoze = 100us, kDoze = 500us;
    static constexpr auto kTimeToStopAtExit = 1s;
    static constexpr size_t kMostFinishedWork = 4096;

    void start_threads();
    void run_worker(unsigned worker);
    void run_stand_in();
    void run_host_functions();
    void on_interrupt();

    bool take_turn(Board::Visitor& visitor, bool may_compile);
    void finish(const TaskPtr& task, Work& work, int notice);
    bool take_seat(Seat who);
    void leave_seat();
    void announce(Audience audience);

    // These need the lock.
    static void link(const TaskPtr& task, Task* before);
    Audience release_ready();
    void complete(Task& task);
    void sweep();

    SpinLock lock_;
    std::vector<TaskPtr> ready_;
    std::deque<TaskPtr> waiting_for_notice_, host_functions_;
    struct Posted {
        TaskPtr task;
        std::unique_ptr<Work> work;
    };
    std::array<Posted, Board::kNotices> posted_;
    std::vector<std::unique_ptr<Work>> finished_work_;
    std::atomic<bool> has_finished_work_ = false, has_host_functions_ = false, exiting_ = false;
    std::atomic<uint64_t> submissions_ = 0, completions_ = 0;
    bool awaited_task_completed_ = false;

    Board board_;
    alignas(kCacheLine) std::atomic<uint64_t> offers_ = 0;  // To everyone.
    alignas(kCacheLine) std::atomic<uint64_t> calls_ = 0;   // To the seat.
    alignas(kCacheLine) std::atomic<Seat> seat_ = Seat::free;
    std::atomic<unsigned> seat_wanted_ = 0;
    std::atomic<bool> hurried_ = false, interrupted_ = false;
    Board::Visitor seat_visitor_ = {0};

    Bell workers_, seated_, standing_, stand_in_asleep_, stand_in_dozing_, host_function_thread_;
    std::once_flag threads_started_, host_function_thread_started_;
};

void Scheduler::start_threads() {
    for (unsigned worker = 1; worker < thread_count(); ++worker)
        start_thread("cudaemu worker", [this, worker] { run_worker(worker); });
    start_thread("cudaemu standin", [this] { run_stand_in(); });
}

void Scheduler::schedule(const TaskPtr& task, std::span<Task* const> after) {
    if (task->work_) std::call_once(threads_started_, [this] { start_threads(); });
    if (task->work_ && task->work_->is_host_function)
        std::call_once(host_function_thread_started_,
                       [this] { start_thread("cudaemu host", [this] { run_host_functions(); }); });

    std::unique_lock lock(lock_);
    submissions_.store(submissions_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    for (Task* before : after) link(task, before);
    if (task->blockers_ != 0) return;
    ready_.push_back(task);
    const Audience audience = release_ready();
    lock.unlock();
    announce(audience);
}

void Scheduler::link(const TaskPtr& task, Task* before) {
    if (before == nullptr || before->done()) return;
    ++task->blockers_;
    if (before->successor_)
        before->other_successors_.push_back(task);
    else
        before->successor_ = task;
}

// Sends each task that has become ready to where it runs. Those with nothing to run complete, and ready more.
Scheduler::Audience Scheduler::release_ready() {
    Audience audience = Audience::nobody;
    for (size_t next = 0;;) {
        TaskPtr task;
        if (!waiting_for_notice_.empty() && !board_.full()) {
            task = std::move(waiting_for_notice_.front());
            waiting_for_notice_.pop_front();
        } else if (next < ready_.size()) {
            task = std::move(ready_[next++]);
        } else {
            break;
        }
        Work* work = task->work_.get();
        if (work == nullptr) {
            task->time_ = Clock::now();
            complete(*task);
        } else if (exiting_ || (task->context_.failed() && !work->survives_fault)) {
            finished_work_.push_back(std::move(task->work_));
            has_finished_work_.store(true, std::memory_order_relaxed);
            complete(*task);
        } else if (work->is_host_function) {
            host_functions_.push_back(std::move(task));
            has_host_functions_ = true;
            host_function_thread_.ring();
        } else if (board_.full()) {
            waiting_for_notice_.push_back(std::move(task));
        } else {
            const bool shared = work->worth_sharing();
            const int priority = task->priority_;
            // Before the notice opens: whoever finishes the work reads this without the lock.
            Posted& posted = posted_[board_.next_notice()];
            posted.work = std::move(task->work_);
            posted.task = std::move(task);
            board_.post(*work, priority);
            audience = std::max(audience, shared || board_.crowded() ? Audience::everyone : Audience::seat);
        }
    }
    ready_.clear();
    return audience;
}

void Scheduler::complete(Task& task) {
    completions_.store(completions_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    task.done_.store(true);
    awaited_task_completed_ |= task.awaited_.load();
    const auto unblock = [this](TaskPtr successor) {
        if (--successor->blockers_ == 0) ready_.push_back(std::move(successor));
    };
    if (task.successor_) unblock(std::move(task.successor_));
    for (TaskPtr& successor : task.other_successors_) unblock(std::move(successor));
    task.other_successors_.clear();
}

void Scheduler::sweep() {
    board_.sweep([this](unsigned notice) {
        finished_work_.push_back(std::move(posted_[notice].work));
        posted_[notice].task.reset();
    });
}

void Scheduler::announce(Audience audience) {
    if (audience == Audience::nobody) return;
    if (audience == Audience::everyone) {
        ++offers_;
        workers_.ring();
    }
    ++calls_;
    if (seat_.load() == Seat::program)
        seated_.ring();
    else
        stand_in_asleep_.ring();
}

// `notice` is negative for a host function.
void Scheduler::finish(const TaskPtr& posted_task, Work& work, int notice) {
    if (work.command)
        for (Observer* observer : observers()) observer->finished(posted_task->context_, *work.command);
    Work::Sequel sequel = work.sequel();

    std::unique_lock lock(lock_);
    const TaskPtr task = notice >= 0 ? std::move(posted_[notice].task) : posted_task;
    if (notice >= 0)
        board_.close(notice);
    else
        finished_work_.push_back(std::move(task->work_));
    has_finished_work_.store(true, std::memory_order_relaxed);
    sweep();
    if (sequel.after || sequel.then) {
        task->work_ = std::move(sequel.then);
        link(task, sequel.after.get());
        if (task->blockers_ == 0) ready_.push_back(task);
    } else {
        complete(*task);
    }
    const Audience audience = release_ready();
    const bool awaited = std::exchange(awaited_task_completed_, false);
    const bool piled_up = finished_work_.size() >= kMostFinishedWork;
    lock.unlock();

    // A worker goes on to the next short task itself.
    if (audience == Audience::everyone || notice < 0) announce(audience);
    if (awaited) {
        seated_.ring();
        standing_.ring();
    }
    if (piled_up) collect();  // A loop in a graph can finish work without end.
}

bool Scheduler::take_turn(Board::Visitor& visitor, bool may_compile) {
    Board::Outcome outcome;
    if (!board_.visit(visitor, may_compile, outcome)) return false;
    if (outcome.progress == Progress::finished) {
        const Posted& posted = posted_[outcome.notice];
        finish(posted.task, *posted.work, outcome.notice);
    } else if (outcome.progress == Progress::paused) {
        // The seat hears even of work that is not worth sharing, since only it can have a hot kernel optimised.
        announce(outcome.worth_sharing || board_.crowded() ? Audience::everyone : Audience::seat);
    }
    return true;
}

void Scheduler::run_worker(unsigned worker) {
    Board::Visitor visitor = {worker};
    for (;;) {
        const uint64_t seen = offers_.load();
        while (take_turn(visitor, false)) continue;
        const auto offered = [&] { return offers_.load() != seen; };
        if (spin_until(offered, kSpinTime)) continue;
        while (!offered()) workers_.sleep_unless(offered);
    }
}

bool Scheduler::take_seat(Seat who) {
    Seat free = Seat::free;
    return seat_.compare_exchange_strong(free, who);
}

void Scheduler::leave_seat() {
    seat_.store(Seat::free);
    standing_.ring();
    if (!board_.empty()) stand_in_asleep_.ring();
}

// It dozes, instead of sleeping, while the program is submitting: waking it for each launch would cost a system call.
void Scheduler::run_stand_in() {
    const auto has_work = [this] { return !board_.empty() && seat_.load() != Seat::program; };
    for (auto doze = kDoze;;) {
        const uint64_t submissions = submissions_.load(), completions = completions_.load();
        stand_in_dozing_.sleep_unless([this] { return hurried_.load(); }, std::exchange(doze, kDoze));
        const bool hurried = hurried_.exchange(false);
        const bool program_away = submissions_.load() == submissions;
        const bool stalled = completions_.load() == completions;

        if (has_work() && (hurried || program_away || stalled) && seat_wanted_ == 0 && take_seat(Seat::stand_in)) {
            while (seat_wanted_ == 0) {
                const uint64_t seen = calls_.load();
                const auto called = [&] { return calls_.load() != seen || seat_wanted_ != 0; };
                if (!take_turn(seat_visitor_, false) && (board_.empty() || !spin_until(called, kSpinTime))) break;
            }
            leave_seat();
        } else if (program_away && !has_work()) {
            stand_in_asleep_.sleep_unless(has_work);
            doze = kFirstDoze;
        }
    }
}

void Scheduler::run_host_functions() {
    forbid_calls_on_this_thread();
    for (;;) {
        while (!has_host_functions_) host_function_thread_.sleep_unless([this] { return has_host_functions_.load(); });
        std::unique_lock lock(lock_);
        const TaskPtr task = std::move(host_functions_.front());
        host_functions_.pop_front();
        has_host_functions_ = !host_functions_.empty();
        lock.unlock();
        if (task->work_->command)
            for (Observer* observer : observers()) observer->calling(*task->work_->command);
        if (!exiting_) task->work_->work(0, false);
        finish(task, *task->work_, -1);
    }
}

void Scheduler::wait_for(Task& task) {
    if (task.done()) return collect();
    if (stops_on_interrupt.load(std::memory_order_relaxed)) {
        interrupted_.store(false, std::memory_order_relaxed);
        chain_interrupt_handler([] { instance().on_interrupt(); });
    }

    bool seated = take_seat(Seat::program);
    if (!seated) ++seat_wanted_;
    while (!task.done()) {
        if (interrupted_.load(std::memory_order_relaxed) && interrupted_.exchange(false))
            task.context_.fail(Error(cudaErrorLaunchTimeout, "interrupted"));
        if (!seated && (seated = take_seat(Seat::program))) --seat_wanted_;
        const uint64_t seen = calls_.load();
        if (seated && take_turn(seat_visitor_, true)) continue;
        const auto news = [&] {
            return task.done() || interrupted_ || (seated ? calls_.load() != seen : seat_.load() == Seat::free);
        };
        if (spin_until(news, seated ? kSpinTime : kSpinTimeWithoutSeat)) continue;
        task.awaited_ = true;
        (seated ? seated_ : standing_).sleep_unless(news);
    }
    if (seated)
        leave_seat();
    else
        --seat_wanted_;
    collect();
}

void Scheduler::hurry() {
    if (seat_.load() != Seat::free || board_.empty()) return;
    hurried_ = true;
    stand_in_dozing_.ring();
}

void Scheduler::cancel(const Context& context) {
    const std::lock_guard lock(lock_);
    for (uint64_t open = board_.open_notices(); open != 0; open &= open - 1)
        if (&posted_[std::countr_zero(open)].task->context_ == &context) board_.interrupt(open & -open);
}

void Scheduler::collect() {
    if (!has_finished_work_.load(std::memory_order_relaxed)) return;
    std::vector<std::unique_ptr<Work>> finished;
    std::unique_ptr<Work> only;  // The usual case, in which the list keeps its storage.
    const std::lock_guard lock(lock_);
    sweep();
    has_finished_work_.store(false, std::memory_order_relaxed);
    if (finished_work_.size() == 1) {
        only = std::move(finished_work_.back());
        finished_work_.clear();
    } else {
        finished.swap(finished_work_);
    }
}

void Scheduler::on_interrupt() {
    interrupted_ = true;
    board_.interrupt(board_.open_notices());
    seated_.ring();
    standing_.ring();
}

void Scheduler::stop_at_exit() {
    if (in_forked_child()) return;
    const auto idle = [this] { return completions_.load() == submissions_.load(); };
    if (idle()) return;
    exiting_ = true;
    for (int device = 0; device < device_count(); ++device)
        primary_context(device).fail(Error(cudaErrorCudartUnloading));
    for (const auto deadline = Clock::now() + kTimeToStopAtExit; !idle(); std::this_thread::sleep_for(kDoze)) {
        if (Clock::now() > deadline) return;
        board_.interrupt(board_.open_notices());
    }
    exiting_ = false;
}

void schedule(const TaskPtr& task, std::span<Task* const> after) { Scheduler::instance().schedule(task, after); }
void wait_for(Task& task) { Scheduler::instance().wait_for(task); }
void abandon_work() { Scheduler::instance().stop_at_exit(); }
void hurry() { Scheduler::instance().hurry(); }
void cancel(const Context& context) { Scheduler::instance().cancel(context); }
void collect_finished_work() { Scheduler::instance().collect(); }
void stop_kernels_on_interrupt() { Scheduler::instance().stops_on_interrupt = true; }

}  // namespace cudaemu
