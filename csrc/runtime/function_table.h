// The device addresses of the functions of every loaded module.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace cudaemu {

class Module;
struct FunctionInfo;

// A module's rows of the table. No address is used twice, so a stale one never names another function.
class FunctionAddresses {
  public:
    FunctionAddresses(Module& module, uint64_t count);
    FunctionAddresses(const FunctionAddresses&) = delete;
    ~FunctionAddresses();

    uint64_t operator[](uint64_t index) const;

  private:
    uint64_t first_;
};

struct TableEntry {
    std::shared_ptr<Module> module;
    const FunctionInfo* function;
};

// The kernel or device function at a device address.
std::optional<TableEntry> find_in_function_table(uint64_t address);

// Why code of `caller` cannot call `address`, and the fix.
std::string describe_call_target(const Module& caller, uint64_t address);

// A C++ name as its source spells it. Any other name is returned as it is.
std::string demangle(std::string_view name);

}  // namespace cudaemu
