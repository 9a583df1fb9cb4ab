#include "runtime/digest.h"

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace cudaemu {
namespace {

using State = std::array<uint64_t, 8>;

constexpr size_t kBlockSize = 128;
constexpr State kInitial = {0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
                            0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};

// The order in which each round takes the block's words: one hexadecimal digit each, from the left.
constexpr std::array<uint64_t, 10> kSchedule = {
    0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194, 0x7931dcbe265a40f8, 0x905724afe1bc683d,
    0x2c6a0b834d75fe19, 0xc51fed4a0763928b, 0xdb7ec13950f4862a, 0x6fe9b308c2d714a5, 0xa2847615fb9e3cd0};

void compress(State& state, std::string_view block, uint64_t consumed, bool last) {
    uint64_t words[16] = {}, v[16];
    block.copy(reinterpret_cast<char*>(words), sizeof words);
    std::memcpy(v, state.data(), sizeof state);
    std::memcpy(v + 8, kInitial.data(), sizeof kInitial);
    v[12] ^= consumed;
    if (last) v[14] = ~v[14];
#pragma GCC unroll 12
    for (int round = 0; round < 12; round++) {
#pragma GCC unroll 8
        for (int step = 0; step < 8; step++) {
            const int diagonal = step / 4;
            uint64_t &a = v[step % 4], &b = v[4 + (step + diagonal) % 4];
            uint64_t &c = v[8 + (step + 2 * diagonal) % 4], &d = v[12 + (step + 3 * diagonal) % 4];
            const uint64_t pair = kSchedule[round % 10] >> (56 - 8 * step);
            a += b + words[pair >> 4 & 15];
            c += d = std::rotr(d ^ a, 32);
            b = std::rotr(b ^ c, 24);
            a += b + words[pair & 15];
            c += d = std::rotr(d ^ a, 16);
            b = std::rotr(b ^ c, 63);
        }
    }
    for (int i = 0; i < 8; i++) state[i] ^= v[i] ^ v[i + 8];
}

}  // namespace

std::string digest(std::string_view bytes) {
    State state = kInitial;
    state[0] ^= 0x01010000 | kDigestLength / 2;
    size_t done = 0;
    for (; bytes.size() - done > kBlockSize; done += kBlockSize)
        compress(state, bytes.substr(done, kBlockSize), done + kBlockSize, false);
    compress(state, bytes.substr(done), bytes.size(), true);

    std::string text;
    for (size_t i = 0; i < kDigestLength; i++) text += "0123456789abcdef"[state[i / 16] >> (i % 16 ^ 1) * 4 & 15];
    return text;
}

}  // namespace cudaemu
