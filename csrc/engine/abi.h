// Everything that generated code shares with the engine. The compiler reads this file for its offsets and numbers
// (cudaemu/compiler/abi.py), so keep to one plain declaration a line.
#pragma once

#include <cstdint>

namespace cudaemu::engine::abi {

constexpr uint64_t kMaxLanes = 256;
constexpr uint64_t kMaskWords = 4;
constexpr uint64_t kThreadSlots = 1280;  // A block's threads, and the unused lanes of its last gang.
constexpr uint64_t kWarpSlots = 40;
constexpr uint64_t kDataBytes = 8192;        // The widest access, in every lane.
constexpr uint64_t kSharedPadding = 262144;  // Readable bytes around shared memory, where inactive lanes may load.
constexpr uint64_t kReservedShared = 1024;   // As on a GPU, a kernel's own shared variables start here.
constexpr uint64_t kRankShift = 24;          // A shared::cluster address has its block's rank, plus one, up here.
constexpr uint64_t kNoWindow = 0xFFFFFFFF;

enum class Space : uint32_t {
    global,
    generic,
    shared,
    local,
};

enum class SiteKind : uint32_t {
    load,
    store,
    atomic,
    call,
    loop,
    spin,  // A loop that only waits for shared memory to change.
    fence,
    // Barriers. The mailbox holds the number in `sources`, the thread count in `members`, and the flag in `values`.
    sync,
    arrive,
    count,
    all,
    any,
    cluster_arrive,
    cluster_wait,
    // Meetings within a warp.
    shuffle,
    ballot,
    match,
    add,
    smin,
    smax,
    umin,
    umax,
    bit_and,
    bit_or,
    bit_xor,
    // Failures.
    trap,
    stack_overflow,
    bad_call,
    illegal_instruction,
    split_warp,
};

// An instruction that may call on the engine. Its texts are offsets into KernelCode::text.
struct Site {
    SiteKind kind;
    Space space;
    uint32_t element_size;
    uint32_t element_count;
    uint32_t window;
    uint32_t instruction;
    uint32_t note;   // The name of the function called, or the reason for a failure.
    uint32_t stack;  // A line for each frame, innermost first: function, file and line, with tabs between.
};

enum class OriginKind : uint32_t {
    unknown,
    parameter,  // The pointer at this offset in the parameters.
    symbol,
    parameters,  // The parameter space itself.
};

// Where the addresses that use a window come from.
struct Origin {
    OriginKind kind;
    uint32_t number;
    uint32_t writes;
    uint32_t alignment;  // What generated code takes for granted of the pointer.
};

// Device addresses that are known to be good. With an unknown origin, it follows the last allocation that was hit.
struct Window {
    uint64_t low;
    uint64_t size;
    uint64_t to_host;  // What to add to a device address.
};

enum class ProbeKind : uint32_t {
    begin,
    access,   // Before it. Block::addresses has the addresses, and Block::data what a store will write.
    acquire,  // After a strong read, with Block::addresses again.
    fence,
    meet,    // Before a meeting within warps. Block::data has each lane's members.
    arrive,  // Before a plain __syncthreads,
    resume,  // and after it.
};

// A place where checked code calls the checker, with what the compiler knows of it.
struct Probe {
    ProbeKind kind;
    uint32_t site;
    uint32_t group;          // This many probes from here on are told of at once,
    uint32_t offset;         // each at a signed distance from the addresses.
    uint32_t switch_number;  // The call is skipped while this byte of Block::switches is zero. Number 0 is no switch.
    uint32_t strong;         // An atomic or a flag; or a barrier that all threads must reach at the same place.
    uint32_t releases;
    uint32_t within_block;  // Its scope.
    uint32_t race_free;     // Nothing can write what it reads between the barriers on either side.
    uint32_t floating;
    uint32_t variable;       // The shared or local variable that the address came from,
    uint32_t variable_size;  // if this is not 0.
    uint32_t used;           // A bit for each loaded byte that is computed with,
    uint32_t exported;       // and for each that is copied to global memory.
    uint32_t source;         // One more than the probe of the load that a store copies,
    uint32_t source_start;   // and the first of its bytes.
    uint32_t tail;           // If not 0, it pairs a barrier with the writes that follow where paths join after it.
};

// What a strand is waiting for. Zero is a strand that has finished.
constexpr uint64_t kWaitReady = 1;
constexpr uint64_t kWaitBarrier = 2;  // A plain __syncthreads.
constexpr uint64_t kWaitYield = 4;
constexpr uint64_t kWaitMeeting = 8;
constexpr uint64_t kWaitForked = 16;  // Only in Block::pending: some gang has several strands.

// Lanes of one gang that stopped together. Their live scalars follow, 8 bytes each; vectors are in the gang's frame.
struct Strand {
    uint64_t mask[kMaskWords];
    uint32_t wait;
    uint32_t resume;
    uint64_t gang;
};

struct ResumePoint {
    uint64_t site;
    uint64_t live_scalars;  // A bit for each of the first 64.
};

// A block in progress.
struct Block {
    // Constant while generated code runs.
    const void* services;
    const void* parameters;
    const uint64_t* symbols;
    const void* stop;  // A byte that is set when the launch must end.
    void* shared;      // Shared address 0.
    void* local;       // For each gang, word by word, then lane by lane.
    void* frames;
    Strand* strands;
    Window* windows;
    const uint8_t* switches;
    uint64_t grid_id;
    uint64_t grid_workspace;
    uint32_t nctaid_x;
    uint32_t nctaid_y;
    uint32_t nctaid_z;
    uint32_t ntid_x;
    uint32_t ntid_y;
    uint32_t ntid_z;
    uint32_t cluster_x;
    uint32_t cluster_y;
    uint32_t cluster_z;
    uint32_t explicit_cluster;
    uint32_t multiprocessors;
    uint32_t dynamic_shared;
    uint32_t local_size;
    uint32_t stack_size;
    uint32_t threads;
    uint32_t gangs;
    uint32_t ctaid_y;
    uint32_t ctaid_z;
    uint32_t end_x;  // Generated code goes on to the next block along x, up to here, whenever one ends.

    uint32_t ctaid_x;
    uint32_t gang;
    uint32_t strand_count;
    uint32_t pending;             // Wait flags that the engine adds to a round's; they bring control back to it.
    uint32_t progressed;          // Set when lanes newly come to wait in a spin.
    uint32_t absent[kWarpSlots];  // Each warp's lanes that have exited, or never were.
    uint32_t tid_x[kThreadSlots];
    uint32_t tid_y[kThreadSlots];
    uint32_t tid_z[kThreadSlots];

    // The mailbox: what each thread brings to a meeting, and takes away.
    uint32_t members[kThreadSlots];
    uint32_t sources[kThreadSlots];
    uint64_t values[kThreadSlots];
    uint32_t results[kThreadSlots];

    // The operands of a service.
    uint64_t mask[kMaskWords];
    uint64_t addresses[kMaxLanes];
    uint8_t data[kDataBytes];  // Element by element, then lane by lane.
};

// Services work on the lanes in Block::mask, and throw Fault.
using Service = void (*)(Block* block, uint32_t site);
using CallService = void (*)(Block* block, uint32_t site, uint32_t lane, uint64_t function, void* in, void* out);
using ForkService = Strand* (*)(Block* block, Strand* strand);
using ClockService = uint64_t (*)();

struct Services {
    Service access;     // Loads or stores Block::data.
    Service translate;  // Turns Block::addresses into host addresses.
    Service fail;       // Never returns. A failure's value is in Block::addresses.
    Service observe;    // Takes a probe, not a site.
    CallService call;
    ForkService fork;
    ClockService clock;
};

// Starts blocks if `release` is 0; else resumes the strands that wait for one of its flags.
// Returns the flags of the strands that are left in the current block; 0 when the blocks up to end_x are done.
using Entry = uint32_t (*)(Block* block, uint32_t release);

// The symbol `cudaemu_kernel` of a compiled variant.
struct KernelCode {
    Entry run;
    const Site* sites;
    const Origin* origins;
    const ResumePoint* resume_points;
    const Probe* probes;
    const char* text;
    uint32_t probe_count;
    uint32_t variables;   // Text, in checked code: a line for each shared variable, with its address, size and name.
    uint32_t candidates;  // Text: other variants worth trying, likeliest first, with spaces between.
    uint32_t operations;  // A measure of the time that compiling takes.
    uint32_t lanes;
    uint32_t lanes_per_block;  // Fewer than `lanes` if a gang spans neighbouring blocks.
    uint32_t window_count;
    uint32_t strand_size;
    uint32_t frame_size;
    uint32_t shared_begin;
    uint32_t shared_end;
    uint32_t local_size;
    uint32_t stack_ratio;
    uint32_t flushes_subnormals;
    uint64_t loop_parameters;  // A bit for each word of the parameters that the end of a loop depends on.
    uint32_t loop_constant;    // The largest constant that one does.
    uint32_t loop_depth;
    uint32_t polls;       // Whether it may wait for other blocks.
    uint32_t reads_tids;  // Whether it needs Block::tid_x, _y and _z.
};

}  // namespace cudaemu::engine::abi
