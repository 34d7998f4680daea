/* Predicting a chaotic flow. No frame of one can be had without all those before it, so an endless
 * run is cut into long episodes, each from a random start: catching up after a gap then takes at
 * most one episode. An episode ends by fading into the lead-in of the next. That stretch does not
 * obey the equations, so its targets count as unknown. */
#include <math.h>

#include "core/tasks/kinds.h"

#define EPISODE_FRAMES (1 << 18)
#define MAX_PERIOD (1 << 22)
#define FADE_FRAMES 64
#define SEAM_FRAMES 256 /* the fade, and time for a reservoir to forget it */

/* Chaotic systems, integrated a frame at a time. */

#define MAX_FLOW_DIMENSIONS 3

struct flow {
    size_t dimensions;
    float low, high; /* of every output */
    /* Goes to a random point of the attractor. */
    REALTIME void (*restart)(struct flow *flow, struct random stream);
    REALTIME void (*next)(struct flow *flow, double *outputs);
};

/* dx/dt = 0.2 x(t - tau) / (1 + x(t - tau)^10) - 0.1 x(t)
 *
 * The first term is known a whole delay in advance, so each step decays x exactly and adds that
 * term by the trapezoidal rule. */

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

static struct flow *mackey_glass_new(void *owner, const struct signal_settings *settings)
{
    const size_t delay_steps = lround(settings->tau / MACKEY_GLASS_STEP);
    struct mackey_glass *system =
        owned_new(owner, 1, sizeof *system + (delay_steps + 1) * sizeof *system->forcing);
    /* The first term never exceeds 0.145, so x never exceeds 1.45. */
    system->flow = (struct flow){1, 0, 1.45F, mackey_glass_restart, mackey_glass_next};
    system->steps_a_frame = lround(settings->time_step / MACKEY_GLASS_STEP);
    system->delay_steps = delay_steps;
    system->decay = exp(-0.1 * MACKEY_GLASS_STEP);
    return &system->flow;
}

/* How fast a neighbour that is held close moves away, for each unit of time (Benettin's method).
 * Rounds of 340,000 units in all give it to about 2%. */
static double mackey_glass_lyapunov(const struct signal_settings *settings)
{
    const size_t delays_a_round = 20, rounds = (size_t)(17000 / settings->tau);
    const double near = 1e-9;
    void *owner = owner_new(1);
    struct mackey_glass *pair[2];
    for (size_t i = 0; i < 2; i++) {
        pair[i] = CONTAINER_OF(mackey_glass_new(owner, settings), struct mackey_glass, flow);
        mackey_glass_restart(&pair[i]->flow, random_stream(0, "lyapunov"));
    }
    struct mackey_glass *one = pair[0], *other = pair[1];
    other->x += near;
    double growth = 0;
    for (size_t round = 0; round < rounds; round++) {
        integrate(one, delays_a_round * one->delay_steps);
        integrate(other, delays_a_round * one->delay_steps);
        double distance = fabs(other->x - one->x);
        for (size_t i = 0; i <= one->delay_steps; i++)
            distance = fmax(distance, fabs(other->forcing[i] - one->forcing[i]));
        other->x = one->x + (other->x - one->x) * near / distance;
        for (size_t i = 0; i <= one->delay_steps; i++)
            other->forcing[i] =
                one->forcing[i] + (other->forcing[i] - one->forcing[i]) * near / distance;
        growth += log(distance / near);
    }
    owner_free(owner);
    /* On a cycle the distance only wavers, by a few e-folds in all. */
    return growth > 50 ? growth / ((double)(rounds * delays_a_round) * settings->tau) : NAN;
}

/* dx/dt = 10 (y - x), dy/dt = x (28 - z) - y, dz/dt = x y - 8 z / 3, by fourth-order Runge-Kutta.
 */

#define MAX_STEP 0.01
#define SETTLING_STEPS 3000
#define LORENZ_LYAPUNOV 0.9056 /* for each unit of time */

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

static struct point runge_kutta(struct point p, double step, size_t steps)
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
    CONTAINER_OF(flow, struct lorenz, flow)->point = runge_kutta(start, MAX_STEP, SETTLING_STEPS);
}

static void lorenz_next(struct flow *flow, double *outputs)
{
    struct lorenz *lorenz = CONTAINER_OF(flow, struct lorenz, flow);
    lorenz->point = runge_kutta(lorenz->point, lorenz->step, lorenz->steps_a_frame);
    outputs[0] = lorenz->point.x;
    outputs[1] = lorenz->point.y;
    outputs[2] = lorenz->point.z;
}

static struct flow *lorenz_new(void *owner, const struct signal_settings *settings)
{
    /* Of x; of x and y; of all three. */
    static const float lows[] = {-20, -28, -28}, highs[] = {20, 28, 49};
    const size_t dimensions = settings->dimensions;
    struct lorenz *lorenz = OWNED_ARRAY(owner, struct lorenz, 1);
    lorenz->flow = (struct flow){dimensions, lows[dimensions - 1], highs[dimensions - 1],
                                 lorenz_restart, lorenz_next};
    lorenz->steps_a_frame = (size_t)ceil(settings->time_step / MAX_STEP);
    lorenz->step = settings->time_step / (double)lorenz->steps_a_frame;
    return &lorenz->flow;
}

double task_lyapunov(const struct task_settings *settings)
{
    const struct signal_settings *signal = &settings->signal;
    if (settings->kind == TASK_MACKEY_GLASS)
        return mackey_glass_lyapunov(signal) * signal->time_step;
    return settings->kind == TASK_LORENZ ? LORENZ_LYAPUNOV * signal->time_step : NAN;
}

struct chaos {
    struct task task;
    struct flow *flow;
    struct random starts;
    double scale;
    size_t episode_frames;
    uint64_t episode;
    size_t ready;  /* frames of it so far */
    float *frames; /* [episode_frames][inputs] */
};

/* Moves a frame `share` of the way to the flow's next outputs. */
static void mix_in_next(const struct chaos *chaos, size_t frame, double share)
{
    double outputs[MAX_FLOW_DIMENSIONS];
    chaos->flow->next(chaos->flow, outputs);
    float *values = chaos->frames + frame * chaos->task.inputs;
    for (size_t i = 0; i < min_count(chaos->task.inputs, LENGTH_OF(outputs)); i++)
        values[i] = (float)((1 - share) * values[i] + share * chaos->scale * outputs[i]);
}

/* Starts an episode's flow. Its lead-in replaces the last frames that we hold. */
static void lead_in(const struct chaos *chaos, uint64_t episode)
{
    const uint64_t start = chaos->task.period == COUNT_UNSET ? episode : 0;
    chaos->flow->restart(chaos->flow, random_fork(chaos->starts, start));
    for (size_t i = 0; i < SEAM_FRAMES; i++)
        mix_in_next(chaos, chaos->episode_frames - SEAM_FRAMES + i,
                    i < FADE_FRAMES ? (1 - cos(M_PI * (double)i / FADE_FRAMES)) / 2 : 1);
}

static void prepare(struct chaos *chaos, uint64_t episode, size_t frames)
{
    if (episode != chaos->episode) {
        lead_in(chaos, episode);
        chaos->episode = episode;
        chaos->ready = 0;
    }
    if (frames > chaos->episode_frames - SEAM_FRAMES)
        frames = chaos->episode_frames;
    while (chaos->ready < frames) {
        mix_in_next(chaos, chaos->ready++, 1);
        if (chaos->ready == chaos->episode_frames)
            lead_in(chaos, episode + 1);
    }
}

static void chaos_fill(struct task *task, uint64_t first, size_t count, float *inputs,
                       float *targets, uint8_t *flags)
{
    struct chaos *chaos = CONTAINER_OF(task, struct chaos, task);
    const size_t width = task->inputs, length = chaos->episode_frames;
    for (size_t row = 0; row < count; row++) {
        const size_t now = (first + row) % length, ahead = now + task->horizon;
        prepare(chaos, task->period == COUNT_UNSET ? (first + row) / length : 0, ahead + 1);
        const bool known = ahead < length - SEAM_FRAMES;
        for (size_t i = 0; i < width; i++) {
            inputs[row * width + i] = chaos->frames[now * width + i];
            targets[row * width + i] = known ? chaos->frames[ahead * width + i] : NAN;
        }
        flags[row] = known ? FRAME_TARGET_KNOWN : 0;
    }
}

struct task *chaos_task_new(const struct task_settings *settings, uint64_t seed,
                            struct error *error)
{
    static const struct task_ops ops = {chaos_fill};
    const struct signal_settings *signal = &settings->signal;
    const size_t length = settings->period == COUNT_UNSET ? EPISODE_FRAMES : settings->period;
    const size_t shortest = 2 * (SEAM_FRAMES + signal->horizon);
    if (length < shortest || length > MAX_PERIOD) {
        error_input(error, "task.period: must be from %zu to %d frames for this task", shortest,
                    MAX_PERIOD);
        return NULL;
    }
    struct chaos *chaos = NEW_OWNER(struct chaos);
    struct flow *flow =
        (settings->kind == TASK_LORENZ ? lorenz_new : mackey_glass_new)(chaos, signal);
    *chaos = (struct chaos){
        .task = {&ops, flow->dimensions, flow->dimensions, .length = COUNT_UNSET,
                 .period = settings->period, .horizon = signal->horizon,
                 .input_min = (float)(signal->scale * flow->low),
                 .input_max = (float)(signal->scale * flow->high)},
        .flow = flow,
        .starts = random_stream(seed, "chaos"),
        .scale = signal->scale,
        .episode_frames = length,
        .episode = COUNT_UNSET,
        .frames = OWNED_ARRAY(chaos, float, (length * flow->dimensions)),
    };
    prepare(chaos, 0, signal->horizon);
    return &chaos->task;
}
