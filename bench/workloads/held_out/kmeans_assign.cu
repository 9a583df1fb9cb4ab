// The nearest centre of each point. Points are rows of a few features.
extern "C" __global__ void kmeans_assign(const float* points, const float* centres, int* labels, int n, int k,
                                         int features)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    float nearest = 1e30f;
    int label = 0;
    for (int centre = 0; centre < k; centre++) {
        float distance = 0.0f;
        for (int f = 0; f < features; f++) {
            float apart = points[i * features + f] - centres[centre * features + f];
            distance += apart * apart;
        }
        if (distance < nearest) {
            nearest = distance;
            label = centre;
        }
    }
    labels[i] = label;
}
