#include "runtime/graph_memory.h"

#include <array>
#include <mutex>
#include <unordered_map>

#include "runtime/context.h"
#include "runtime/plan.h"
#include "runtime/usage.h"

namespace cudaemu {
namespace {

constexpr unsigned kGraphMemory = 1u << 31;

std::array<Usage, kMaxDevices> usage;

// The address of an allocation node. It is held while a node refers to it, and by its own allocation while that lives.
class Reservation {
  public:
    explicit Reservation(std::shared_ptr<Allocation> held) : allocation(std::move(held)) {}
    ~Reservation() { release(*allocation); }

    const std::shared_ptr<Allocation> allocation;
};

// An allocation's `owner`.
struct State {
    std::weak_ptr<Reservation> reservation;
    std::shared_ptr<Reservation> while_live;
};

void set_live(Allocation& allocation, bool live) {
    const auto state = std::static_pointer_cast<State>(allocation.owner);
    if (!state || allocation.live.exchange(live) == live) return;
    Usage& device = usage[allocation.context->device()];
    live ? device.add(allocation.size) : device.remove(allocation.size, UINT64_MAX);
    state->while_live = live ? state->reservation.lock() : nullptr;
}

class MemoryCommand final : public Command {
  public:
    MemoryCommand(CommandKind kind, std::shared_ptr<Reservation> reservation)
        : allocation(*reservation->allocation),
          kind_(kind),
          inner_(make_device_call(
              [kind, reservation] { set_live(*reservation->allocation, kind == CommandKind::allocate); }, true)) {}

    CommandKind kind() const override { return kind_; }
    std::unique_ptr<Work> start(Context& context) const override { return inner_->start(context); }

    Allocation& allocation;

  private:
    const CommandKind kind_;
    const CommandPtr inner_;
};

template <class Visit>
void for_each_memory_step(std::span<const Step> plan, Visit visit) {
    for (const Step& step : plan)
        if (const CommandKind kind = step.command->kind(); kind == CommandKind::allocate || kind == CommandKind::free)
            visit(static_cast<const MemoryCommand&>(*step.command).allocation, kind == CommandKind::free);
}

}  // namespace

CommandPtr make_graph_allocation(const PoolProperties& pool, std::span<const Access> accesses, uint64_t size) {
    require(pool.type == PoolType::pinned && pool.location.is_device() && pool.handle_types == 0);
    const auto peers = std::make_shared<std::atomic<uint32_t>>(0);
    for (const Access& access : accesses) {
        access.location.check();
        if (access.location.is_device() && access.flags != 0) *peers |= 1u << access.location.id;
    }
    Context& current = working_context();
    return make_graph_allocation(current.device() == pool.location.id ? current : primary_context(pool.location.id),
                                 peers, size);
}

CommandPtr make_graph_allocation(Context& context, PeerMask peers, uint64_t size) {
    require(size != 0);
    const auto state = std::make_shared<State>();
    const auto reservation = std::make_shared<Reservation>(
        allocate(context, MemoryKind::device, size, {.flags = kGraphMemory, .owner = state, .peers = peers}));
    state->reservation = reservation;
    reservation->allocation->live = false;
    reservation->allocation->doomed = true;
    return std::make_shared<MemoryCommand>(CommandKind::allocate, reservation);
}

CommandPtr make_graph_free(uint64_t address) {
    const auto allocation = find_allocation(address);
    require(allocation && allocation->address == address && is_graph_memory(*allocation), cudaErrorInvalidValue,
            "a graph can only free memory that a graph allocates");
    return std::make_shared<MemoryCommand>(CommandKind::free,
                                           std::static_pointer_cast<State>(allocation->owner)->reservation.lock());
}

const Allocation& allocation_of(const Command& command) {
    return static_cast<const MemoryCommand&>(command).allocation;
}

bool is_graph_memory(const Allocation& allocation) { return allocation.flags == kGraphMemory; }

void free_graph_memory(Allocation& allocation) { set_live(allocation, false); }

void check_graph_memory(std::span<const Step> plan, bool auto_free) {
    std::unordered_map<const Allocation*, bool> freed;
    for_each_memory_step(plan, [&](const Allocation& allocation, bool frees) {
        bool& is_free = freed.emplace(&allocation, allocation.doomed).first->second;
        if (frees)
            require(!is_free, cudaErrorInvalidValue, "the graph frees memory that is not allocated");
        else
            require(is_free || auto_free, cudaErrorInvalidValue,
                    "the memory that the graph's last launch allocated has not been freed");
        is_free = frees;
    });
}

void note_graph_memory(std::span<const Step> plan) {
    for_each_memory_step(plan, [](Allocation& allocation, bool frees) { allocation.doomed = frees; });
}

uint64_t graph_memory_attribute(int device, GraphMemoryAttribute attribute) {
    check_device(device);
    require(attribute >= GraphMemoryAttribute::used && attribute <= GraphMemoryAttribute::reserved_peak);
    // A GPU counts the memory that is mapped for graphs as used.
    const Usage::Figures figures = usage[device].figures();
    const bool peak = attribute == GraphMemoryAttribute::used_peak || attribute == GraphMemoryAttribute::reserved_peak;
    return peak ? figures.reserved_peak : figures.reserved;
}

void set_graph_memory_attribute(int device, GraphMemoryAttribute attribute, uint64_t value) {
    check_device(device);
    require(value == 0 &&
            (attribute == GraphMemoryAttribute::used_peak || attribute == GraphMemoryAttribute::reserved_peak));
    usage[device].reset_reserved_peak();
}

void trim_graph_memory(int device) {
    check_device(device);
    usage[device].remove(0, 0);
}

}  // namespace cudaemu
