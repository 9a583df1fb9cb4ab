// The entry points by name and version, and stand-ins for those that cudaemu lacks.
#include "abi/cuda/entry_points.h"

#include "abi/cuda/api.h"

namespace cudaemu::cuda {
namespace {

CUresult refuse(const char* symbol) {
    try {
        throw Unsupported(std::string(symbol) + " is not implemented");
    } catch (...) {
        return report_current_exception();
    }
}

}  // namespace

// They exist so that no program dies in the loader. A real definition in another file takes the place of each.
#define ENTRY(name, version, symbol) \
    extern "C" [[gnu::weak]] CUresult symbol() { return refuse(#symbol); }
#define STREAM_ENTRY(name, version, symbol, twin) ENTRY(name, version, symbol) ENTRY(name, version, symbol##twin)
#include "abi/cuda/entry_points.def"
#undef ENTRY
#undef STREAM_ENTRY

namespace {

struct EntryPoint {
    std::string_view name;
    int version;
    CUresult (*legacy)();
    CUresult (*per_thread)();
};

const EntryPoint kEntryPoints[] = {
#define ENTRY(name, version, symbol) {#name, version, symbol, symbol},
#define STREAM_ENTRY(name, version, symbol, twin) {#name, version, symbol, symbol##twin},
#include "abi/cuda/entry_points.def"
#undef ENTRY
#undef STREAM_ENTRY
};

}  // namespace

EntryPointSearch find_entry_point(std::string_view name, int version, bool per_thread) {
    EntryPointSearch search = {nullptr, EntryPointSearch::not_found};
    for (const EntryPoint& entry : kEntryPoints) {
        if (entry.name != name) continue;
        if (entry.version <= version)
            search = {reinterpret_cast<void*>(per_thread ? entry.per_thread : entry.legacy), EntryPointSearch::found};
        else if (!search.function)
            search.result = EntryPointSearch::too_new;
    }
    return search;
}

}  // namespace cudaemu::cuda
