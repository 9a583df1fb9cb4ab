#include "runtime/manifest.h"

#include "runtime/wire.h"

namespace cudaemu {
namespace {

VariableInfo read_variable(wire::Reader& in) {
    VariableInfo variable;
    variable.name = in.text();
    variable.type = in.text();
    variable.size = in.number();
    variable.alignment = in.number();
    variable.constant = in.number();
    variable.managed = in.number();
    variable.initial = in.text();
    in.list([&] { variable.relocations.push_back({in.number(), in.number(), in.number(), in.number(), in.number()}); });
    return variable;
}

FunctionInfo read_function(wire::Reader& in) {
    FunctionInfo function;
    function.name = in.text();
    function.is_kernel = in.number();
    function.defined = in.number();
    function.address_taken = in.number();
    in.list([&] {
        function.parameters.push_back({static_cast<uint32_t>(in.number()), static_cast<uint32_t>(in.number()),
                                       static_cast<uint32_t>(in.number())});
        function.parameter_types.emplace_back(in.text());
    });
    in.list([&] {
        auto& values = function.directives[std::string(in.text())];
        in.list([&] { values.push_back(in.number()); });
    });
    return function;
}

}  // namespace

Manifest read_manifest(std::string_view bytes) {
    wire::Reader in(bytes);
    Manifest manifest;
    manifest.target = in.number();
    manifest.relocatable = in.number();
    in.list([&] { manifest.variables.push_back(read_variable(in)); });
    in.list([&] { manifest.functions.push_back(read_function(in)); });
    return manifest;
}

}  // namespace cudaemu
