#include "runtime/image.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/wire.h"

namespace cudaemu {
namespace {

constexpr std::string_view kWrapperMagic = "\xb1\x43\x62\x46", kFatbinMagic = "\x50\xed\x55\xba", kElfMagic = ELFMAG;
constexpr std::string_view kBundleMagic =
    "\x7f"
    "cudaemu";
constexpr uint64_t kMaxImageSize = uint64_t{1} << 31;

// What nvcc puts in a program.
struct Wrapper {
    static constexpr int32_t kLinked = 2;

    int32_t magic, version;
    const char* fatbin;
    const char* const* units;  // If linked: the fatbin of each file, then null.
};

struct FatbinHeader {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

template <class T>
T read_as(const char* data) {
    T value;
    std::memcpy(&value, data, sizeof value);
    return value;
}

// It stops at the first difference, so it never reads past the end of a short text.
bool starts_with(const char* data, std::string_view magic) {
    return std::strncmp(data, magic.data(), magic.size()) == 0;
}

uint64_t end_of(uint64_t offset, uint64_t size) {
    require(offset <= kMaxImageSize && size <= kMaxImageSize - offset, cudaErrorInvalidKernelImage,
            "invalid image: the device code is damaged, or larger than 2 GiB");
    return offset + size;
}

uint64_t elf_size(const char* data) {
    const auto header = read_as<Elf64_Ehdr>(data);
    require(header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_shentsize == sizeof(Elf64_Shdr),
            cudaErrorInvalidKernelImage, "invalid image: the device code is not a 64-bit ELF file");
    uint64_t size = end_of(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    for (unsigned index = 0; index < header.e_shnum; index++) {
        const auto section = read_as<Elf64_Shdr>(data + header.e_shoff + index * sizeof(Elf64_Shdr));
        if (section.sh_type == SHT_PROGBITS || section.sh_type == SHT_STRTAB)
            size = std::max(size, end_of(section.sh_offset, section.sh_size));
    }
    return size;
}

std::string read_piece(const char* data) {
    if (starts_with(data, kFatbinMagic)) {
        const auto header = read_as<FatbinHeader>(data);
        return {data, end_of(header.header_size, header.size)};
    }
    return starts_with(data, kElfMagic) ? std::string(data, elf_size(data)) : std::string(data);
}

}  // namespace

Image read_image(const void* image) {
    const char* data = &deref(static_cast<const char*>(image));
    if (starts_with(data, kBundleMagic))
        return image_from_bytes({data, end_of(kBundleMagic.size() + 8, read_as<uint64_t>(data + kBundleMagic.size()))});
    if (!starts_with(data, kWrapperMagic)) return {{read_piece(data)}};
    const auto wrapper = read_as<Wrapper>(data);
    if (wrapper.version != Wrapper::kLinked) return {{read_piece(wrapper.fatbin)}};
    Image linked{{}, true};
    for (const char* const* unit = wrapper.units; *unit; unit++) linked.pieces.push_back(read_piece(*unit));
    return linked;
}

Image image_from_bytes(std::string_view bytes) {
    if (!bytes.starts_with(kBundleMagic)) return {{std::string(bytes)}};
    Image linked{{}, true};
    try {
        wire::Reader pieces(wire::Reader(bytes.substr(kBundleMagic.size())).text());
        while (!pieces.empty()) linked.pieces.emplace_back(pieces.text());
    } catch (const std::runtime_error&) {
        throw Error(cudaErrorInvalidKernelImage, "invalid image: the linked device code is cut short");
    }
    return linked;
}

std::string bundle(const std::vector<std::string>& pieces) {
    std::string bytes(kBundleMagic);
    wire::append(bytes, wire::encode({pieces.begin(), pieces.end()}));
    return bytes;
}

Image read_image_file(const char* path) {
    const std::optional<std::string> bytes = read_file(&deref(path));
    if (!bytes) throw Error(cudaErrorFileNotFound, std::string("cannot read the file ") + path);
    return image_from_bytes(*bytes);
}

}  // namespace cudaemu
