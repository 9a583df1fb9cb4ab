#include "runtime/non_kernel.h"

#include <sys/uio.h>
#include <unistd.h>

#include <cctype>
#include <cstring>

#include "runtime/error.h"
#include "runtime/function_table.h"
#include "runtime/manifest.h"
#include "runtime/memory.h"

namespace cudaemu {
namespace {

// The C++ name that `pointer` points to, or nothing. The system call fails where a read would crash.
std::string name_at(const void* pointer) {
    constexpr size_t kLongest = 256;
    std::string name;
    for (char letter; name.size() < kLongest; name += letter) {
        const iovec to = {&letter, 1}, from = {pointer_to(address_of(pointer) + name.size()), 1};
        if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) != 1) return {};
        if (letter == '\0') break;
        const bool starts_name = std::isalpha(static_cast<unsigned char>(letter)) || letter == '_';
        if (!starts_name && (name.empty() || !std::strchr("0123456789:<>(),*& ", letter))) return {};
    }
    return name;
}

}  // namespace

std::string explain_non_kernel(const void* pointer) {
    if (const auto entry = find_in_function_table(address_of(pointer)))
        return hex(address_of(pointer)) + " is the device address of " + demangle(entry->function->name) +
               "; on the host, name a __global__ function itself";
    if (const std::string name = name_at(pointer); !name.empty()) {
        const std::string source = demangle(name);
        return "\"" + name + "\" is a string, and CUDA does not find kernels by name\n  pass the kernel itself, " +
               "without quotes: " + source.substr(0, source.find('('));
    }
    return hex(address_of(pointer)) + " is not a kernel: pass a __global__ function, not a host function or a variable";
}

}  // namespace cudaemu
