#include "physics.h"

#include <math.h>
#include <string.h>

void physics_drive(struct physics *physics)
{
    if (physics->kind < PHYSICS_OPTICAL)
        return;
    double *delayed = &physics->loop[physics->loop_at];
    const double modulated = sin(0.45 * *delayed + 0.4 * physics->level + 0.1);
    physics->light += 0.95 * (modulated - physics->light); /* the detector's bandwidth */
    *delayed = physics->light;
    physics->loop_at = (physics->loop_at + 1) % physics->delay;
    physics->sum = 0.985 * physics->sum + sin(M_PI_2 * physics->weight + 0.05) * physics->light;
}

static void step_ring(struct physics *physics, size_t nodes)
{
    double before = physics->wrapped;
    physics->wrapped = physics->nodes[nodes - 1];
    for (size_t i = 0; i < nodes; i++) {
        const double mask = sin((double)((i + 1) * (i + 1))), old = physics->nodes[i];
        physics->nodes[i] = sin(0.5 * before + 0.4 * mask * physics->level + 0.1);
        before = old;
    }
}

void physics_sample(struct physics *physics, uint64_t tick, size_t voltages, int64_t *codes)
{
    if (physics->kind == PHYSICS_TABLE) {
        const size_t row = tick % (physics->table_size / voltages);
        memcpy(codes, physics->table + row * voltages, voltages * sizeof *codes);
        return;
    }
    if (physics->kind == PHYSICS_RING) {
        step_ring(physics, voltages - 1);
        physics->nodes[voltages - 1] = physics->level;
    }
    for (size_t i = 0; i < voltages; i++)
        codes[i] = llrint(physics->full_scale *
                          (physics->kind == PHYSICS_RING ? physics->nodes[i] : -physics->light));
    if (physics->kind == PHYSICS_LAYER && voltages > 1)
        codes[1] = llrint(physics->full_scale * tanh(0.25 * physics->sum));
}
