// The runtime API inside kernels. With -rdc=true, the toolkit's headers turn each call into one of these.
#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <tuple>

#include "checks/checker.h"
#include "runtime/child_grids.h"
#include "runtime/context.h"
#include "runtime/copy.h"
#include "runtime/device_calls.h"
#include "runtime/device_properties.h"
#include "runtime/function_attributes.h"
#include "runtime/memory.h"
#include "runtime/module.h"
#include "runtime/stream.h"

namespace cudaemu {
namespace {

using Thread = engine::DeviceThread;
using Pointer = uint64_t;
using Handle = uint64_t;

constexpr Handle kPerThreadStream = 2;
constexpr int kDeviceRuntimeVersion = 6000;
constexpr uint64_t kMaxParameterBytes = 32764;

template <class Value>
void store(Thread& thread, Pointer to, Value value, size_t size = sizeof(Value)) {
    require(to != 0);
    thread.write(to, &value, size);
}

int device_of(Thread& thread) { return context_of(thread).device(); }

std::shared_ptr<Function> kernel_at(Pointer address) {
    require(address != 0);
    const auto entry = find_in_function_table(address);
    auto kernel = entry && entry->function->is_kernel ? entry->module->find_kernel(entry->function->name) : nullptr;
    require(kernel != nullptr, cudaErrorInvalidDeviceFunction, "in a kernel, take a kernel's address in device code");
    return kernel;
}

// Queries.

void get_device(Thread& thread, Pointer device) { store(thread, device, device_of(thread)); }
void get_device_count(Thread& thread, Pointer count) { store(thread, count, device_count()); }
void get_version(Thread& thread, Pointer version) { store(thread, version, kDeviceRuntimeVersion); }
void get_bank_size(Thread& thread, Pointer size) { store(thread, size, kFourByteBanks); }
void get_cache(Thread& thread, Pointer cache) { store(thread, cache, device_cache_preference(device_of(thread))); }
void get_limit(Thread& thread, Pointer value, Limit limit) {
    store(thread, value, context_of(thread).limits.get(limit));
}

void get_attribute(Thread& thread, Pointer value, DeviceAttribute attribute, int device) {
    store(thread, value, device_attribute(attribute, device));
}

// The fields after binaryVersion are left as they were.
void get_function_attributes(Thread& thread, Pointer result, Pointer kernel) {
    const AttributeValues values = kernel_at(kernel)->attributes().values(device_of(thread));
    store(thread, result, values, offsetof(AttributeValues, cacheModeCA));
}

// Alone among these calls, it does not set the last error.
cudaError_t get_occupancy(Thread& thread, Pointer blocks, Pointer kernel, int block_size, uint64_t dynamic_shared) {
    if (block_size <= 0) return cudaErrorInvalidValue;
    store(thread, blocks,
          kernel_at(kernel)->attributes().active_blocks_on_device(device_of(thread), block_size, dynamic_shared));
    return cudaSuccess;
}

// Errors.

cudaError_t get_last_error(Thread& thread) { return children_of(thread).last_error(thread, true); }
cudaError_t peek_at_last_error(Thread& thread) { return children_of(thread).last_error(thread, false); }

Pointer text_on_device(Context& context, const char* text) {
    static std::mutex mutex;
    static auto& copies = *new std::map<std::pair<uint64_t, const char*>, Pointer>;
    const std::lock_guard lock(mutex);
    Pointer& address = copies[{context.id(), text}];
    if (address) return address;
    const auto memory = allocate(context, MemoryKind::variable, std::strlen(text) + 1);
    std::memcpy(memory->host, text, memory->size);
    return address = memory->address;
}

Pointer get_error_name(Thread& thread, cudaError_t error) {
    return text_on_device(context_of(thread), error_info(error).name);
}

Pointer get_error_string(Thread& thread, cudaError_t error) {
    return text_on_device(context_of(thread), error_info(error).message);
}

// Streams and events.

void create_stream(Thread& thread, Pointer stream, unsigned flags) {
    require(flags <= kStreamNonBlocking);
    store(thread, stream, children_of(thread).create_handle());
}

void create_event(Thread& thread, Pointer event, unsigned flags) {
    require(flags & kEventDisableTiming, cudaErrorInvalidValue, "a kernel's events need cudaEventDisableTiming");
    store(thread, event, children_of(thread).create_handle());
}

void destroy(Thread& thread, Handle handle) { children_of(thread).destroy_handle(handle); }

// The _ptsz calls take a null stream to mean the thread's own.
template <bool per_thread>
Handle resolve(Handle stream) {
    return per_thread && !stream ? kPerThreadStream : stream;
}

template <bool per_thread>
void record_event(Thread& thread, Handle event, Handle stream) {
    children_of(thread).record(thread, event, resolve<per_thread>(stream));
}

template <bool per_thread>
void wait_event(Thread& thread, Handle stream, Handle event) {
    children_of(thread).wait(thread, resolve<per_thread>(stream), event);
}

// Launches.

Pointer add_draft(Thread& thread, uint64_t size, Pointer kernel, const LaunchConfig& config) {
    require(size <= kMaxParameterBytes);
    auto memory =
        allocate(context_of(thread), MemoryKind::variable, std::max<uint64_t>(size, 1), {.name = "a parameter buffer"});
    return children_of(thread).add_draft({std::move(memory), kernel, config});
}

Pointer get_parameter_buffer(Thread& thread, uint64_t /*alignment*/, uint64_t size) {
    return add_draft(thread, size, 0, {});
}

Pointer get_parameter_buffer_for(Thread& thread, Pointer kernel, Dim3 grid, Dim3 block, unsigned shared) {
    return add_draft(thread, parameter_bytes(*kernel_at(kernel)), kernel,
                     {.grid = grid, .block = block, .dynamic_shared = shared});
}

void launch_draft(Thread& thread, const ChildGrids::Draft& draft, Handle stream) {
    std::vector<std::byte> parameters;
    if (draft.parameters) {
        parameters.assign(draft.parameters->host, draft.parameters->host + draft.parameters->size);
        release(*draft.parameters);
    }
    const auto kernel = kernel_at(draft.kernel);
    require(parameters.size() >= parameter_bytes(*kernel), cudaErrorInvalidValue, "the parameter buffer is too small");
    parameters.resize(parameter_bytes(*kernel));
    try {
        kernel->attributes().check_launch(device_of(thread), draft.config);
    } catch (const Error& error) {
        if (error.code() != cudaErrorInvalidValue) throw;
        throw Error(cudaErrorInvalidConfiguration, error.explanation());
    }
    const Launch& parent = launch_of(thread);
    children_of(thread).launch(thread, stream,
                               {kernel, draft.config, std::move(parameters), parent.borrowed, parent.quiet});
}

template <bool per_thread>
void launch_buffer(Thread& thread, Pointer parameters, Handle stream) {
    launch_draft(thread, children_of(thread).take_draft(parameters), resolve<per_thread>(stream));
}

template <bool per_thread>
void launch_kernel(Thread& thread, Pointer kernel, Pointer parameters, Dim3 grid, Dim3 block, unsigned shared,
                   Handle stream) {
    auto memory = parameters ? children_of(thread).take_draft(parameters).parameters : nullptr;
    launch_draft(thread, {std::move(memory), kernel, {.grid = grid, .block = block, .dynamic_shared = shared}},
                 resolve<per_thread>(stream));
}

// Memory.

void call_heap(Thread& thread, std::string_view name, uint64_t argument, Pointer* result) {
    find_device_call(name)(thread, reinterpret_cast<const std::byte*>(&argument), reinterpret_cast<std::byte*>(result));
}

void allocate_memory(Thread& thread, Pointer result, uint64_t size) {
    Pointer address;
    call_heap(thread, "malloc", size, &address);
    require(address || !size, cudaErrorMemoryAllocation, "the device heap is full: raise cudaLimitMallocHeapSize");
    store(thread, result, address);
}

void free_memory(Thread& thread, Pointer address) { call_heap(thread, "free", address, nullptr); }

// Laid out as cudaPitchedPtr.
struct PitchedPointer {
    Pointer address;
    uint64_t pitch, width, height;

    Place at(const Extent& position = {0, 0, 0}) const {
        return {address + position.width + (position.height + position.depth * height) * pitch, pitch, pitch * height};
    }
};

// Rows are looked up when they are touched, as a kernel's accesses are.
template <class Visit>
void submit_rows(Thread& thread, Handle stream, Extent extent, Visit visit) {
    if (extent.empty()) return;
    Context& context = context_of(thread);
    auto locate = [&context, extent, borrowed = launch_of(thread).borrowed](const Place& place, uint64_t y,
                                                                            uint64_t z) {
        const uint64_t address = place.address + y * place.pitch + z * place.slice_pitch;
        const auto holds = [&](const engine::Region& region) {
            return address - region.address < region.size && extent.width <= region.size - (address - region.address);
        };
        const auto array = std::ranges::find_if(borrowed, holds);
        const auto region = array != borrowed.end() ? *array : find_region(context, address);
        if (!region || !holds(*region))
            throw Error(cudaErrorIllegalAddress, "out-of-bounds: a kernel's copy or fill of " +
                                                     std::to_string(extent.width) + " bytes at " + hex(address) +
                                                     " is not inside one allocation");
        checks::note_written(address, extent.width);  // A source too, which only makes the checker more lenient.
        return region->host + (address - region->address);
    };
    const CommandPtr command = make_device_call([=] {
        for (uint64_t z = 0; z < extent.depth; z++)
            for (uint64_t y = 0; y < extent.height; y++) visit([&](const Place& place) { return locate(place, y, z); });
    });
    children_of(thread).submit(thread, stream, start(command, context));
}

void copy_box(Thread& thread, Place to, Place from, Extent extent, Direction direction, Handle stream) {
    require(direction == Direction::device_to_device || direction == Direction::inferred,
            cudaErrorInvalidMemcpyDirection, "a kernel can copy only from device to device");
    submit_rows(thread, stream, extent, [=](auto row) { std::memmove(row(to), row(from), extent.width); });
}

template <bool per_thread>
void copy_1d(Thread& thread, Pointer to, Pointer from, uint64_t size, Direction direction, Handle stream) {
    copy_box(thread, {to}, {from}, {size}, direction, resolve<per_thread>(stream));
}

template <bool per_thread>
void copy_2d(Thread& thread, Pointer to, uint64_t to_pitch, Pointer from, uint64_t from_pitch, uint64_t width,
             uint64_t height, Direction direction, Handle stream) {
    copy_box(thread, {to, to_pitch}, {from, from_pitch}, {width, height}, direction, resolve<per_thread>(stream));
}

template <bool per_thread>
void copy_3d(Thread& thread, Pointer description, Handle stream) {
    struct End {
        Handle array;
        Extent position;
        PitchedPointer pointer;
    };
    struct {
        End from, to;
        Extent extent;
        Direction direction;
    } copy;
    thread.read(description, &copy, sizeof copy);
    require(!copy.from.array && !copy.to.array, cudaErrorInvalidValue, "a kernel cannot copy CUDA arrays");
    copy_box(thread, copy.to.pointer.at(copy.to.position), copy.from.pointer.at(copy.from.position), copy.extent,
             copy.direction, resolve<per_thread>(stream));
}

template <bool per_thread>
void fill_3d(Thread& thread, PitchedPointer to, int value, Extent extent, Handle stream) {
    submit_rows(thread, resolve<per_thread>(stream), extent,
                [=](auto row) { std::memset(row(to.at()), value, extent.width); });
}

template <bool per_thread>
void fill_2d(Thread& thread, Pointer to, uint64_t pitch, int value, uint64_t width, uint64_t height, Handle stream) {
    fill_3d<per_thread>(thread, {to, pitch, width, height}, value, {width, height}, stream);
}

template <bool per_thread>
void fill_1d(Thread& thread, Pointer to, int value, uint64_t size, Handle stream) {
    fill_2d<per_thread>(thread, to, size, value, size, 1, stream);
}

// From typed functions to DeviceCalls.

template <class Argument>
Argument next_argument(const std::byte* arguments, size_t& offset) {
    offset = (offset + alignof(Argument) - 1) / alignof(Argument) * alignof(Argument) + sizeof(Argument);
    Argument value;
    std::memcpy(static_cast<void*>(&value), arguments + offset - sizeof value, sizeof value);
    return value;
}

// An Error becomes the thread's last error, and the result is its status, or null where a pointer is due.
template <class Result, class... Arguments>
void invoke(Result (*function)(Thread&, Arguments...), Thread& thread, [[maybe_unused]] const std::byte* arguments,
            std::byte* results) {
    [[maybe_unused]] size_t offset = 0;
    const std::tuple<Thread&, Arguments...> unpacked{thread, next_argument<Arguments>(arguments, offset)...};
    try {
        if constexpr (std::is_void_v<Result>) {
            std::apply(function, unpacked);
            set_result(results, cudaSuccess);
        } else {
            set_result(results, std::apply(function, unpacked));
        }
    } catch (const Error&) {
        const cudaError_t status = report_current_exception();
        children_of(thread).set_last_error(thread, status);
        std::is_same_v<Result, Pointer> ? set_result(results, Pointer{0}) : set_result(results, status);
    }
}

template <auto function>
void call(Thread& thread, const std::byte* arguments, std::byte* results) {
    invoke(function, thread, arguments, results);
}

#define CALL(name, function) {"__cudaCDP2" #name, call<function>}
#define STREAM_CALL(name, function) CALL(name, function<false>), CALL(name##_ptsz, function<true>)

// A function ignores the trailing flags that it has no parameter for.
const DeviceCallDefinition definitions[] = {
    CALL(GetDevice, get_device),
    CALL(GetDeviceCount, get_device_count),
    CALL(RuntimeGetVersion, get_version),
    CALL(DeviceGetSharedMemConfig, get_bank_size),
    CALL(DeviceGetCacheConfig, get_cache),
    CALL(DeviceGetLimit, get_limit),
    CALL(DeviceGetAttribute, get_attribute),
    CALL(FuncGetAttributes, get_function_attributes),
    CALL(OccupancyMaxActiveBlocksPerMultiprocessor, get_occupancy),
    CALL(OccupancyMaxActiveBlocksPerMultiprocessorWithFlags, get_occupancy),
    CALL(GetLastError, get_last_error),
    CALL(PeekAtLastError, peek_at_last_error),
    CALL(GetErrorName, get_error_name),
    CALL(GetErrorString, get_error_string),
    CALL(StreamCreateWithFlags, create_stream),
    CALL(StreamDestroy, destroy),
    CALL(EventCreateWithFlags, create_event),
    CALL(EventDestroy, destroy),
    STREAM_CALL(EventRecord, record_event),
    STREAM_CALL(EventRecordWithFlags, record_event),
    STREAM_CALL(StreamWaitEvent, wait_event),
    CALL(GetParameterBuffer, get_parameter_buffer),
    CALL(GetParameterBufferV2, get_parameter_buffer_for),
    STREAM_CALL(LaunchDevice, launch_kernel),
    STREAM_CALL(LaunchDeviceV2, launch_buffer),
    CALL(Malloc, allocate_memory),
    CALL(Free, free_memory),
    STREAM_CALL(MemcpyAsync, copy_1d),
    STREAM_CALL(Memcpy2DAsync, copy_2d),
    STREAM_CALL(Memcpy3DAsync, copy_3d),
    STREAM_CALL(MemsetAsync, fill_1d),
    STREAM_CALL(Memset2DAsync, fill_2d),
    STREAM_CALL(Memset3DAsync, fill_3d),
};

}  // namespace
}  // namespace cudaemu
