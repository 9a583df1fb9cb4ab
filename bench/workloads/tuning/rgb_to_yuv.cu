// Packed 8-bit RGB to three planes, in fixed point.
extern "C" __global__ void rgb_to_yuv(const unsigned char* rgb, unsigned char* yuv, int width, int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) {
        int i = y * width + x;
        int r = rgb[3 * i], g = rgb[3 * i + 1], b = rgb[3 * i + 2];
        yuv[i] = ((66 * r + 129 * g + 25 * b + 128) >> 8) + 16;
        yuv[width * height + i] = ((-38 * r - 74 * g + 112 * b + 128) >> 8) + 128;
        yuv[2 * width * height + i] = ((112 * r - 94 * g - 18 * b + 128) >> 8) + 128;
    }
}
