// Looks keys up in an open-addressed table with linear probing. Key 0 marks an empty slot.
__device__ unsigned scramble(unsigned key)
{
    key = (key ^ (key >> 16)) * 0x85ebca6bu;
    key = (key ^ (key >> 13)) * 0xc2b2ae35u;
    return key ^ (key >> 16);
}

extern "C" __global__ void hash_lookup(const unsigned* keys, const int* values, unsigned mask, const unsigned* queries,
                                       int* answers, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    unsigned key = queries[i];
    unsigned slot = scramble(key) & mask;
    while (keys[slot] != key && keys[slot] != 0)
        slot = (slot + 1) & mask;
    answers[i] = keys[slot] == key ? values[slot] : -1;
}
