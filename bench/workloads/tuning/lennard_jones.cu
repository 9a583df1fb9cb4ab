// Forces in double precision from neighbour lists, which are stored one neighbour to a row.
extern "C" __global__ void lennard_jones(const double* x, const double* y, const double* z, const int* neighbours,
                                         double* force, int n, int count, double cutoff2)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    double xi = x[i], yi = y[i], zi = z[i], fx = 0.0, fy = 0.0, fz = 0.0;
    for (int k = 0; k < count; k++) {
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
