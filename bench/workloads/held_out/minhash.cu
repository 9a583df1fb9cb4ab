// The MinHash signature of each document: a block to a document, a thread to a hash function.
__device__ unsigned long long scramble(unsigned long long z)
{
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ull;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebull;
    return z ^ (z >> 31);
}

extern "C" __global__ void minhash(const unsigned* tokens, const int* starts, const unsigned long long* seeds,
                                   unsigned* signatures)
{
    unsigned long long seed = seeds[threadIdx.x];
    unsigned least = 0xffffffffu;
    for (int t = starts[blockIdx.x]; t < starts[blockIdx.x + 1]; t++)
        least = min(least, (unsigned)(scramble(seed + tokens[t]) >> 32));
    signatures[blockIdx.x * blockDim.x + threadIdx.x] = least;
}
