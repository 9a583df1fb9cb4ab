__kernel void lennard_jones(__global const double* x, __global const double* y, __global const double* z,
                            __global const int* neighbours, __global double* force, int n, int count, double cutoff2)
{
    long i = get_global_id(0);
    if (i >= n)
        return;
    double xi = x[i], yi = y[i], zi = z[i], fx = 0.0, fy = 0.0, fz = 0.0;
    for (long k = 0; k < count; k++) {
        int j = neighbours[k * n + i];
        double dx = xi - x[j], dy = yi - y[j], dz = zi - z[j];
        double r2 = dx * dx + dy * dy + dz * dz;
        if (r2 < cutoff2) {
            double inverse2 = 1.0 / r2;
            double inverse6 = inverse2 * inverse2 * inverse2;
            double scale = inverse2 * inverse6 * (48.0 * inverse6 - 24.0);
            fx += dx * scale;
            fy += dy * scale;
            fz += dz * scale;
        }
    }
    force[i] = fx;
    force[n + i] = fy;
    force[2 * n + i] = fz;
}
