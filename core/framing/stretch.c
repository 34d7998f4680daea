#include "core/framing/stretch.h"

#include <math.h>

#include "core/memory.h"

#define CELLS 4096
#define MOST_STEPS 512
#define MOST_FRAMES 32
#define MOST_ERROR 0.1 /* of the rate */
#define FEWEST_BURSTS 8
#define FIRST_VERDICT 64 /* bursts; each later one takes eight times as many */
/* By which a moving pattern must beat a still one. A long echo moves too, but is the weaker. */
#define MARGIN 1.3
#define SIGMAS 4
#define LIKENESS 0.5 /* of that pattern in even and odd bursts */

struct stretch_monitor {
    size_t steps, frames;
    float peak;
    double weights, count;
    uint64_t bursts, judged; /* how many it has seen, and had at the last verdict */
    /* [frames][steps] from node to node, times the input. Even and odd bursts are kept apart, since
     * only a true pattern shows in both. */
    float patterns[2][CELLS];
};

struct stretch_monitor *stretch_monitor_new(const struct drive *drive, const struct task *task)
{
    struct stretch_monitor *self = NEW(struct stretch_monitor);
    self->steps = min_count(drive->nodes - 1, MOST_STEPS);
    self->frames =
        min_count(min_count(drive->bursts.longest, MOST_FRAMES), CELLS / (self->steps + 1));
    self->peak = fmaxf(fmaxf(fabsf(task->input_min), fabsf(task->input_max)), 1e-30F);
    return self;
}

struct fold {
    double shared, power;
};

/* Sums the frames, against a pattern that moves by `speed` nodes in each. */
static struct fold fold(const struct stretch_monitor *self, double speed)
{
    float sums[2][MOST_STEPS] = {{0}};
    const ptrdiff_t steps = (ptrdiff_t)self->steps;
    for (size_t frame = 0; frame < self->frames; frame++) {
        const ptrdiff_t shift = lrint(speed * (double)frame), end = steps - (shift > 0 ? shift : 0);
        for (size_t half = 0; half < 2; half++) {
            const float *row = self->patterns[half] + frame * self->steps;
            for (ptrdiff_t i = shift < 0 ? -shift : 0; i < end; i++)
                sums[half][i] += row[i + shift];
        }
    }
    struct fold fold = {0};
    for (size_t i = 0; i < self->steps; i++) {
        fold.shared += (double)sums[0][i] * sums[1][i];
        fold.power += (double)sums[0][i] * sums[0][i] + (double)sums[1][i] * sums[1][i];
    }
    return fold;
}

bool stretch_shows(struct stretch_monitor *self)
{
    if (self->bursts < FEWEST_BURSTS || self->bursts == self->judged)
        return false;
    self->judged = self->bursts;
    double noise = 0; /* the variance of a step of a fold */
    for (size_t i = 0; i < self->frames * self->steps; i++)
        noise += pow(self->patterns[0][i] - self->patterns[1][i], 2) / (2 * (double)self->steps);
    const double still = fmax(fold(self, 0).shared, 0);
    const int reach = (int)(MOST_ERROR * (double)(self->frames * self->steps));
    bool moves = false;
    for (int drift = 1; drift <= reach; drift++) {
        const double speed = drift / (double)self->frames;
        const struct fold later = fold(self, speed), sooner = fold(self, -speed);
        /* Frames that cancel, as while a bench settles, gain from moving either way. */
        const double rival = fmax(still, fmin(later.shared, sooner.shared));
        const struct fold best = later.shared > sooner.shared ? later : sooner;
        moves |= best.shared > fmax(MARGIN * rival, rival + SIGMAS * sqrt(noise * best.power)) &&
                 best.shared > LIKENESS * best.power / 2;
    }
    return moves;
}

bool stretch_monitor_add(struct stretch_monitor *self, uint64_t burst, uint64_t frame, float input,
                         const float *states)
{
    if (frame >= self->frames)
        return false;
    /* The square is for a detector that hides the sign. Without its mean, the weight ignores what
     * the bench does whatever the input. */
    const float level = input / self->peak, weight = level + level * level;
    self->weights += weight;
    const float centred = weight - (float)(self->weights / ++self->count);
    float *row = self->patterns[burst % 2] + frame * self->steps;
    for (size_t i = 0; i < self->steps; i++)
        row[i] += centred * (states[i + 1] - states[i]);
    self->bursts += frame == 0;
    return self->bursts >= max_count(FIRST_VERDICT, 8 * self->judged) && stretch_shows(self);
}
