#define TILE_X 32
#define TILE_Y 6

__kernel void game_of_life(__global const uchar* in, __global uchar* out, int width, int height)
{
    __local uchar tile[TILE_Y + 2][TILE_X + 2];
    long tx = get_local_id(0), ty = get_local_id(1);
    int left = get_group_id(0) * TILE_X, top = get_group_id(1) * TILE_Y;
    for (long row = ty; row < TILE_Y + 2; row += TILE_Y) {
        for (long col = tx; col < TILE_X + 2; col += TILE_X) {
            int x = (left + (int)col - 1 + width) % width, y = (top + (int)row - 1 + height) % height;
            tile[row][col] = in[y * width + x];
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (left + tx < width && top + ty < height) {
        int alive = tile[ty + 1][tx + 1], around = -alive;
        for (int dy = 0; dy < 3; dy++)
            for (int dx = 0; dx < 3; dx++)
                around += tile[ty + dy][tx + dx];
        out[(top + ty) * width + left + tx] = around == 3 || (alive && around == 2);
    }
}
