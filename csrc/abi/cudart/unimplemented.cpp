// The entry points that cudaemu lacks. They exist so that no program dies in the loader, and each says its name.
#include "abi/cudart/api.h"

namespace cudaemu::cudart {

#define UNIMPLEMENTED(name)                                                   \
    extern "C" cudaError_t name() {                                           \
        return guard([] { throw Unsupported(#name " is not implemented"); }); \
    }
#include "abi/cudart/unimplemented.def"
#undef UNIMPLEMENTED

// NVIDIA's libraries probe for private tables, and carry on without them.
extern "C" cudaError_t cudaGetExportTable(const void**, const void*) { return cudaErrorNotSupported; }

}  // namespace cudaemu::cudart
