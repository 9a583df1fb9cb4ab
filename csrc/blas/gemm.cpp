#include "blas/gemm.h"

#include <algorithm>
#include <vector>

#include "blas/openblas.h"
#include "blas/status.h"

namespace cudaemu::blas {
namespace {

struct Mixture {
    Compute compute;
    Type scale, inputs, output;
};

// From the table under cublasGemmEx in cuBLAS's manual, and cuBLASLt's 8-bit results.
constexpr Mixture kMixtures[] = {
    {Compute::f16, Type::f16, Type::f16, Type::f16},  {Compute::i32, Type::i32, Type::i8, Type::i32},
    {Compute::i32, Type::f32, Type::i8, Type::i8},    {Compute::f32, Type::f32, Type::bf16, Type::bf16},
    {Compute::f32, Type::f32, Type::f16, Type::f16},  {Compute::f32, Type::f32, Type::i8, Type::f32},
    {Compute::f32, Type::f32, Type::bf16, Type::f32}, {Compute::f32, Type::f32, Type::f16, Type::f32},
    {Compute::f32, Type::f32, Type::f32, Type::f32},  {Compute::f32, Type::c32, Type::c32, Type::c32},
    {Compute::f64, Type::f64, Type::f64, Type::f64},  {Compute::f64, Type::c64, Type::c64, Type::c64},
};

// The fast forms allow a loss of precision, and do not demand it.
Compute plain(Compute compute) {
    const int number = static_cast<int>(compute);
    if (number == 74 || number == 75 || number == 77 || number == 78) return Compute::f32;
    return number == 79 ? Compute::f64 : static_cast<Compute>(number & ~1);
}

// The type in which OpenBLAS multiplies. A double holds any sum of 8-bit products exactly.
Type working_type(Type inputs) {
    if (inputs == Type::f16 || inputs == Type::bf16) return Type::f32;
    return inputs == Type::i8 ? Type::f64 : inputs;
}

// A column-major matrix of zeros.
class Scratch {
  public:
    View make(Type type, int rows, int columns) {
        bytes_.assign(size_of(type) * rows * columns, {});
        return {bytes_.data(), type, rows, columns, std::max(rows, 1)};
    }

    // `view` itself, if OpenBLAS can take it.
    View convert(const View& view, Type type) {
        if (view.type == type && !view.row_major) return view;
        const View copy = make(type, view.rows, view.columns);
        copy.assign(view);
        return copy;
    }

  private:
    std::vector<std::byte> bytes_;
};

}  // namespace

Type check_types(Compute compute, Type a, Type b, Type c) {
    for (const Type type : {a, b, c}) size_of(type);
    for (const Mixture& mixture : kMixtures)
        if (mixture.compute == plain(compute) && mixture.inputs == a && a == b && mixture.output == c)
            return mixture.scale;
    throw Refusal{Status::not_supported, "cuBLAS has no product with this compute type and these matrix types"};
}

void Gemm::operator()(const Memory& memory) const {
    if (d.rows == 0 || d.columns == 0) return;
    const Type type = working_type(a.type);
    const Number scale = memory(alpha), keep = memory(beta);
    Scratch left, right, sums;

    // c need not be valid if beta is zero, nor a and b if alpha is.
    const View before = keep != 0.0 ? memory(c) : View{nullptr, type, 0, 0, 1};
    const View out = memory(d);
    const bool in_place = out.type == type && !out.row_major;
    const View result = in_place ? out : sums.make(type, d.rows, d.columns);
    if (before.data && before.data != result.data) result.assign(before);

    const int depth = operation_a == Operation::none ? a.columns : a.rows;
    if (scale == 0.0 || depth == 0) {
        result.fill([&](int row, int column) { return keep == 0.0 ? Number{} : keep * result.get(row, column); });
    } else {
        fortran(find_routine(typed_name(type, "gemm")), letter(operation_a), letter(operation_b), d.rows, d.columns,
                depth, Packed(type, scale), left.convert(memory(a), type), right.convert(memory(b), type),
                Packed(type, keep), result);
    }
    if (epilogue) epilogue(memory, result);
    if (!in_place) out.assign(result);
}

}  // namespace cudaemu::blas
