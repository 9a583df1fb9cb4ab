#include "engine/report.h"

#include <filesystem>
#include <sstream>

#include "runtime/function_table.h"

namespace cudaemu::engine {
namespace {

std::string shortened(const std::string& file) {
    std::error_code ignored;
    const std::string here = std::filesystem::current_path(ignored).string() + "/";
    return file.starts_with(here) && here.size() > 1 ? file.substr(here.size()) : file;
}

std::string spelled(Dim3 index) {
    return "(" + std::to_string(index.x) + "," + std::to_string(index.y) + "," + std::to_string(index.z) + ")";
}

}  // namespace

std::string Place::describe() const {
    const ThreadId id = block.thread_id(gang, lane);
    std::istringstream frames(block.code->text + site.stack);
    std::string text;
    for (std::string function, file, line;
         std::getline(frames, function, '\t') && std::getline(frames, file, '\t') && std::getline(frames, line);) {
        const bool innermost = text.empty();
        text += (innermost ? "  in " : "\n  called from ") + demangle(function);
        text += file.empty() ? " at PTX line " + line : " at " + shortened(file) + ":" + line;
        if (innermost) text += ", block " + spelled(id.block) + " thread " + spelled(id.thread);
    }
    return text;
}

void Place::fail(FaultKind kind, std::string_view label, std::string_view what) const {
    throw Fault{kind, "cudaemu: " + std::string(label) + ": " + std::string(what) + "\n" + describe()};
}

}  // namespace cudaemu::engine
