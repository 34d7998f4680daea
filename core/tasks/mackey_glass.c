/* dx/dt = 0.2 x(t - tau) / (1 + x(t - tau)^10) - 0.1 x(t)
 *
 * The first term is known a whole delay in advance, so each step decays x exactly and adds that
 * term by the trapezoidal rule. */
#include <math.h>

#include "core/memory.h"
#include "core/tasks/flow.h"

struct mackey_glass {
    struct flow flow;
    size_t steps_a_frame, delay_steps, oldest;
    double decay, x;
    double forcing[]; /* a ring of the first term, from now until a delay ahead */
};

static double forcing_from(double x)
{
    const double square = x * x, fourth = square * square;
    return 0.2 * x / (1 + fourth * fourth * square);
}

static void integrate(struct mackey_glass *system, size_t steps)
{
    const double decay = system->decay;
    double x = system->x;
    size_t now = system->oldest;
    for (size_t step = 0; step < steps; step++) {
        const size_t next = now == system->delay_steps ? 0 : now + 1;
        x = decay * x +
            MACKEY_GLASS_STEP / 2 * (decay * system->forcing[now] + system->forcing[next]);
        system->forcing[now] = forcing_from(x);
        now = next;
    }
    system->x = x;
    system->oldest = now;
}

static void mackey_glass_restart(struct flow *flow, struct random stream)
{
    struct mackey_glass *system = CONTAINER_OF(flow, struct mackey_glass, flow);
    float draws[2];
    random_uniform(stream, 0, LENGTH_OF(draws), draws);
    system->x = 0.9 + 0.3 * draws[0];
    system->oldest = 0;
    for (size_t i = 0; i <= system->delay_steps; i++)
        system->forcing[i] = forcing_from(0.9 + 0.3 * draws[1]);
    integrate(system, 100 * system->delay_steps);
}

static void mackey_glass_next(struct flow *flow, double *outputs)
{
    struct mackey_glass *system = CONTAINER_OF(flow, struct mackey_glass, flow);
    integrate(system, system->steps_a_frame);
    outputs[0] = system->x;
}

struct flow *mackey_glass_new(const struct signal_settings *settings)
{
    const size_t delay_steps = lround(settings->tau / MACKEY_GLASS_STEP);
    struct mackey_glass *system =
        memory_new(1, sizeof *system + (delay_steps + 1) * sizeof *system->forcing);
    /* The first term never exceeds 0.145, so x never exceeds 1.45. */
    system->flow = (struct flow){1, 0, 1.45F, mackey_glass_restart, mackey_glass_next};
    system->steps_a_frame = lround(settings->time_step / MACKEY_GLASS_STEP);
    system->delay_steps = delay_steps;
    system->decay = exp(-0.1 * MACKEY_GLASS_STEP);
    return &system->flow;
}
