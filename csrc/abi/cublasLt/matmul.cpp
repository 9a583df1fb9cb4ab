// cuBLASLt's handle, its heuristics and its matmul.
#include <utility>

#include "abi/cublasLt/epilogue.h"
#include "blas/status.h"
#include "runtime/context.h"
#include "runtime/stream.h"

namespace cudaemu::blas {
namespace {

struct LightHandle : Object {};

// Laid out as cublasLtMatmulHeuristicResult_t.
struct Heuristic {
    uint64_t algorithm[8] = {};
    size_t workspace = 0;
    Status state = Status::success;
    float waves = 1;
    int reserved[4] = {};
};

// A cuBLAS handle serves too.
std::shared_ptr<Object> find_handle(const void* handle) {
    auto found = find_object(handle);
    if (!found) throw Refusal{Status::not_initialized, "the handle was never created, or has been destroyed"};
    return found;
}

struct Laid {
    const void* pointer;
    const Layout* layout;
};

Operand operand(const char* name, Access access, Laid given, Operation operation = Operation::none) {
    const Layout& layout = output(given.layout);
    if (layout.order != 0 && layout.order != 1) throw Unsupported("cuBLASLt's tiled matrix orders");
    expect(operation >= Operation::none && operation <= Operation::adjoint, "an operation is no cublasOperation_t");
    const Batch batch = layout.batch_mode ? Batch::listed(given.pointer) : Batch(given.pointer, layout.batch_stride);
    const bool row_major = layout.order == 1;
    const int rows = narrow(layout.rows), columns = narrow(layout.columns), leading = narrow(layout.leading);
    expect(rows >= 0 && columns >= 0 && leading >= std::max(row_major ? columns : rows, 1),
           "a layout's leading dimension is too small for its size and order");
    return {name, access, layout.type, batch, rows, columns, leading, row_major};
}

std::pair<int, int> shape(const Operand& matrix, Operation operation = Operation::none) {
    return operation == Operation::none ? std::pair(matrix.rows, matrix.columns)
                                        : std::pair(matrix.columns, matrix.rows);
}

Gemm plan(const Matmul& matmul, const Scalar& alpha, const Scalar& beta, Laid a, Laid b, Laid c, Laid d) {
    Gemm product{matmul.operation_a,
                 matmul.operation_b,
                 alpha,
                 beta,
                 operand("A", Access::read, a, matmul.operation_a),
                 operand("B", Access::read, b, matmul.operation_b),
                 operand("C", Access::read, c),
                 operand("D", Access::write, d)};
    const auto [m, k] = shape(product.a, product.operation_a);
    const int n = product.d.columns;
    expect(shape(product.b, product.operation_b) == std::pair(k, n) && shape(product.c) == std::pair(m, n) &&
               product.d.rows == m,
           "the sizes of op(A), op(B), C and D do not agree");
    for (const Laid each : {a, b, c})
        expect(each.layout->batch_count == d.layout->batch_count, "the batch counts differ");
    if (check_types(matmul.compute, product.a.type, product.b.type, product.d.type) != matmul.scale_type ||
        product.c.type != product.d.type)
        throw Refusal{Status::not_supported, "the scale type or C's type does not suit the others"};
    add_epilogue(product, matmul);
    return product;
}

// Refuses what the matmul would.
Heuristic consider(void* handle, const Matmul* matmul, const Layout* a, const Layout* b, const Layout* c,
                   const Layout* d) {
    find_handle(handle);
    const float one = 1;
    const Scalar scale("alpha", Type::f32, &one, false);
    plan(output(matmul), scale, scale, {nullptr, a}, {nullptr, b}, {nullptr, c}, {nullptr, d});
    return {};
}

}  // namespace

extern "C" {

Status cublasLtCreate(void** handle) {
    const auto body = [&] {
        working_context();
        void*& created = output(handle);
        created = publish(std::make_shared<LightHandle>());
    };
    return guard(__func__, body, Status::not_initialized);
}

Status cublasLtDestroy(void* handle) {
    return guard(__func__, [&] { withdraw(*find_handle(handle)); });
}

Status cublasLtMatmul(void* handle, const Matmul* descriptor, const void* alpha, const void* a, const Layout* a_layout,
                      const void* b, const Layout* b_layout, const void* beta, const void* c, const Layout* c_layout,
                      void* d, const Layout* d_layout, const void* /*algorithm*/, void* /*workspace*/, size_t,
                      void* stream_handle) {
    return guard(__func__, [&] {
        find_handle(handle);
        const Matmul& matmul = output(descriptor);
        if (matmul.pointer_mode != 0 && matmul.pointer_mode != 1)
            throw Unsupported("cublasLtMatmul with a vector of alphas");
        const bool on_device = matmul.pointer_mode == 1;
        const Gemm product =
            plan(matmul, {"alpha", matmul.scale_type, alpha, on_device}, {"beta", matmul.scale_type, beta, on_device},
                 {a, a_layout}, {b, b_layout}, {c, c_layout}, {d, d_layout});
        const auto stream = find_stream(stream_handle);
        stream->submit(make_routine(stream->context(), "cublasLtMatmul", d_layout->batch_count, product));
    });
}

Status cublasLtMatmulAlgoGetHeuristic(void* handle, const Matmul* matmul, const Layout* a, const Layout* b,
                                      const Layout* c, const Layout* d, const Preference*, int wanted,
                                      Heuristic* results, int* count) {
    return guard(__func__, [&] {
        output(count) = 0;
        expect(wanted > 0, "requestedAlgoCount must be positive");
        output(results) = consider(handle, matmul, a, b, c, d);
        *count = 1;
    });
}

Status cublasLtMatmulAlgoCheck(void* handle, const Matmul* matmul, const Layout* a, const Layout* b, const Layout* c,
                               const Layout* d, const void* /*algorithm*/, Heuristic* result) {
    return guard(__func__, [&] { output(result) = consider(handle, matmul, a, b, c, d); });
}

size_t cublasLtGetVersion() { return kVersion; }
size_t cublasLtGetCudartVersion() { return kRuntimeVersion; }
Status cublasLtGetProperty(int property, int* value) {
    return guard(__func__, [&] { output(value) = version_part(property); });
}
const char* cublasLtGetStatusName(Status status) { return status_name(status); }
const char* cublasLtGetStatusString(Status status) { return status_text(status); }

}  // extern "C"
}  // namespace cudaemu::blas
