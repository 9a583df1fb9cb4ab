// printf in kernels. Its text waits in a buffer until the host synchronises.

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <map>
#include <mutex>

#include "runtime/context.h"
#include "runtime/device_calls.h"
#include "runtime/launch.h"
#include "runtime/observer.h"

namespace cudaemu {
namespace {

using engine::DeviceThread;

constexpr int kMaxWidth = 1 << 16;

// One call. The compiler promotes its arguments as C does, and lays them out as a structure.
class Formatter {
  public:
    Formatter(DeviceThread& thread, uint64_t arguments) : thread_(thread), next_(arguments) {}

    std::string format(std::string_view format) {
        for (rest_ = format; !rest_.empty();) {
            text_ += take(std::min(rest_.find('%'), rest_.size()));
            if (!rest_.empty()) convert();
        }
        return std::move(text_);
    }

    int argument_count() const { return count_; }

  private:
    std::string_view take(size_t size) {
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(taken.size());
        return taken;
    }

    std::string_view take_any(std::string_view characters) { return take(rest_.find_first_not_of(characters)); }

    template <class T>
    T argument() {
        T value;
        next_ = (next_ + sizeof value - 1) / sizeof value * sizeof value;
        thread_.read(next_, &value, sizeof value);
        next_ += sizeof value;
        count_++;
        return value;
    }

    int number() {
        int value = 0;
        for (char digit : take_any("0123456789")) value = std::min(value * 10 + (digit - '0'), kMaxWidth);
        return value;
    }

    template <class T>
    void print(const std::string& conversion, int width, int precision, T value) {
        const size_t start = text_.size();
        const int size = std::snprintf(nullptr, 0, conversion.c_str(), width, precision, value);
        if (size <= 0) return;
        text_.resize(start + size);
        std::snprintf(text_.data() + start, size + 1, conversion.c_str(), width, precision, value);
    }

    void convert() {
        const std::string_view start = rest_;
        take(1);
        const std::string prefix = "%" + std::string(take_any("-+ #0")) + "*.*";
        const int width =
            rest_.starts_with('*') ? (take(1), std::clamp(argument<int>(), -kMaxWidth, kMaxWidth)) : number();
        const int precision = rest_.starts_with('.') ? (take(1), number()) : -1;
        const std::string_view length = take_any("hl");
        const char type = rest_.empty() ? '\0' : take(1)[0];
        const auto is = [&](std::string_view types) { return types.find(type) != types.npos; };

        if (is("diouxX") && (length.empty() || length == "h" || length == "hh")) {
            print(prefix + std::string(length) + type, width, precision, argument<int>());
        } else if (is("diouxX")) {
            print(prefix + "ll" + type, width, precision, argument<long long>());
        } else if (is("aAeEfFgG")) {
            print(prefix + type, width, precision, argument<double>());
        } else if (type == 'c') {
            print(prefix + type, width, -1, argument<int>());
        } else if (type == 'p') {
            print(prefix + type, width, precision, argument<void*>());
        } else if (type == 's') {
            const auto address = argument<uint64_t>();
            const std::string text =
                address ? read_string(thread_, address, precision < 0 ? SIZE_MAX : precision) : "(null)";
            print(prefix + type, width, precision, text.c_str());
        } else if (type == '%') {
            text_ += type;
        } else {
            const std::string unknown(start.substr(0, start.size() - rest_.size()));
            text_ += unknown;
            explain("printf in a kernel does not know `" + unknown + "`, and prints it as it stands, as a GPU does. " +
                    "It has no `.*`, and no lengths but h, l and ll.");
        }
    }

    DeviceThread& thread_;
    uint64_t next_;
    int count_ = 0;
    std::string_view rest_;
    std::string text_;
};

void write_to_stdout(const std::string& text) {
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
}

std::atomic<PrintfSink> sink = write_to_stdout;

class Output final : Observer {
  public:
    Output() { subscribe(*this); }

    void add(Context& context, const std::string& text) {
        context.limits.freeze(Limit::printf_fifo_size);
        const size_t capacity = context.limits.get(Limit::printf_fifo_size);
        const std::lock_guard lock(mutex_);
        std::string& buffer = buffers_[&context];
        buffer += text;
        if (buffer.size() <= 2 * capacity) return;
        // The GPU's buffer is circular too.
        buffer.erase(0, buffer.size() - capacity);
        explain(
            "a kernel's earliest printf output was dropped: raise cudaLimitPrintfFifoSize, or synchronise more often");
    }

  private:
    void synchronized(Context& context, Stream*, Event*) override { flush(context); }
    void resetting(Context& context) override { flush(context); }

    void flush(const Context& context) {
        std::unique_lock lock(mutex_);
        const auto buffer = buffers_.extract(&context);
        lock.unlock();
        if (buffer) sink.load()(buffer.mapped());
    }

    std::mutex mutex_;
    std::map<const Context*, std::string> buffers_;
};

// Made by the first printf, so that other programs' waits cost nothing.
Output& output() {
    static Output& instance = *new Output;
    return instance;
}

void vprintf_call(DeviceThread& thread, const std::byte* arguments, std::byte* results) {
    struct Arguments {
        uint64_t format, values;
    };
    const auto [format, values] = arguments_as<Arguments>(arguments);
    if (format == 0) return set_result(results, -1);
    Formatter formatter(thread, values);
    output().add(context_of(thread), formatter.format(read_string(thread, format)));
    set_result(results, formatter.argument_count());
}

const DeviceCallDefinition definition("vprintf", vprintf_call);

}  // namespace

void set_printf_sink(PrintfSink new_sink) { sink = new_sink; }

}  // namespace cudaemu
