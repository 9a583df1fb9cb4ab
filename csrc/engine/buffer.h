// Scratch memory that only grows, and costs nothing until it is touched.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>

namespace cudaemu::engine {

class Buffer {
  public:
    Buffer() = default;
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() { release(); }

    // Growing loses the contents.
    std::byte* reserve(size_t size) {
        if (size <= size_) return data_;
        release();
        void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED) throw std::bad_alloc();
        size_ = size;
        return data_ = static_cast<std::byte*>(memory);
    }

  private:
    void release() {
        if (data_) munmap(data_, size_);
        data_ = nullptr;
        size_ = 0;
    }

    std::byte* data_ = nullptr;
    size_t size_ = 0;
};

}  // namespace cudaemu::engine
