ulong scramble(ulong z)
{
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ul;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebul;
    return z ^ (z >> 31);
}

__kernel void minhash(__global const uint* tokens, __global const int* starts, __global const ulong* seeds,
                      __global uint* signatures)
{
    ulong seed = seeds[get_local_id(0)];
    uint least = 0xffffffffu;
    for (long t = starts[get_group_id(0)]; t < starts[get_group_id(0) + 1]; t++)
        least = min(least, (uint)(scramble(seed + tokens[t]) >> 32));
    signatures[get_global_id(0)] = least;
}
