// One generation on a torus, through a shared tile with a halo that the block loads in a strided loop.
#define TILE_X 32
#define TILE_Y 6

extern "C" __global__ void game_of_life(const unsigned char* in, unsigned char* out, int width, int height)
{
    __shared__ unsigned char tile[TILE_Y + 2][TILE_X + 2];
    int tx = threadIdx.x, ty = threadIdx.y;
    int left = blockIdx.x * TILE_X, top = blockIdx.y * TILE_Y;
    for (int row = ty; row < TILE_Y + 2; row += TILE_Y) {
        for (int col = tx; col < TILE_X + 2; col += TILE_X) {
            int x = (left + col - 1 + width) % width, y = (top + row - 1 + height) % height;
            tile[row][col] = in[y * width + x];
        }
    }
    __syncthreads();

    if (left + tx < width && top + ty < height) {
        int alive = tile[ty + 1][tx + 1], around = -alive;
        for (int dy = 0; dy < 3; dy++)
            for (int dx = 0; dx < 3; dx++)
                around += tile[ty + dy][tx + dx];
        out[(top + ty) * width + left + tx] = around == 3 || (alive && around == 2);
    }
}
