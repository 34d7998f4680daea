#include "core/rules/analogue/trainer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/owner.h"
#include "core/rules/analogue/arrival.h"
#include "core/rules/analogue/probes.h"

/* Frames for a probe to show. It doubles each time that one does not. */
#define FIRST_PATIENCE 8192
#define OVERDUE 4          /* times the longest wait, for weights that must show */
#define MUST_SHOW 100      /* a step that changes the output by so many times the residual */
#define PROBE_SHARE 0.15   /* of the output's variance, which a probe changes at any bias */
#define SPOILED 30         /* times the last residual: the weights may have come during the hold */
#define FOLLOWS_STATES 1.2 /* an output whose variance is so many times the residual */

/* In settled frames. A hold is longer when waiting is slow anyway, or nothing is worth a move. */
#define SHORTEST_HOLD 200
#define HOLD_PER_NODE 4
#define LONGEST_HOLD 8 /* times the shortest */
/* In frames that are learned from. */
#define TASK_MEMORY 30000
#define SCALE_MEMORY 1000
#define FEWEST_TO_SCALE 32
/* Most of the way is made in these, so the outputs are not yet worth protecting. */
#define ROUGH_STEPS 12

#define REPLACE(part, fresh) \
    do { \
        void *old = (part); \
        (part) = (fresh); \
        owner_free(old); \
    } while (0)

struct trainer {
    size_t nodes;
    struct advice *advice;
    struct event_sink events;
    uint64_t now, started;

    bool waiting, must_show; /* for the latest weights, which are those of `hold` */
    bool doubted;            /* it has said that a step did not show */
    bool known, aimed;       /* the weights in force are those of `hold`; they are no probe */
    uint64_t calm_at;        /* no hold begins before this frame */
    uint64_t patience;
    uint64_t decided, thinking; /* the frame of the latest send; those that a live run lost on it */
    struct arrival arrival;

    struct hold hold;
    size_t capacity, steady, learned; /* rows of the hold: at most, usable, and with a target */
    struct hold_fit *latest;          /* to the hold before */
    bool retaken;                     /* that one was spoiled */
    size_t steps, idle;               /* holds since the probes, and since the latest move */

    struct probes probes;
    struct state_filter *filter;
    struct covariance *task, *scale; /* of filtered rows; of the output and the target alone */
    struct curves *curves;           /* NULL while it probes */
    double gain;                     /* that the weights were chosen for */
};

static size_t shortest_hold(const struct trainer *self)
{
    return max_count(SHORTEST_HOLD, HOLD_PER_NODE * self->nodes) +
           (self->curves ? self->filter->settling : LONGEST_SETTLING);
}

static bool hold_is_complete(const struct trainer *self)
{
    const size_t shortest = shortest_hold(self);
    const size_t wanted = max_count(shortest * (1 + self->idle), self->arrival.shortest / 2);
    return self->hold.count == self->capacity ||
           (self->steady >= min_count(wanted, LONGEST_HOLD * shortest) &&
            self->learned >= FEWEST_TO_SCALE);
}

static void begin_hold(struct trainer *self)
{
    self->waiting = false;
    self->hold.count = self->steady = self->learned = 0;
}

/* Weights that are still on their way would be taken for the first probe, so it lets them arrive.
 */
static void start_over(struct trainer *self, uint64_t pause)
{
    probes_restart(&self->probes);
    REPLACE(self->curves, NULL);
    self->started = self->calm_at = self->now + pause;
    self->arrival = (struct arrival){0};
    self->known = self->aimed = false;
    self->gain = 0;
    self->steps = self->idle = 0;
    begin_hold(self);
}

static void send(struct trainer *self, double change)
{
    for (size_t i = 0; i < self->nodes; i++)
        self->advice->weights[i] = (float)self->hold.weights[i];
    self->advice->sends = self->waiting = self->known = true;
    self->must_show = !self->curves || change > MUST_SHOW * self->latest->news;
    self->decided = self->now;
    arrival_expect(&self->arrival, self->latest, change);
}

static void send_probe(struct trainer *self)
{
    probes_draw(&self->probes, self->nodes, self->advice->weights);
    for (size_t i = 0; i < self->nodes; i++)
        self->hold.weights[i] = self->advice->weights[i];
    send(self, PROBE_SHARE * self->latest->variance);
}

static uint64_t deadline(const struct trainer *self)
{
    if (!self->arrival.interval)
        return self->patience;
    return arrival_longest_wait(&self->arrival) * (self->must_show ? OVERDUE : 1);
}

static void await(struct trainer *self, uint64_t sent, bool settled)
{
    const bool shows = settled && arrival_shows(&self->arrival, self->latest, self->filter->row);
    if (!shows && self->now - sent <= deadline(self))
        return;
    if (!shows && self->must_show)
        event_raise(&self->events, EVENT_WARNING, "no_response", self->now,
                    "the layer's output has not followed its weights for %" PRIu64
                    " frames; still trying",
                    self->now - sent);
    if (shows && self->must_show && self->curves && self->doubted)
        event_raise(&self->events, EVENT_INFO, "responding", self->now,
                    "the layer's output follows its weights again");
    if (self->must_show)
        self->doubted = !shows && self->curves;
    /* What shows first may be the weights from before the start, with the probe as far behind. */
    if (shows)
        self->calm_at = sent + (self->arrival.last ? arrival_least_wait(&self->arrival)
                                                   : (self->now - self->started) * 3 / 2);
    if (shows && !self->curves)
        arrival_note(&self->arrival, sent, self->now);
    if (shows || self->curves) {
        self->aimed = self->curves;
        self->scale->count = 0;
        begin_hold(self);
    } else {
        self->patience *= self->arrival.interval ? 1 : 2;
        self->arrival.interval = 0;
        probes_resize(&self->probes);
        self->known = false;
        begin_hold(self);
    }
}

static void step(struct trainer *self, uint64_t end)
{
    /* The last weights need time to arrive, and then to have their gain and offset measured. */
    const uint64_t needed =
        arrival_longest_wait(&self->arrival) + 2 * shortest_hold(self) + 3 * self->thinking;
    const bool in_time = end - min_count(end, self->now) > needed;
    const struct outlook outlook = {self->curves, self->task, self->latest,
                                    self->steps++ >= ROUGH_STEPS && end == COUNT_UNSET};
    const double change =
        in_time || !self->aimed ? weights_improve(&outlook, self->hold.weights, &self->gain) : 0;
    self->idle = change > 0 ? 0 : min_count(self->idle + 1, LONGEST_HOLD);
    if (change > 0)
        send(self, change);
    else
        begin_hold(self);
}

static void tell_findings(const struct trainer *self)
{
    size_t rising = 0, falling = 0;
    for (size_t i = 0; i < self->nodes; i++) {
        rising += curves_sign(self->curves, i) > 0;
        falling += curves_sign(self->curves, i) < 0;
    }
    event_raise(&self->events, EVENT_INFO, "probed", self->now,
                "after %zu probes, %zu nodes plainly add and %zu subtract; about %.2f of the "
                "output carries over, it is %zu frames late, and weights show after %" PRIu64
                " to %" PRIu64 " frames",
                self->probes.count, rising, falling, self->filter->dynamics.carry_over,
                self->filter->dynamics.delay, self->arrival.shortest, self->arrival.longest);
}

static void end_probe(struct trainer *self, uint64_t end)
{
    if (probes_add(&self->probes, &self->hold, self->latest)) {
        const struct findings found = probes_review(&self->probes);
        REPLACE(self->filter, state_filter_new(self->nodes, found.dynamics));
        REPLACE(self->task, found.task);
        if (found.latest)
            REPLACE(self->latest, found.latest);
        self->curves = found.curves;
    }
    if (self->curves) {
        tell_findings(self);
        probes_restart(&self->probes);
        step(self, end);
    } else if (self->probes.count == MOST_PROBES) {
        event_raise(&self->events, EVENT_WARNING, "no_response", self->now,
                    "the layer's output changes, but not as a sum of the states by its weights "
                    "would; probing again");
        start_over(self, self->patience);
    } else {
        send_probe(self);
    }
}

static void end_hold(struct trainer *self, uint64_t end)
{
    struct hold_fit *fit = hold_fit_new(&self->hold, self->filter->dynamics);
    if (!fit) { /* gaps have left too few rows */
        self->steady /= 2;
        if (self->hold.count == self->capacity)
            begin_hold(self);
        return;
    }
    self->retaken =
        !self->retaken && self->known && fit->residual > SPOILED * self->latest->residual;
    if (self->retaken) {
        owner_free(fit);
        begin_hold(self);
        return;
    }
    REPLACE(self->latest, fit);
    /* A probe may drive the output to a rail, and then says nothing. */
    const bool follows = fit->variance > FOLLOWS_STATES * fit->residual;
    if (!self->known || (!self->curves && !follows)) {
        send_probe(self);
    } else if (!self->curves) {
        end_probe(self, end);
    } else if (follows) {
        curves_observe(self->curves, self->hold.weights, fit, !self->idle);
        step(self, end);
    } else {
        event_raise(&self->events, EVENT_ERROR, "no_response", self->now,
                    "the layer's output no longer follows the states; probing again");
        start_over(self, arrival_longest_wait(&self->arrival));
    }
}

static void keep_row(struct trainer *self, const float *row)
{
    const size_t width = self->nodes + ROW_EXTRAS;
    if (self->now < self->calm_at || self->hold.count == self->capacity)
        return;
    memcpy(self->hold.rows + self->hold.count++ * width, row, width * sizeof *row);
    self->steady += row[self->nodes + ROW_STEADY] != 0;
    self->learned += !isnan(row[self->nodes + ROW_TARGET]);
}

static void add_rows(struct covariance *whole, double *rows, size_t count, double memory)
{
    struct covariance *part = covariance_new(rows, count, whole->size);
    covariance_join(whole, part, memory);
    owner_free(part);
    free(rows);
}

static void take_rows(struct trainer *self, const struct lesson *lesson)
{
    const size_t nodes = self->nodes, size = nodes + ROW_FOLLOWS;
    double *rows = NEW_ARRAY(double, (lesson->count * size)),
           *pairs = NEW_ARRAY(double, (lesson->count * ROW_FOLLOWS));
    size_t kept = 0, paired = 0;
    for (size_t i = 0; i < lesson->count; i++) {
        const float *row = lesson->rows + i * (nodes + ROW_EXTRAS);
        const bool settled = state_filter_take(self->filter, row);
        self->now = lesson->frames[i];
        if (settled && !isnan(row[nodes + ROW_TARGET])) {
            memcpy(rows + kept++ * size, self->filter->row, size * sizeof *rows);
            memcpy(pairs + paired++ * ROW_FOLLOWS, self->filter->row + nodes,
                   ROW_FOLLOWS * sizeof *rows);
        }
        if (!self->waiting) {
            keep_row(self, row);
        } else if (self->now >= lesson->sent) {
            await(self, lesson->sent, settled && row[nodes + ROW_STEADY] != 0);
            paired = self->waiting ? paired : 0;
        }
    }
    add_rows(self->task, rows, kept, TASK_MEMORY);
    add_rows(self->scale, pairs, paired, SCALE_MEMORY);
}

/* Under a probe the output says nothing of the target, whose mean is then the best answer. */
static void advise_scale(const struct trainer *self, struct advice *advice)
{
    const struct covariance *scale = self->scale;
    const double variance = covariance_at(scale, ROW_OUTPUT, ROW_OUTPUT);
    if (self->aimed && scale->count < FEWEST_TO_SCALE)
        return;
    advice->gain =
        self->aimed && variance > 0 ? covariance_at(scale, ROW_OUTPUT, ROW_TARGET) / variance : 0;
    advice->output_mean = scale->mean[ROW_OUTPUT];
    advice->target_mean = scale->mean[ROW_TARGET];
}

static void keep_news(void *context, const struct event *event)
{
    ((struct advice *)context)->news = *event;
}

void trainer_learn(struct trainer *self, const struct lesson *lesson, struct advice *advice)
{
    self->advice = advice;
    self->events = (struct event_sink){keep_news, advice};
    self->now = lesson->frames[0];
    advice->sends = false;
    advice->news.kind = NULL;
    self->thinking = lesson->sent - min_count(lesson->sent, self->decided);
    if (lesson->upsets & UPSET_TASK)
        self->task->count = 0;
    if (lesson->upsets & UPSET_FORGET)
        start_over(self, arrival_longest_wait(&self->arrival));
    if (lesson->upsets & UPSET_SLIP && !self->waiting) { /* it may have passed for an arrival */
        begin_hold(self);
        self->calm_at =
            max_count(self->calm_at, lesson->sent + arrival_longest_wait(&self->arrival));
    }
    take_rows(self, lesson);
    advise_scale(self, advice);
    if (!self->waiting && hold_is_complete(self))
        end_hold(self, lesson->end);
    advice->answered = self->arrival.last;
}

struct trainer *trainer_new(size_t nodes)
{
    struct trainer *self = NEW_OWNER(struct trainer);
    self->nodes = self->hold.nodes = nodes;
    self->capacity = 4 * LONGEST_HOLD * shortest_hold(self);
    self->hold.rows = OWNED_ARRAY(self, float, (self->capacity * (nodes + ROW_EXTRAS)));
    self->hold.weights = OWNED_ARRAY(self, double, nodes);
    self->filter = state_filter_new(nodes, (struct dynamics){0});
    self->task = covariance_new(NULL, 0, nodes + ROW_FOLLOWS);
    self->scale = covariance_new(NULL, 0, ROW_FOLLOWS);
    self->patience = FIRST_PATIENCE;
    start_over(self, 0);
    return self;
}

void trainer_free(struct trainer *self)
{
    if (!self)
        return;
    probes_restart(&self->probes);
    void *parts[] = {self->latest, self->filter, self->task, self->scale, self->curves, self};
    for (size_t i = 0; i < LENGTH_OF(parts); i++)
        owner_free(parts[i]);
}
