#include "runtime/virtual_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <mutex>
#include <vector>

#include "runtime/memory.h"
#include "runtime/ranges.h"

namespace cudaemu {
namespace {

constexpr int kRead = 1, kReadWrite = 3;
constexpr int kUnbacked = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

struct Mapping {
    uint64_t size;
    std::shared_ptr<PhysicalMemory> memory;
    std::array<uint8_t, kMaxDevices> access = {};
};

// The host cannot touch `addresses`. What is mapped there appears at the same offset in `backing`.
struct Reservation {
    Range addresses;
    std::byte* backing;
    Range whole;  // With both of those, and the room for aligning them.
    std::map<uint64_t, Mapping> mappings = {};
    std::vector<std::shared_ptr<Allocation>> runs = {};

    std::byte* host(uint64_t address) const { return backing + (address - addresses.start); }

    auto mapping_at(uint64_t address) {
        auto found = mappings.upper_bound(address);
        require(found != mappings.begin() && address - (--found)->first < found->second.size, cudaErrorInvalidValue,
                "nothing is mapped at that address");
        return found;
    }

    // The mappings in a range, which may have holes but must not cut one.
    auto mappings_in(uint64_t address, uint64_t size) {
        const auto first = mappings.lower_bound(address), end = mappings.lower_bound(address + size);
        require(first != end && first->first == address &&
                    std::prev(end)->first + std::prev(end)->second.size <= address + size,
                cudaErrorInvalidValue, "the range must be made of whole mappings");
        return std::pair{first, end};
    }

    // Neighbours with the same access are one allocation, since kernels and copies may run from one into the next.
    void list_runs() {
        for (const auto& run : runs) release(*run);
        runs.clear();
        for (auto next = mappings.begin(); next != mappings.end();) {
            const auto& [start, first] = *next;
            uint64_t end = start;
            for (; next != mappings.end() && next->first == end && next->second.access == first.access; ++next)
                end += next->second.size;
            uint32_t devices = 0;
            for (int device = 0; device < kMaxDevices; device++) devices |= (first.access[device] != 0) << device;
            if (devices == 0) continue;
            const engine::Region region = {start, end - start, host(start),
                                           std::ranges::max(first.access) == kReadWrite};
            runs.push_back(adopt(primary_context(std::countr_zero(devices)), MemoryKind::mapped, region, 0,
                                 std::make_shared<std::atomic<uint32_t>>(devices)));
        }
    }
};

std::mutex mutex;
auto& reservations = *new std::map<uint64_t, Reservation>;

Reservation& reservation_holding(uint64_t address, uint64_t size) {
    auto found = reservations.upper_bound(address);
    const bool inside = found != reservations.begin() && (--found)->second.addresses.holds(address) &&
                        size <= found->second.addresses.end() - address;
    require(inside, cudaErrorInvalidValue, "the range is not inside one from cuMemAddressReserve");
    return found->second;
}

void check_granular(uint64_t size) {
    require(size != 0 && size % kMappingGranularity == 0, cudaErrorInvalidValue,
            "the size must be a multiple of cuMemGetAllocationGranularity's");
}

// A kernel that looked a mapping up while the allocations are being listed anew would not find it.
void wait_for_kernels() {
    if (Context* context = bound_context()) context->finish_work();
}

}  // namespace

void PhysicalProperties::check() const {
    require(type == kPinned);
    location.check();
    if (!location.is_device()) throw Unsupported("virtual memory on the host");
    require(handle_types == 0 || handle_types == kFileDescriptor, cudaErrorNotSupported);
}

void* PhysicalMemory::create(uint64_t size, const PhysicalProperties& properties) {
    properties.check();
    check_granular(size);
    require(size <= memory_info(properties.location.id).free, cudaErrorMemoryAllocation);
    File file(memfd_create("cudaemu", MFD_CLOEXEC));
    require(file && ftruncate(file.descriptor(), size) == 0, cudaErrorMemoryAllocation,
            "cuMemCreate takes a file descriptor for each allocation, and there are none left: raise ulimit -n");
    return publish(std::make_shared<PhysicalMemory>(std::move(file), size, properties));
}

void* PhysicalMemory::import(int descriptor) {
    File file(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
    struct stat status;
    require(file && fstat(file.descriptor(), &status) == 0 && fcntl(file.descriptor(), F_GET_SEALS) >= 0);
    const PhysicalProperties properties = {
        PhysicalProperties::kPinned, PhysicalProperties::kFileDescriptor, {Location::Type::device, 0}, nullptr, 0};
    return publish(std::make_shared<PhysicalMemory>(std::move(file), status.st_size, properties));
}

void PhysicalMemory::release() {
    if (--references_ == 0) withdraw(*this);
}

int PhysicalMemory::export_descriptor() const {
    require(properties.handle_types == PhysicalProperties::kFileDescriptor, cudaErrorInvalidValue,
            "the memory was not created with CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR");
    const int descriptor = dup(file.descriptor());
    require(descriptor >= 0, cudaErrorOperatingSystem);
    return descriptor;
}

uint64_t reserve_addresses(uint64_t size, uint64_t alignment, uint64_t wish) {
    check_granular(size);
    require(std::popcount(alignment) <= 1 && wish % kMappingGranularity == 0);
    alignment = std::max(alignment, kMappingGranularity);
    require(std::max(size, alignment) >> 46 == 0, cudaErrorMemoryAllocation);
    const uint64_t total = 2 * size + alignment + kMappingGranularity;
    void* whole = mmap(pointer_to(wish), total, PROT_NONE, kUnbacked, -1, 0);
    require(whole != MAP_FAILED, cudaErrorMemoryAllocation);
    const uint64_t start = round_up(address_of(whole), alignment);
    auto* backing = static_cast<std::byte*>(pointer_to(start + size + kMappingGranularity));
    const std::lock_guard lock(mutex);
    reservations.emplace(start, Reservation{{start, size}, backing, {address_of(whole), total}});
    return start;
}

void free_addresses(uint64_t address, uint64_t size) {
    const std::lock_guard lock(mutex);
    const Reservation& reservation = reservation_holding(address, size);
    require(size == reservation.addresses.size && reservation.mappings.empty(), cudaErrorInvalidValue,
            "only a whole reservation can be freed, once it is unmapped");
    munmap(pointer_to(reservation.whole.start), reservation.whole.size);
    reservations.erase(address);
}

void map_memory(uint64_t address, uint64_t size, uint64_t offset, std::shared_ptr<PhysicalMemory> memory) {
    check_granular(size);
    require(address % kMappingGranularity == 0);
    require(offset == 0 && size <= memory->size, cudaErrorNotSupported,
            "a mapping must lie at the start of its memory");
    const std::lock_guard lock(mutex);
    Reservation& reservation = reservation_holding(address, size);
    auto below = reservation.mappings.lower_bound(address + size);
    const bool vacant =
        below == reservation.mappings.begin() || (--below, below->first + below->second.size <= address);
    require(vacant, cudaErrorInvalidValue, "those addresses are mapped already");
    require(mmap(reservation.host(address), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                 memory->file.descriptor(), 0) != MAP_FAILED,
            cudaErrorMemoryAllocation);
    memory->retain();
    reservation.mappings[address] = {size, std::move(memory)};
}

void unmap_memory(uint64_t address, uint64_t size) {
    wait_for_kernels();
    const std::lock_guard lock(mutex);
    Reservation& reservation = reservation_holding(address, size);
    const auto [first, end] = reservation.mappings_in(address, size);
    std::for_each(first, end, [](auto& mapping) { mapping.second.memory->release(); });
    reservation.mappings.erase(first, end);
    reservation.list_runs();
    // Still writable, so that another context's kernel which races with this cannot crash the process.
    mmap(reservation.host(address), size, PROT_READ | PROT_WRITE, kUnbacked | MAP_FIXED, -1, 0);
}

std::shared_ptr<PhysicalMemory> memory_mapped_at(uint64_t address) {
    const std::lock_guard lock(mutex);
    return reservation_holding(address, 1).mapping_at(address)->second.memory;
}

void set_mapping_access(uint64_t address, uint64_t size, Location location, int flags) {
    location.check();
    require(location.is_device() && (flags == 0 || flags == kRead || flags == kReadWrite));
    wait_for_kernels();
    const std::lock_guard lock(mutex);
    Reservation& reservation = reservation_holding(address, size);
    const auto [first, end] = reservation.mappings_in(address, size);
    std::for_each(first, end, [&](auto& mapping) { mapping.second.access[location.id] = flags; });
    reservation.list_runs();
}

int mapping_access(uint64_t address, Location location) {
    location.check();
    const std::lock_guard lock(mutex);
    const Mapping& mapping = reservation_holding(address, 1).mapping_at(address)->second;
    return location.is_device() ? mapping.access[location.id] : 0;
}

}  // namespace cudaemu
