// Functions that PTX only declares, and that the runtime defines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "engine/environment.h"

namespace cudaemu {

// Define one of these at namespace scope, beside each such function.
struct DeviceCallDefinition {
    DeviceCallDefinition(std::string_view name, engine::DeviceCall call);
};

// Null if the runtime has no such function.
engine::DeviceCall find_device_call(std::string_view name);

// The arguments of a DeviceCall, laid out as a structure.
template <class Arguments>
Arguments arguments_as(const std::byte* arguments) {
    Arguments value;
    std::memcpy(&value, arguments, sizeof value);
    return value;
}

template <class Result>
void set_result(std::byte* results, Result value) {
    std::memcpy(results, &value, sizeof value);
}

// The text at a generic address, up to its NUL or `limit` characters.
std::string read_string(engine::DeviceThread& thread, uint64_t address, size_t limit = SIZE_MAX);

// Where the text of device printf goes instead of C's stdout. It is called by the thread that synchronises.
using PrintfSink = void (*)(const std::string& text);
void set_printf_sink(PrintfSink sink);

}  // namespace cudaemu
