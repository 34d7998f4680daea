/* dx/dt = 10 (y - x), dy/dt = x (28 - z) - y, dz/dt = x y - 8 z / 3, by fourth-order Runge-Kutta.
 */
#include <math.h>

#include "core/memory.h"
#include "core/tasks/flow.h"

#define MAX_STEP 0.01
#define SETTLING_STEPS 3000

struct point {
    double x, y, z;
};

struct lorenz {
    struct flow flow;
    size_t steps_a_frame;
    double step;
    struct point point;
};

static struct point velocity(struct point p)
{
    return (struct point){10 * (p.y - p.x), p.x * (28 - p.z) - p.y, p.x * p.y - 8.0 / 3 * p.z};
}

static struct point moved(struct point p, double time, struct point v)
{
    return (struct point){p.x + time * v.x, p.y + time * v.y, p.z + time * v.z};
}

static struct point integrate(struct point p, double step, size_t steps)
{
    for (size_t i = 0; i < steps; i++) {
        const struct point k1 = velocity(p), k2 = velocity(moved(p, step / 2, k1)),
                           k3 = velocity(moved(p, step / 2, k2)), k4 = velocity(moved(p, step, k3));
        p = moved(moved(moved(moved(p, step / 6, k1), step / 3, k2), step / 3, k3), step / 6, k4);
    }
    return p;
}

static void lorenz_restart(struct flow *flow, struct random stream)
{
    float draws[3];
    random_uniform(stream, 0, LENGTH_OF(draws), draws);
    /* Well away from the fixed points, which take long to spiral out of. */
    const struct point start = {draws[0], 3 + draws[1], 20 + draws[2]};
    CONTAINER_OF(flow, struct lorenz, flow)->point = integrate(start, MAX_STEP, SETTLING_STEPS);
}

static void lorenz_next(struct flow *flow, double *outputs)
{
    struct lorenz *lorenz = CONTAINER_OF(flow, struct lorenz, flow);
    lorenz->point = integrate(lorenz->point, lorenz->step, lorenz->steps_a_frame);
    outputs[0] = lorenz->point.x;
    outputs[1] = lorenz->point.y;
    outputs[2] = lorenz->point.z;
}

struct flow *lorenz_new(const struct signal_settings *settings)
{
    /* Of x; of x and y; of all three. */
    static const float lows[] = {-20, -28, -28}, highs[] = {20, 28, 49};
    const size_t dimensions = settings->dimensions;
    struct lorenz *lorenz = NEW(struct lorenz);
    lorenz->flow = (struct flow){dimensions, lows[dimensions - 1], highs[dimensions - 1],
                                 lorenz_restart, lorenz_next};
    lorenz->steps_a_frame = (size_t)ceil(settings->time_step / MAX_STEP);
    lorenz->step = settings->time_step / (double)lorenz->steps_a_frame;
    return &lorenz->flow;
}
