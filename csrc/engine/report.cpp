#include "engine/report.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>

#include "engine/debugger.h"
#include "runtime/function_table.h"

namespace cudaemu::engine {
namespace {

constexpr size_t kLongestText = 200;

struct Sources {
    std::mutex mutex;
    std::map<std::string, std::string> texts;
};

Sources& sources() {
    static Sources& instance = *new Sources;
    return instance;
}

std::string line_of(std::istream&& source, unsigned number) {
    std::string line;
    for (unsigned at = 0; at < number; ++at)
        if (!std::getline(source, line)) return {};
    std::ranges::replace_if(line, [](unsigned char byte) { return byte < ' '; }, ' ');
    line.erase(line.find_last_not_of(' ') + 1);
    line.erase(0, line.find_first_not_of(" \xEF\xBB\xBF"));
    return line.size() > kLongestText ? line.substr(0, kLongestText) + "..." : line;
}

std::string shortened(const std::string& file) {
    std::error_code ignored;
    const std::string here = std::filesystem::current_path(ignored).string() + "/";
    return file.starts_with(here) && here.size() > 1 ? file.substr(here.size()) : file;
}

std::string spelled(Dim3 index) {
    return "(" + std::to_string(index.x) + "," + std::to_string(index.y) + "," + std::to_string(index.z) + ")";
}

}  // namespace

void remember_source(const std::string& name, const std::string& text) {
    const std::lock_guard lock(sources().mutex);
    sources().texts[name] = text;
}

std::string Frame::text() const {
    const std::lock_guard lock(sources().mutex);
    if (const auto found = sources().texts.find(file); found != sources().texts.end())
        return line_of(std::istringstream(found->second), line);
    std::error_code ignored;
    return std::filesystem::is_regular_file(file, ignored) ? line_of(std::ifstream(file), line) : "";
}

std::string Frame::file_name() const {
    const std::lock_guard lock(sources().mutex);
    return sources().texts.contains(file) ? file.substr(0, file.rfind('#')) : file;
}

std::vector<Frame> parse_frames(std::string_view stack) {
    std::istringstream lines{std::string(stack)};
    std::vector<Frame> frames;
    for (std::string function, file, line;
         std::getline(lines, function, '\t') && std::getline(lines, file, '\t') && std::getline(lines, line);)
        frames.push_back({demangle(function), file, static_cast<unsigned>(std::strtoul(line.c_str(), nullptr, 10))});
    return frames;
}

std::string describe(const std::vector<Frame>& frames, const std::optional<ThreadId>& id) {
    std::string text;
    for (const Frame& frame : frames) {
        const bool innermost = text.empty();
        text += (innermost ? "  in " : "\n  called from ") + frame.function;
        if (!frame.file.empty())
            text += " at " + shortened(frame.file_name()) + ":" + std::to_string(frame.line);
        else if (frame.line != 0)
            text += " at PTX line " + std::to_string(frame.line);
        if (innermost && id) text += ", block " + spelled(id->block) + " thread " + spelled(id->thread);
        if (const std::string source = frame.text(); !source.empty()) text += "\n      " + source;
    }
    return text;
}

std::string Place::describe() const {
    return engine::describe(parse_frames(block.code->text + site.stack), block.thread_id(gang, lane));
}

void Place::fail(FaultKind kind, std::string_view label, std::string_view what) const {
    const Fault fault{kind, "cudaemu: " + std::string(label) + ": " + std::string(what) + "\n" + describe()};
    show_to_debugger(fault);
    throw fault;
}

}  // namespace cudaemu::engine
