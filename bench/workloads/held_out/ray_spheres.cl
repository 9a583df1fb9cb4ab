typedef struct {
    float x, y, z, radius;
    float red, green, blue;
} Sphere;

typedef struct {
    uchar red, green, blue, alpha;
} Pixel;

__kernel void ray_spheres(__global const Sphere* spheres, int count, __global Pixel* image, int width, int height)
{
    long x = get_global_id(0);
    long y = get_global_id(1);
    if (x >= width || y >= height)
        return;
    float u = (float)(int)x / width, v = (float)(int)y / height;
    float nearest = -1e30f, red = 0.0f, green = 0.0f, blue = 0.0f;
    for (int k = 0; k < count; k++) {
        Sphere s = spheres[k];
        float inside = s.radius * s.radius - (u - s.x) * (u - s.x) - (v - s.y) * (v - s.y);
        if (inside > 0.0f) {
            float rise = sqrt(inside);
            if (s.z + rise > nearest) {
                float shade = rise / s.radius;
                nearest = s.z + rise;
                red = s.red * shade;
                green = s.green * shade;
                blue = s.blue * shade;
            }
        }
    }
    Pixel pixel = {(uchar)(255.0f * red), (uchar)(255.0f * green), (uchar)(255.0f * blue), 255};
    image[y * width + x] = pixel;
}
