#include "blas/operands.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "blas/openblas.h"
#include "blas/status.h"
#include "checks/checker.h"
#include "engine/float_mode.h"
#include "runtime/memory.h"

namespace cudaemu::blas {
namespace {

[[noreturn]] void refuse(const char* name, const std::string& problem) {
    throw Refusal{Status::invalid_value, name + (" " + problem)};
}

// The elements from an operand's first to its last.
uint64_t extent(const Operand& operand) {
    const uint64_t lines = operand.row_major ? operand.rows : operand.columns;
    const uint64_t length = operand.row_major ? operand.columns : operand.rows;
    return lines && length ? (lines - 1) * std::abs(int64_t{operand.leading}) + length : 0;
}

}  // namespace

int narrow(int64_t size) {
    if (!std::in_range<int>(size)) throw Unsupported("a cuBLAS size or increment of " + std::to_string(size));
    return static_cast<int>(size);
}

Operand matrix(const char* name, Access access, Type type, Batch batch, int rows, int columns, int leading,
               Operation operation) {
    if (operation < Operation::none || operation > Operation::adjoint) refuse(name, "has an invalid cublasOperation_t");
    if (operation != Operation::none) std::swap(rows, columns);
    if (rows < 0 || columns < 0) refuse(name, "has a negative size");
    if (leading < std::max(rows, 1))
        refuse(name, "has " + std::to_string(rows) + " rows but a leading dimension of " + std::to_string(leading) +
                         ". cuBLAS stores matrices column by column");
    return {name, access, type, batch, rows, columns, leading};
}

Operand vector(const char* name, Access access, Type type, Batch batch, int length, int increment) {
    return {name, access, type, batch, 1, std::max(length, 0), increment};
}

Scalar::Scalar(const char* name, Type type, const void* pointer, bool on_device)
    : operand(vector(name, Access::read, type, pointer, 1)), on_device(on_device) {
    if (!pointer) refuse(name, "is null");
    if (on_device) return;
    if (is_device_address(address_of(pointer))) refuse(name, "is in device memory, but the pointer mode is host");
    value = load(type, pointer);
}

std::byte* View::at(int row, int column) const {
    if (row_major) std::swap(row, column);
    // A vector with a negative increment starts at its far end.
    const int64_t line = leading < 0 ? column - (columns - 1) : column;
    return data + (line * leading + row) * element_size;
}

Number View::get(int row, int column, Operation operation) const {
    if (operation == Operation::none) return get(row, column);
    return operation == Operation::adjoint ? std::conj(get(column, row)) : get(column, row);
}

std::byte* Memory::reach(const char* name, Access access, uint64_t address, uint64_t count, size_t element_size) const {
    const auto fault = [&](cudaError_t code, const char* kind, uint64_t where) {
        return Error(code, kind + (": " + std::string(function_)) + (access == Access::read ? " reads " : " writes ") +
                               name + " (" + std::to_string(count) + " elements of " + std::to_string(element_size) +
                               " bytes) " + describe_address(context_, where));
    };
    const std::optional<engine::Region> region = find_region(context_, address);
    if (!region || (access != Access::read && !region->writable))
        throw fault(cudaErrorIllegalAddress, "out-of-bounds", address);
    const uint64_t end = region->address + region->size;
    if (count > (end - address) / element_size) throw fault(cudaErrorIllegalAddress, "out-of-bounds", end);
    if (address % element_size != 0) throw fault(cudaErrorMisalignedAddress, "misaligned", address);
    if (access != Access::read) checks::note_written(address, count * element_size);
    return region->host + (address - region->address);
}

View Memory::operator()(const Operand& operand) const {
    View view{nullptr, operand.type, operand.rows, operand.columns, operand.leading, operand.row_major};
    const uint64_t count = extent(operand);
    if (count == 0) return view;
    uint64_t address = address_of(operand.batch.pointer);
    if (operand.batch.indirect) {
        const std::string name = std::string("the pointers to ") + operand.name;
        const uint64_t entry = address + member_ * sizeof address;
        address = *reinterpret_cast<const uint64_t*>(reach(name.c_str(), Access::read, entry, 1, sizeof address));
    } else {
        address += view.element_size * member_ * operand.batch.stride;
    }
    if (operand.may_be_on_host && address != 0 && !is_runtime_address(address))
        view.data = static_cast<std::byte*>(pointer_to(address));
    else
        view.data = reach(operand.name, operand.access, address, count, view.element_size);
    return view;
}

Number Memory::operator()(const Scalar& scalar) const {
    return scalar.on_device ? (*this)(scalar.operand).get(0, 0) : scalar.value;
}

CommandPtr make_routine(Context& context, const char* function, int members, Routine routine) {
    expect(members >= 0, "the batch count is negative");
    load_openblas();
    return make_device_call([&context, function, members, routine = std::move(routine)] {
        const engine::DefaultFloatMode mode;
        for (int member = 0; member < members; ++member) routine(Memory(context, function, member));
    });
}

}  // namespace cudaemu::blas
