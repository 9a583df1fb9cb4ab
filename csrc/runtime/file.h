// The few file operations that the runtime needs.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace cudaemu {

// Owns a file descriptor, which is negative if opening failed.
class File {
  public:
    explicit File(int descriptor = -1) : descriptor_(descriptor) {}
    File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
    File& operator=(File other) noexcept {
        std::swap(descriptor_, other.descriptor_);
        return *this;
    }
    ~File();

    explicit operator bool() const { return descriptor_ >= 0; }
    int descriptor() const { return descriptor_; }

    // False unless all of the bytes were moved.
    bool read(void* to, size_t size) const;
    bool write(std::string_view bytes) const;

  private:
    int descriptor_;
};

// Empty unless `path` is a regular file that can be read.
std::optional<std::string> read_file(const std::string& path);

}  // namespace cudaemu
