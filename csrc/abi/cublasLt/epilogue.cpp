#include "abi/cublasLt/epilogue.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "blas/status.h"

namespace cudaemu::blas {
namespace {

// The bits of cublasLtEpilogue_t.
enum : uint32_t {
    kDefault = 1,
    kRelu = 2,
    kBias = 4,
    kReluGradient = 8,
    kBiasGradient = 16,
    kGelu = 32,
    kGeluGradient = 64,
    kAuxiliary = 128,
    kSumOfA = 256,
    kSumOfB = 512,
};

constexpr uint32_t kEpilogues[] = {
    kBias,
    kRelu,
    kRelu | kBias,
    kRelu | kAuxiliary,
    kRelu | kAuxiliary | kBias,
    kGelu,
    kGelu | kBias,
    kGelu | kAuxiliary,
    kGelu | kAuxiliary | kBias,
    kReluGradient | kAuxiliary,
    kReluGradient | kAuxiliary | kBiasGradient,
    kGeluGradient | kAuxiliary,
    kGeluGradient | kAuxiliary | kBiasGradient,
    kSumOfA,
    kSumOfB,
};

// cuBLAS's GELU is the approximation by tanh.
constexpr double kGeluScale = 0.7978845608028654, kGeluCubic = 0.044715;

double gelu_tanh(double x) { return std::tanh(kGeluScale * (x + kGeluCubic * x * x * x)); }
double gelu(double x) { return 0.5 * x * (1 + gelu_tanh(x)); }
double gelu_slope(double x) {
    const double t = gelu_tanh(x);
    return 0.5 * (1 + t + x * (1 - t * t) * kGeluScale * (1 + 3 * kGeluCubic * x * x));
}

// Sets element i of the vector to the sum of `term(i, j)` over j.
template <class Term>
void store_sums(const View& sums, int terms, Term term) {
    sums.fill([&](int, int i) {
        Number sum;
        for (int j = 0; j < terms; ++j) sum += term(i, j);
        return sum;
    });
}

// ReLU's auxiliary matrix has a bit for each element, set where its input was positive.
struct Mask {
    View bytes;

    bool get(int row, int column) const { return std::to_integer<int>(*bytes.at(row / 8, column)) >> row % 8 & 1; }
    void set(int row, int column, bool value) const {
        std::byte& byte = *bytes.at(row / 8, column);
        byte = (byte & ~std::byte(1 << row % 8)) | std::byte(value << row % 8);
    }
};

struct Epilogue {
    uint32_t steps;
    Operand bias, auxiliary, a, b;
    Operation operation_a, operation_b;

    void operator()(const Memory& memory, const View& result) const {
        const View biases = memory(bias), saved = memory(auxiliary);
        result.fill([&](int row, int column) {
            double x = result.get(row, column).real();
            if (steps & kBias) x += biases.get(0, row).real();
            return activate(x, saved, row, column);
        });
        const int depth = operation_a == Operation::none ? a.columns : a.rows;
        if (steps & kBiasGradient) store_sums(biases, result.columns, [&](int i, int j) { return result.get(i, j); });
        if (steps & kSumOfA)
            store_sums(biases, depth, [&, in = memory(a)](int i, int k) { return in.get(i, k, operation_a); });
        if (steps & kSumOfB)
            store_sums(biases, depth, [&, in = memory(b)](int j, int k) { return in.get(k, j, operation_b); });
    }

    double activate(double x, const View& saved, int row, int column) const {
        if (steps & kReluGradient) return Mask{saved}.get(row, column) ? x : 0;
        if (steps & kGeluGradient) return x * gelu_slope(saved.get(row, column).real());
        if (steps & kRelu) {
            if (steps & kAuxiliary) Mask{saved}.set(row, column, x > 0);
            return std::max(x, 0.0);
        }
        if (steps & kAuxiliary) saved.set(row, column, x);
        return steps & kGelu ? gelu(x) : x;
    }
};

Operand auxiliary_of(const Matmul& matmul, const Operand& d) {
    const uint32_t steps = matmul.epilogue;
    const Access access = steps & (kReluGradient | kGeluGradient) ? Access::read : Access::write;
    constexpr const char* kName = "the auxiliary matrix";
    if (!(steps & kAuxiliary)) return vector(kName, access, d.type, nullptr, 0);
    const bool bits = steps & (kRelu | kReluGradient);
    const int leading = narrow(matmul.auxiliary_leading);
    expect(leading >= d.rows && leading % (bits ? 128 : 8) == 0,
           "EPILOGUE_AUX_LD must be at least D's rows, and a multiple of 128 for ReLU or of 8 for GELU");
    if (bits)
        return matrix(kName, access, Type::i8, {matmul.auxiliary, matmul.auxiliary_stride / 8}, (d.rows + 7) / 8,
                      d.columns, leading / 8);
    const Type type = matmul.auxiliary_type < 0 ? d.type : static_cast<Type>(matmul.auxiliary_type);
    return matrix(kName, access, type, {matmul.auxiliary, matmul.auxiliary_stride}, d.rows, d.columns, leading);
}

Operand bias_of(const Matmul& matmul, const Operand& d) {
    const uint32_t steps = matmul.epilogue;
    const Type usual = d.type == Type::i8 ? Type::f32 : d.type;
    const int length = steps & kSumOfB ? d.columns : steps & (kBias | kBiasGradient | kSumOfA) ? d.rows : 0;
    return vector("the bias", steps & kBias ? Access::read : Access::write,
                  matmul.bias_type < 0 ? usual : static_cast<Type>(matmul.bias_type), {matmul.bias, matmul.bias_stride},
                  length);
}

}  // namespace

void add_epilogue(Gemm& product, const Matmul& matmul) {
    if (matmul.epilogue == kDefault) return;
    expect(std::ranges::count(kEpilogues, matmul.epilogue) != 0, "the epilogue is no cublasLtEpilogue_t");
    if (real_part(product.d.type) != product.d.type)
        throw Refusal{Status::not_supported, "complex types have no epilogues"};
    product.epilogue =
        Epilogue{matmul.epilogue,     bias_of(matmul, product.d), auxiliary_of(matmul, product.d), product.a, product.b,
                 product.operation_a, product.operation_b};
}

}  // namespace cudaemu::blas
