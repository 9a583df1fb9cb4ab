#include "abi/cublasLt/descriptors.h"

#include <cstddef>
#include <cstring>

#include "blas/status.h"

namespace cudaemu::blas {
namespace {

struct Attribute {
    int id;
    size_t offset, size;
};

#define ATTRIBUTE(id, Descriptor, member) \
    Attribute { id, offsetof(Descriptor, member), sizeof(Descriptor::member) }

// Numbered as cublasLtMatrixLayoutAttribute_t, cublasLtMatmulDescAttributes_t and cublasLtMatmulPreferenceAttributes_t.
constexpr Attribute kLayoutAttributes[] = {
    ATTRIBUTE(0, Layout, type),         ATTRIBUTE(1, Layout, order),      ATTRIBUTE(2, Layout, rows),
    ATTRIBUTE(3, Layout, columns),      ATTRIBUTE(4, Layout, leading),    ATTRIBUTE(5, Layout, batch_count),
    ATTRIBUTE(6, Layout, batch_stride), ATTRIBUTE(8, Layout, batch_mode),
};
constexpr Attribute kMatmulAttributes[] = {
    ATTRIBUTE(0, Matmul, compute),
    ATTRIBUTE(1, Matmul, scale_type),
    ATTRIBUTE(2, Matmul, pointer_mode),
    ATTRIBUTE(3, Matmul, operation_a),
    ATTRIBUTE(4, Matmul, operation_b),
    ATTRIBUTE(7, Matmul, epilogue),
    ATTRIBUTE(8, Matmul, bias),
    ATTRIBUTE(10, Matmul, bias_stride),
    ATTRIBUTE(11, Matmul, auxiliary),
    ATTRIBUTE(12, Matmul, auxiliary_leading),
    ATTRIBUTE(13, Matmul, auxiliary_stride),
    ATTRIBUTE(15, Matmul, multiprocessors),
    ATTRIBUTE(22, Matmul, auxiliary_type),
    ATTRIBUTE(25, Matmul, fast_accumulation),
    ATTRIBUTE(26, Matmul, bias_type),
};
constexpr Attribute kPreferenceAttributes[] = {
    ATTRIBUTE(0, Preference, search_mode),       ATTRIBUTE(1, Preference, workspace),
    ATTRIBUTE(3, Preference, reduction_schemes), ATTRIBUTE(5, Preference, alignment_a),
    ATTRIBUTE(6, Preference, alignment_b),       ATTRIBUTE(7, Preference, alignment_c),
    ATTRIBUTE(8, Preference, alignment_d),       ATTRIBUTE(9, Preference, waves),
    ATTRIBUTE(12, Preference, implementations),
};

Attribute find(const char* function, std::span<const Attribute> attributes, int id) {
    for (const Attribute& attribute : attributes)
        if (attribute.id == id) return attribute;
    throw Unsupported(function + (" with attribute " + std::to_string(id)));
}

Status set(const char* function, std::span<const Attribute> attributes, std::byte* descriptor, int id,
           const void* value, size_t size) {
    return guard(function, [&] {
        const Attribute attribute = find(function, attributes, id);
        expect(value && size == attribute.size, "the value is null, or is not of the attribute's size");
        std::memcpy(&output(descriptor) + attribute.offset, value, size);
    });
}

Status get(const char* function, std::span<const Attribute> attributes, const std::byte* descriptor, int id,
           void* value, size_t size, size_t* written) {
    return guard(function, [&] {
        const Attribute attribute = find(function, attributes, id);
        if (size != 0) {
            expect(value && size == attribute.size, "the value is null, or is not of the attribute's size");
            std::memcpy(value, &output(descriptor) + attribute.offset, size);
        }
        if (written || size == 0) output(written) = attribute.size;
    });
}

template <class Descriptor>
Status create(const char* function, Descriptor** descriptor, const Descriptor& value) {
    return guard(function, [&] {
        Descriptor*& created = output(descriptor);
        created = new Descriptor(value);
    });
}

template <class Descriptor>
Status initialise(const char* function, Descriptor* descriptor, size_t size, const Descriptor& value) {
    return guard(function, [&] {
        if (size < sizeof value) throw Refusal{Status::alloc_failed, "the descriptor's space is too small"};
        output(descriptor) = value;
    });
}

}  // namespace

extern "C" {

Status cublasLtMatrixLayoutCreate(Layout** layout, Type type, uint64_t rows, uint64_t columns, int64_t leading) {
    return create(__func__, layout, {.type = type, .rows = rows, .columns = columns, .leading = leading});
}
Status cublasLtMatrixLayoutInit_internal(Layout* layout, size_t size, Type type, uint64_t rows, uint64_t columns,
                                         int64_t leading) {
    return initialise(__func__, layout, size, {.type = type, .rows = rows, .columns = columns, .leading = leading});
}

Status cublasLtMatmulDescCreate(Matmul** matmul, Compute compute, Type scale) {
    return create(__func__, matmul, {compute, scale});
}
Status cublasLtMatmulDescInit_internal(Matmul* matmul, size_t size, Compute compute, Type scale) {
    return initialise(__func__, matmul, size, {compute, scale});
}

Status cublasLtMatmulPreferenceCreate(Preference** preference) { return create(__func__, preference, {}); }
Status cublasLtMatmulPreferenceInit_internal(Preference* preference, size_t size) {
    return initialise(__func__, preference, size, {});
}

#define CUBLAS_DESCRIPTOR(name, Descriptor)                                                                     \
    Status name##Destroy(Descriptor* descriptor) {                                                              \
        return guard(__func__, [&] { delete descriptor; });                                                     \
    }                                                                                                           \
    Status name##SetAttribute(std::byte* descriptor, int id, const void* value, size_t size) {                  \
        return set(__func__, k##Descriptor##Attributes, descriptor, id, value, size);                           \
    }                                                                                                           \
    Status name##GetAttribute(const std::byte* descriptor, int id, void* value, size_t size, size_t* written) { \
        return get(__func__, k##Descriptor##Attributes, descriptor, id, value, size, written);                  \
    }

CUBLAS_DESCRIPTOR(cublasLtMatrixLayout, Layout)
CUBLAS_DESCRIPTOR(cublasLtMatmulDesc, Matmul)
CUBLAS_DESCRIPTOR(cublasLtMatmulPreference, Preference)

}  // extern "C"
}  // namespace cudaemu::blas
