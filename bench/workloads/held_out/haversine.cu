// Great-circle distances in double precision, in a grid-stride loop.
extern "C" __global__ void haversine(const double* latitude, const double* longitude, double* distance, int n,
                                     double from_latitude, double from_longitude)
{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        double north = sin(0.5 * (latitude[i] - from_latitude));
        double east = sin(0.5 * (longitude[i] - from_longitude));
        double a = north * north + cos(from_latitude) * cos(latitude[i]) * east * east;
        distance[i] = 2.0 * 6371.0 * asin(sqrt(a));
    }
}
