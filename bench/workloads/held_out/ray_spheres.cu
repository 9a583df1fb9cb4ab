// Casts parallel rays at an array of spheres, and writes the nearest one's shaded colour.
struct Sphere {
    float x, y, z, radius;
    float red, green, blue;
};

struct Pixel {
    unsigned char red, green, blue, alpha;
};

extern "C" __global__ void ray_spheres(const Sphere* spheres, int count, Pixel* image, int width, int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height)
        return;
    float u = (float)x / width, v = (float)y / height;
    float nearest = -1e30f, red = 0.0f, green = 0.0f, blue = 0.0f;
    for (int k = 0; k < count; k++) {
        Sphere s = spheres[k];
        float inside = s.radius * s.radius - (u - s.x) * (u - s.x) - (v - s.y) * (v - s.y);
        if (inside > 0.0f) {
            float rise = sqrtf(inside);
            if (s.z + rise > nearest) {
                float shade = rise / s.radius;
                nearest = s.z + rise;
                red = s.red * shade;
                green = s.green * shade;
                blue = s.blue * shade;
            }
        }
    }
    Pixel pixel = {(unsigned char)(255.0f * red), (unsigned char)(255.0f * green), (unsigned char)(255.0f * blue), 255};
    image[y * width + x] = pixel;
}
