#include "core/rules/analogue/watch.h"

#include <math.h>

#define WINDOW_FRAMES 512
/* Shares of the usual movement. */
#define FLAT_OUTPUT 0.03
#define LIVELY_STATES 0.5
/* The most that one window changes the usual by, so that a spike leaves little trace. */
#define USUAL_STEP 1.25

static void move_to(struct movement *movement, double value)
{
    movement->sum += (value - movement->previous) * (value - movement->previous);
}

static void follow(struct movement *movement)
{
    const double usual = movement->usual > 0 ? movement->usual : movement->sum;
    movement->usual = fmin(fmax(movement->sum, usual / USUAL_STEP), usual * USUAL_STEP);
}

static void end_window(struct watch *watch)
{
    struct movement *output = &watch->output, *states = &watch->states;
    if (states->sum > LIVELY_STATES * states->usual)
        watch->flat = output->sum <= FLAT_OUTPUT * output->usual;
    if (!watch->flat) {
        follow(output);
        follow(states);
    }
    output->sum = states->sum = 0;
}

void watch_frame(struct watch *watch, const float *states, size_t nodes, float output)
{
    if (watch->frames++) {
        move_to(&watch->output, output);
        move_to(&watch->states, states[watch->node]);
    }
    watch->node = watch->node + 1 < nodes ? watch->node + 1 : 0;
    watch->output.previous = output;
    watch->states.previous = states[watch->node];
    if (watch->frames % WINDOW_FRAMES == 0)
        end_window(watch);
}
