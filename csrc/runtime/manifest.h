// What the runtime knows of a module's PTX. cudaemu/compiler/manifest.py writes it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/launch.h"

namespace cudaemu {

// `size` bytes of a symbol's address plus `addend`, starting with byte `first_byte`, go at `offset`.
struct Relocation {
    uint64_t offset, symbol, addend, size, first_byte;
};

struct VariableInfo {
    std::string name;
    std::string type;  // Of an element, as in PTX: "f32". Compilers declare most arrays as "b8".
    uint64_t size, alignment;
    bool constant, managed;
    std::string initial;  // The bytes after these are zero.
    std::vector<Relocation> relocations;
};

// A kernel or a device function.
struct FunctionInfo {
    std::string name;
    bool is_kernel, defined, address_taken;

    // Kernels only.
    std::vector<Launchable::Parameter> parameters;
    std::vector<std::string> parameter_types;                              // As in PTX: "u64", or "b8" for a structure.
    std::map<std::string, std::vector<uint32_t>, std::less<>> directives;  // "maxntid" and the like.
};

// Variables, then functions, are in the order of their symbol indices.
struct Manifest {
    int target;        // The 90 of sm_90.
    bool relocatable;  // Whether it was linked from separately compiled files.
    std::vector<VariableInfo> variables;
    std::vector<FunctionInfo> functions;
};

Manifest read_manifest(std::string_view bytes);

}  // namespace cudaemu
