// Copies and fills, of up to three dimensions.
#pragma once

#include <cstdint>

#include "runtime/command.h"

namespace cudaemu {

class Stream;

// Numbered as cudaMemcpyKind is.
enum class Direction : int { host_to_host, host_to_device, device_to_host, device_to_device, inferred };

// In bytes, rows and slices.
struct Extent {
    uint64_t width = 0, height = 1, depth = 1;

    bool empty() const { return width == 0 || height == 0 || depth == 0; }
};

// The first byte of a box, and the distances between its rows and between its slices.
struct Place {
    uint64_t address = 0;
    uint64_t pitch = 0;
    uint64_t slice_pitch = 0;
};

struct Copy {
    Place to, from;
    Extent extent;
    Direction direction = Direction::inferred;
};

struct Fill {
    Place to;
    Extent extent;
    uint32_t value = 0;
    unsigned element_size = 1;  // 1, 2 or 4.
};

// With the checks of cudaMemcpy2D.
Copy rectangle_copy(Place to, Place from, uint64_t width, uint64_t height, Direction direction);

// In bytes, rows and slices.
struct Position {
    uint64_t x = 0, y = 0, z = 0;
};

// The box at `position` in a volume whose slices have `rows` rows, with the checks of cudaMemcpy3D.
Place box_in(uint64_t address, uint64_t pitch, uint64_t rows, Position position, Extent extent);

// Whether the call is cudaMemcpy or cudaMemcpyAsync. Either way, pageable memory is free to reuse when it returns.
enum class Mode { synchronous, asynchronous };

void copy(Stream& stream, const Copy& copy, Mode mode);
void fill(Stream& stream, const Fill& fill, Mode mode);

inline void copy(Stream& stream, uint64_t to, uint64_t from, uint64_t size, Direction direction, Mode mode) {
    copy(stream, Copy{{to}, {from}, {size}, direction}, mode);
}

// For graph nodes.
CommandPtr make_copy(const Copy& copy);
CommandPtr make_fill(const Fill& fill);
const Copy& copy_of(const Command& command);
const Fill& fill_of(const Command& command);

}  // namespace cudaemu
