// intel: CL_CONFIG_CPU_VECTORIZER_MODE=1
typedef struct {
    float x, y, z;
    float vx, vy, vz;
    float mass;
} Particle;

__kernel void particles(__global Particle* all, int n, float dt, float drag)
{
    long i = get_global_id(0);
    if (i >= n)
        return;
    Particle p = all[i];
    float keep = 1.0f - dt * drag * sqrt(p.vx * p.vx + p.vy * p.vy + p.vz * p.vz) / p.mass;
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
