// The way to cudaemu's compiler, which is Python: cudaemu/compiler/service.py.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/error.h"

namespace cudaemu {

// Loading calls this invalid PTX, but the driver's linker has another code for it.
class UndefinedSymbol : public Error {
  public:
    explicit UndefinedSymbol(const std::string& what) : Error(cudaErrorInvalidPtx, "invalid PTX: " + what) {}
};

// Stores `service.serve(request)` in `reply`. False if Python raised instead, as it does for Ctrl-C.
using CompilerCallback = bool (*)(const std::string& request, std::string& reply);

// In a Python process. Without one, requests go to a child process that lives as long as this one.
void set_compiler(CompilerCallback callback);

// Starts that child ahead of the first request, so that it gets ready while the program does.
void prepare_compiler();

// Throws the error that the service reports.
std::string call_compiler(const std::vector<std::string_view>& request);

// The directory of the Python package that this library is part of.
const std::string& package_directory();

}  // namespace cudaemu
