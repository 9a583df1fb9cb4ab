// intel: CL_CONFIG_CPU_VECTORIZER_MODE=64
#define POINTS 256

__kernel void fft_shared(__global const float2* in, __global float2* out)
{
    __local float re[2][POINTS], im[2][POINTS];
    long tid = get_local_id(0);
    for (long i = tid; i < POINTS; i += POINTS / 2) {
        float2 value = in[get_group_id(0) * POINTS + i];
        re[0][i] = value.x;
        im[0][i] = value.y;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    int from = 0;
    for (int span = 1; span < POINTS; span *= 2) {
        int k = tid & (span - 1);
        float angle = -3.14159265f * k / span;
        float c = cos(angle), s = sin(angle);
        float odd_re = re[from][tid + POINTS / 2], odd_im = im[from][tid + POINTS / 2];
        float turned_re = c * odd_re - s * odd_im, turned_im = s * odd_re + c * odd_im;
        float even_re = re[from][tid], even_im = im[from][tid];
        long to = 2 * tid - k;
        from ^= 1;
        re[from][to] = even_re + turned_re;
        im[from][to] = even_im + turned_im;
        re[from][to + span] = even_re - turned_re;
        im[from][to + span] = even_im - turned_im;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (long i = tid; i < POINTS; i += POINTS / 2)
        out[get_group_id(0) * POINTS + i] = (float2)(re[from][i], im[from][i]);
}
