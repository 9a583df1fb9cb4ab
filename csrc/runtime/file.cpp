#include "runtime/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace cudaemu {

File::~File() {
    if (descriptor_ >= 0) close(descriptor_);
}

bool File::read(void* to, size_t size) const {
    for (size_t done = 0; done < size;) {
        const ssize_t count = ::read(descriptor_, static_cast<char*>(to) + done, size - done);
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) return false;
        done += count;
    }
    return true;
}

bool File::write(std::string_view bytes) const {
    while (!bytes.empty()) {
        const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) return false;
        bytes.remove_prefix(count);
    }
    return true;
}

std::optional<std::string> read_file(const std::string& path) {
    const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status;
    if (!file || fstat(file.descriptor(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    std::string bytes(status.st_size, '\0');
    if (!file.read(bytes.data(), bytes.size())) return std::nullopt;
    return bytes;
}

}  // namespace cudaemu
