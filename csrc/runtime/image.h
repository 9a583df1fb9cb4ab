// Device code as programs hand it over: PTX text, a fatbin or a cubin. cudaemu/binary/ finds the PTX inside.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cudaemu {

struct Image {
    std::vector<std::string> pieces;  // They are linked together.
    bool relocatable = false;         // Whether a GPU would have linked them, even if there is only one.
    bool checked = false;             // A compiler has just made this PTX, so ptxas need not check it.
};

// Copies what a C program points to, whose size only its contents tell.
Image read_image(const void* data);

// The same, where the size is known.
Image image_from_bytes(std::string_view bytes);

// One block of bytes that read_image turns into the same pieces again, to be linked.
std::string bundle(const std::vector<std::string>& pieces);

// The contents of a file. Throws cudaErrorFileNotFound.
Image read_image_file(const char* path);

}  // namespace cudaemu
