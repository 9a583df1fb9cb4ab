#include "runtime/device_calls.h"

#include <map>

namespace cudaemu {
namespace {

using engine::DeviceThread;

std::map<std::string_view, engine::DeviceCall>& definitions() {
    static auto& table = *new std::map<std::string_view, engine::DeviceCall>;
    return table;
}

void assertion_failed(DeviceThread& thread, const std::byte* arguments, std::byte*) {
    struct Arguments {
        uint64_t expression, file;
        uint32_t line;
        uint64_t function;
    };
    const auto [expression, file, line, function] = arguments_as<Arguments>(arguments);
    thread.fail(engine::FaultKind::assertion, "assert",
                read_string(thread, file) + ":" + std::to_string(line) + ": " + read_string(thread, function) +
                    ": Assertion `" + read_string(thread, expression) + "` failed.");
}

void pure_virtual_called(DeviceThread& thread, const std::byte*, std::byte*) {
    thread.fail(engine::FaultKind::trap, "trap", "a pure virtual function was called");
}

const DeviceCallDefinition assert_call("__assertfail", assertion_failed);
const DeviceCallDefinition pure_virtual_call("__cxa_pure_virtual", pure_virtual_called);

}  // namespace

DeviceCallDefinition::DeviceCallDefinition(std::string_view name, engine::DeviceCall call) {
    definitions()[name] = call;
}

engine::DeviceCall find_device_call(std::string_view name) {
    const auto found = definitions().find(name);
    return found == definitions().end() ? nullptr : found->second;
}

std::string read_string(DeviceThread& thread, uint64_t address, size_t limit) {
    std::string text;
    while (text.size() < limit) {
        char character;
        thread.read(address + text.size(), &character, 1);
        if (character == '\0') break;
        text += character;
    }
    return text;
}

}  // namespace cudaemu
