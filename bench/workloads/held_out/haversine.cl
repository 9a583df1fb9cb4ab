// intel: CL_CONFIG_CPU_VECTORIZER_MODE=8
__kernel void haversine(__global const double* latitude, __global const double* longitude, __global double* distance,
                        int n, double from_latitude, double from_longitude)
{
    for (long i = get_global_id(0); i < n; i += get_global_size(0)) {
        double north = sin(0.5 * (latitude[i] - from_latitude));
        double east = sin(0.5 * (longitude[i] - from_longitude));
        double a = north * north + cos(from_latitude) * cos(latitude[i]) * east * east;
        distance[i] = 2.0 * 6371.0 * asin(sqrt(a));
    }
}
