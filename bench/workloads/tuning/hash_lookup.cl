// intel: CL_CONFIG_CPU_VECTORIZER_MODE=64
uint scramble(uint key)
{
    key = (key ^ (key >> 16)) * 0x85ebca6bu;
    key = (key ^ (key >> 13)) * 0xc2b2ae35u;
    return key ^ (key >> 16);
}

__kernel void hash_lookup(__global const uint* keys, __global const int* values, uint mask,
                          __global const uint* queries, __global int* answers, int n)
{
    long i = get_global_id(0);
    if (i >= n)
        return;
    uint key = queries[i];
    uint slot = scramble(key) & mask;
    while (keys[slot] != key && keys[slot] != 0)
        slot = (slot + 1) & mask;
    answers[i] = keys[slot] == key ? values[slot] : -1;
}
