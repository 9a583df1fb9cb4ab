#include "runtime/child_grids.h"

#include <set>
#include <utility>

#include "runtime/context.h"
#include "runtime/memory.h"
#include "runtime/scheduler.h"

namespace cudaemu {
namespace {

using namespace std::chrono_literals;

// The values of cudaStream_t that name no stream of the program's making.
constexpr uint64_t kLegacyStream = 1, kPerThreadStream = 2, kTailLaunch = 3, kFireAndForget = 4;

std::atomic<uint64_t> next_handle = 0x100;

// Turns a launch into work, which may mean compiling its kernel for its block shape.
//
// That ends in dlopen, which on a pool thread would deadlock against a library constructor that waits for the kernel.
// So a shape's first launch is left to a thread of the program, unless none comes.
class ChildLaunch final : public SerialWork {
  public:
    ChildLaunch(Context& context, Launch launch) : SerialWork(context), launch_(std::move(launch)) {
        const auto [x, y, z] = launch_.config.block;
        shape_ = {launch_.kernel.get(), x, y, z};
    }

    Progress work(unsigned worker, bool may_compile) noexcept override {
        if (!may_compile && !compiled() && !context_.failed()) {
            Clock::time_point never = {};
            offered_.compare_exchange_strong(never, Clock::now());
            if (Clock::now() - offered_.load() < kPatience) return Progress::paused;
        }
        return SerialWork::work(worker, may_compile);
    }

    Sequel sequel() override { return {nullptr, std::move(grid_)}; }

  private:
    using Shape = std::tuple<const Launchable*, uint32_t, uint32_t, uint32_t>;

    struct Compiled {
        std::mutex mutex;
        std::set<Shape> shapes;
    };

    static constexpr auto kPatience = 20ms;

    static Compiled& known() {
        static Compiled& instance = *new Compiled;
        return instance;
    }

    bool compiled() const {
        const std::lock_guard lock(known().mutex);
        return known().shapes.contains(shape_);
    }

    void run() override {
        if (context_.failed()) return;
        grid_ = start(make_launch(context_, std::move(launch_)), context_);
        const std::lock_guard lock(known().mutex);
        known().shapes.insert(shape_);
    }

    Launch launch_;
    Shape shape_;
    std::atomic<Clock::time_point> offered_ = Clock::time_point{};
    std::unique_ptr<Work> grid_;
};

TaskPtr schedule_after(Context& context, std::unique_ptr<Work> work, std::initializer_list<Task*> after) {
    auto task = std::make_shared<Task>(context, std::move(work));
    schedule(task, {after.begin(), after.size()});
    return task;
}

}  // namespace

ChildGrids::~ChildGrids() {
    for (const auto& [address, draft] : drafts_) release(*draft.parameters);
}

uint64_t ChildGrids::add_draft(Draft draft) {
    const uint64_t address = draft.parameters->address;
    const std::lock_guard lock(mutex_);
    drafts_[address] = std::move(draft);
    return address;
}

ChildGrids::Draft ChildGrids::take_draft(uint64_t parameters) {
    const std::lock_guard lock(mutex_);
    auto node = drafts_.extract(parameters);
    require(!node.empty(), cudaErrorInvalidValue, "a launch from a kernel needs a fresh parameter buffer");
    return std::move(node.mapped());
}

void ChildGrids::launch(engine::DeviceThread& thread, uint64_t stream, Launch child) {
    submit(thread, stream, std::make_unique<ChildLaunch>(context_of(thread), std::move(child)));
}

void ChildGrids::submit(engine::DeviceThread& thread, uint64_t stream, std::unique_ptr<Work> work) {
    Context& context = context_of(thread);
    const std::lock_guard lock(mutex_);
    if (stream == kTailLaunch) return tail_.push_back(std::make_shared<Task>(context, std::move(work)));
    TaskPtr unordered;
    TaskPtr& last = stream == kFireAndForget ? unordered : last_in(thread, stream);
    last = schedule_after(context, std::move(work), {last.get()});
    started_.push_back(last);
}

uint64_t ChildGrids::create_handle() {
    const std::lock_guard lock(mutex_);
    return handles_.emplace(next_handle++, nullptr).first->first;
}

void ChildGrids::destroy_handle(uint64_t handle) {
    const std::lock_guard lock(mutex_);
    behind(handle);
    handles_.erase(handle);
}

void ChildGrids::record(engine::DeviceThread& thread, uint64_t event, uint64_t stream) {
    const std::lock_guard lock(mutex_);
    behind(event) = last_in(thread, stream);
}

void ChildGrids::wait(engine::DeviceThread& thread, uint64_t stream, uint64_t event) {
    const std::lock_guard lock(mutex_);
    TaskPtr& last = last_in(thread, stream);
    last = schedule_after(context_of(thread), nullptr, {last.get(), behind(event).get()});
}

void ChildGrids::set_last_error(engine::DeviceThread& thread, cudaError_t error) {
    const std::lock_guard lock(mutex_);
    last_errors_[caller(thread, false)] = error;
}

cudaError_t ChildGrids::last_error(engine::DeviceThread& thread, bool clear) {
    const std::lock_guard lock(mutex_);
    const auto found = last_errors_.find(caller(thread, false));
    if (found == last_errors_.end()) return cudaSuccess;
    return clear ? std::exchange(found->second, cudaSuccess) : found->second;
}

TaskPtr ChildGrids::finish(Context& context) {
    if (started_.empty() && tail_.empty()) return nullptr;
    std::vector<Task*> others;
    for (const TaskPtr& task : started_) others.push_back(task.get());
    auto last = std::make_shared<Task>(context, nullptr);
    schedule(last, others);
    for (const TaskPtr& task : tail_) {
        Task* const before[] = {last.get()};
        schedule(task, before);
        last = task;
    }
    return last;
}

ChildGrids::Caller ChildGrids::caller(engine::DeviceThread& thread, bool whole_block) {
    const Dim3 block = thread.block_index(), index = thread.thread_index();
    return {block.x, block.y, block.z, whole_block ? UINT32_MAX : index.x | index.y << 10 | index.z << 20};
}

// The threads of a block share its null stream.
TaskPtr& ChildGrids::last_in(engine::DeviceThread& thread, uint64_t stream) {
    require(stream != kTailLaunch && stream != kFireAndForget, cudaErrorInvalidValue,
            "events cannot be used with cudaStreamTailLaunch or cudaStreamFireAndForget");
    return stream <= kPerThreadStream ? implicit_streams_[caller(thread, stream <= kLegacyStream)] : behind(stream);
}

TaskPtr& ChildGrids::behind(uint64_t handle) {
    const auto found = handles_.find(handle);
    require(found != handles_.end(), cudaErrorInvalidValue,
            "a kernel can use only the streams and events that its own grid has created, and not destroyed");
    return found->second;
}

}  // namespace cudaemu
