// intel: CL_CONFIG_CPU_VECTORIZER_MODE=64
__kernel void text_search(__global const uchar* text, int n, __global const uchar* pattern, int length,
                          __global uchar* found, __global int* total)
{
    long i = get_global_id(0);
    if (i > n - length)
        return;
    int k = 0;
    while (k < length && text[i + k] == pattern[k])
        k++;
    found[i] = k == length;
    if (k == length)
        atomic_add(total, 1);
}
