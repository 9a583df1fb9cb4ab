// A routine's operands: described when it is called, and checked against their allocations when its turn comes.
#pragma once

#include <cstdint>
#include <functional>

#include "blas/elements.h"
#include "runtime/command.h"

namespace cudaemu::blas {

enum class Access { read, write, update };

// Numbered as cublasOperation_t is.
enum class Operation : int { none, transpose, adjoint };

// Where each matrix of a batch is.
struct Batch {
    const void* pointer;
    int64_t stride = 0;     // In elements.
    bool indirect = false;  // `pointer` is a device array of pointers.

    Batch(const void* first, int64_t apart = 0) : pointer(first), stride(apart) {}

    static Batch listed(const void* pointers) {
        Batch batch(pointers);
        batch.indirect = true;
        return batch;
    }
};

// A matrix in device memory. A vector is one row, and its increment is the `leading` dimension.
struct Operand {
    const char* name;
    Access access;
    Type type;
    Batch batch;
    int rows, columns, leading;
    bool row_major = false;
    bool may_be_on_host = false;
};

// OpenBLAS's sizes are 32 bits. Throws Unsupported for a larger one.
int narrow(int64_t size);

// These refuse sizes that cuBLAS refuses. With an `operation`, the sizes are those of its result.
Operand matrix(const char* name, Access access, Type type, Batch batch, int rows, int columns, int leading,
               Operation operation = Operation::none);
Operand vector(const char* name, Access access, Type type, Batch batch, int length, int increment = 1);

// alpha or beta. One on the host is read at once, and one on the device when the routine runs.
struct Scalar {
    Scalar(const char* name, Type type, const void* pointer, bool on_device);

    Operand operand;
    bool on_device;
    Number value;
};

// An operand's bytes.
struct View {
    std::byte* data;
    Type type;
    int rows, columns, leading;
    bool row_major = false;
    size_t element_size = size_of(type);

    std::byte* at(int row, int column) const;
    Number get(int row, int column) const { return load(type, at(row, column)); }
    Number get(int row, int column, Operation operation) const;
    void set(int row, int column, Number value) const { store(type, at(row, column), value); }

    // Sets each element to `value(row, column)`.
    template <class Value>
    void fill(Value value) const {
        for (int column = 0; column < columns; ++column)
            for (int row = 0; row < rows; ++row) set(row, column, value(row, column));
    }

    void assign(const View& from) const {
        fill([&](int row, int column) { return from.get(row, column); });
    }
};

// Device memory, as one member of a batch sees it. A bad operand is the context's fault, as it is in a kernel.
class Memory {
  public:
    Memory(Context& context, const char* function, int member)
        : context_(context), function_(function), member_(member) {}

    View operator()(const Operand& operand) const;
    Number operator()(const Scalar& scalar) const;

  private:
    std::byte* reach(const char* name, Access access, uint64_t address, uint64_t count, size_t element_size) const;

    Context& context_;
    const char* function_;
    int member_;
};

using Routine = std::function<void(const Memory&)>;

// Runs `routine` for each of a batch's `members`.
CommandPtr make_routine(Context& context, const char* function, int members, Routine routine);

}  // namespace cudaemu::blas
