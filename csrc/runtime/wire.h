// How the runtime and the compiler spell what they tell each other. cudaemu/compiler/wire.py describes it.
#pragma once

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace cudaemu::wire {

inline void append(std::string& message, std::string_view text) {
    const uint64_t size = text.size();
    message.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
}

inline std::string encode(const std::vector<std::string_view>& texts) {
    std::string message;
    for (std::string_view text : texts) append(message, text);
    return message;
}

class Reader {
  public:
    explicit Reader(std::string_view message) : rest_(message) {}

    bool empty() const { return rest_.empty(); }

    uint64_t number() {
        uint64_t value;
        std::memcpy(&value, take(sizeof value).data(), sizeof value);
        return value;
    }

    std::string_view text() { return take(number()); }

    // Calls `read_item` for each item of a list.
    template <class ReadItem>
    void list(ReadItem read_item) {
        for (uint64_t left = number(); left > 0; left--) read_item();
    }

  private:
    std::string_view take(uint64_t size) {
        if (size > rest_.size()) throw std::runtime_error("a message from the compiler is cut short");
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }

    std::string_view rest_;
};

}  // namespace cudaemu::wire
