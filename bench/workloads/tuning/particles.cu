// Moves an array of structures under gravity and drag. Particles bounce off the floor.
struct Particle {
    float x, y, z;
    float vx, vy, vz;
    float mass;
};

extern "C" __global__ void particles(Particle* all, int n, float dt, float drag)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    Particle p = all[i];
    float keep = 1.0f - dt * drag * sqrtf(p.vx * p.vx + p.vy * p.vy + p.vz * p.vz) / p.mass;
    p.vx *= keep;
    p.vy *= keep;
    p.vz = p.vz * keep - 9.81f * dt;
    p.x += p.vx * dt;
    p.y += p.vy * dt;
    p.z += p.vz * dt;
    if (p.z < 0.0f) {
        p.z = -p.z;
        p.vz *= -0.5f;
    }
    all[i] = p;
}
