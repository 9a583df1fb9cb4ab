__kernel void kmeans_assign(__global const float* points, __global const float* centres, __global int* labels, int n,
                            int k, int features)
{
    long i = get_global_id(0);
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
