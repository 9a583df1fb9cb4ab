// Marks where a pattern starts in a text. Most threads give up after a letter or two.
extern "C" __global__ void text_search(const unsigned char* text, int n, const unsigned char* pattern, int length,
                                       unsigned char* found, int* total)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i > n - length)
        return;
    int k = 0;
    while (k < length && text[i + k] == pattern[k])
        k++;
    found[i] = k == length;
    if (k == length)
        atomicAdd(total, 1);
}
