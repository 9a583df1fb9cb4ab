// A radix-2 Stockham FFT of 256 complex points in shared memory, one transform to a block of 128 threads.
#define POINTS 256

extern "C" __global__ void fft_shared(const float2* in, float2* out)
{
    __shared__ float re[2][POINTS], im[2][POINTS];
    int tid = threadIdx.x;
    for (int i = tid; i < POINTS; i += POINTS / 2) {
        float2 value = in[blockIdx.x * POINTS + i];
        re[0][i] = value.x;
        im[0][i] = value.y;
    }
    __syncthreads();

    int from = 0;
    for (int span = 1; span < POINTS; span *= 2) {
        int k = tid & (span - 1);
        float angle = -3.14159265f * k / span;
        float c = cosf(angle), s = sinf(angle);
        float odd_re = re[from][tid + POINTS / 2], odd_im = im[from][tid + POINTS / 2];
        float turned_re = c * odd_re - s * odd_im, turned_im = s * odd_re + c * odd_im;
        float even_re = re[from][tid], even_im = im[from][tid];
        int to = 2 * tid - k;
        from ^= 1;
        re[from][to] = even_re + turned_re;
        im[from][to] = even_im + turned_im;
        re[from][to + span] = even_re - turned_re;
        im[from][to + span] = even_im - turned_im;
        __syncthreads();
    }
    for (int i = tid; i < POINTS; i += POINTS / 2)
        out[blockIdx.x * POINTS + i] = make_float2(re[from][i], im[from][i]);
}
