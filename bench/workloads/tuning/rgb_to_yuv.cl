// intel: CL_CONFIG_CPU_VECTORIZER_MODE=32
// intel: DPCPP_CPU_SCHEDULE=static
__kernel void rgb_to_yuv(__global const uchar* rgb, __global uchar* yuv, int width, int height)
{
    long x = get_global_id(0);
    long y = get_global_id(1);
    if (x < width && y < height) {
        long i = y * width + x;
        int r = rgb[3 * i], g = rgb[3 * i + 1], b = rgb[3 * i + 2];
        yuv[i] = ((66 * r + 129 * g + 25 * b + 128) >> 8) + 16;
        yuv[width * height + i] = ((-38 * r - 74 * g + 112 * b + 128) >> 8) + 128;
        yuv[2 * width * height + i] = ((112 * r - 94 * g - 18 * b + 128) >> 8) + 128;
    }
}
