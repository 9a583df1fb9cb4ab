#include "abi/cublas/api.h"

#include <cctype>
#include <utility>

#include "runtime/memory.h"
#include "runtime/stream.h"

namespace cudaemu::blas {
namespace {

template <class Enum>
char one_of(const char (&letters)[3], Enum value, const char* otherwise) {
    expect(static_cast<unsigned>(value) < 2, otherwise);
    return letters[static_cast<int>(value)];
}

}  // namespace

char letter(Triangle triangle) { return one_of("LU", triangle, "uplo is neither lower nor upper"); }
char letter(Diagonal diagonal) { return one_of("NU", diagonal, "diag is neither unit nor non-unit"); }
char letter(Side side) { return one_of("LR", side, "side is neither left nor right"); }

std::shared_ptr<Handle> find_handle(const void* handle) {
    auto found = std::dynamic_pointer_cast<Handle>(find_object(handle));
    if (!found) throw Refusal{Status::not_initialized, "the handle was never created, or has been destroyed"};
    return found;
}

void* Call::routine() const {
    std::string spelling(std::string_view(name).substr(std::string_view("cublas").size()));
    spelling[0] = std::tolower(spelling[0]);
    return find_routine(spelling.substr(0, spelling.find_first_of("_BS")));
}

Scalar Call::scalar(const char* name, Pointer pointer, Type of) const {
    return {name, of, pointer, handle_->pointer_mode != 0};
}

Operand Call::vector(const char* name, Access access, Batch batch, int length, int increment) const {
    return blas::vector(name, access, type, batch, length, increment);
}

Operand Call::matrix(const char* name, Access access, Batch batch, int rows, int columns, int leading,
                     Operation operation) const {
    return blas::matrix(name, access, type, batch, rows, columns, leading, operation);
}

void Call::queue(int members, Routine body) const {
    const auto stream = find_stream(handle_->stream);
    stream->submit(make_routine(stream->context(), name, members, std::move(body)));
}

void Call::deliver(void* result, Type of, std::function<Number(const Memory&)> compute) const {
    expect(result != nullptr, "result is null");
    if (handle_->pointer_mode != 0) {
        const Operand target = blas::vector("result", Access::write, of, result, 1);
        return queue(1, [=](const Memory& memory) { memory(target).set(0, 0, compute(memory)); });
    }
    expect(!is_device_address(address_of(result)), "result is in device memory, but the pointer mode is host");
    const auto stream = find_stream(handle_->stream);
    const auto value = std::make_shared<Number>();
    queue(1, [=](const Memory& memory) { *value = compute(memory); });
    stream->synchronize();
    store(of, result, *value);
}

}  // namespace cudaemu::blas
