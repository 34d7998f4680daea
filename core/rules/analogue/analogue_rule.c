/* The rule's real-time side. It scales the measured output, and gathers rows for the trainer, which
 * runs as a slow job. */
#include <math.h>
#include <string.h>

#include "core/owner.h"
#include "core/rules/analogue/trainer.h"
#include "core/rules/analogue/watch.h"
#include "core/rules/internal.h"

#define LESSON_FRAMES 128
/* Beyond this, rows that come while a live run's job is busy are left out. */
#define MOST_ROWS 2048
/* While it learns, the offset follows the error over so many frames, adding under 1% to it. */
#define OFFSET_MEMORY 64

struct analogue {
    struct rule rule;
    struct host host;
    size_t nodes;
    float *weights;
    double gain;                  /* 0 until the weights are aimed at the target */
    double offset, steady_offset; /* the latter, from a longer memory, is for the test */
    bool has_weights, answered;
    bool active; /* it has learned since it last concluded */
    uint64_t next_frame;
    struct lesson filling;
    struct watch watch;
    bool said_flat;

    bool busy, unwanted;
    uint64_t until_poll;
    /* The worker's, while it is busy. */
    struct slow_job job;
    struct lesson lesson;
    struct advice advice;
    struct trainer *trainer;
};

static struct analogue *analogue_of(const struct rule *rule)
{
    return CONTAINER_OF(rule, struct analogue, rule);
}

static void run_job(struct slow_job *job)
{
    struct analogue *self = CONTAINER_OF(job, struct analogue, job);
    self->trainer = self->trainer ?: trainer_new(self->nodes);
    trainer_learn(self->trainer, &self->lesson, &self->advice);
}

static void start_job(struct analogue *self)
{
    const struct lesson spare = self->lesson;
    self->lesson = self->filling;
    self->filling =
        (struct lesson){0, spare.rows, spare.frames, self->lesson.sent, self->lesson.end};
    self->busy = true;
    self->unwanted = false;
    self->until_poll = POLL_SPACING;
    slow_job_start(&self->host.worker, &self->job);
}

static void take_advice(struct analogue *self, uint64_t frame)
{
    const struct advice *advice = &self->advice;
    self->offset += (self->gain - advice->gain) * advice->output_mean;
    self->gain = advice->gain;
    self->steady_offset = advice->target_mean - advice->gain * advice->output_mean;
    self->answered = advice->answered;
    if (advice->sends) {
        memcpy(self->weights, advice->weights, self->nodes * sizeof *self->weights);
        self->has_weights = true;
        self->filling.sent = frame;
    }
    if (advice->news.kind)
        event_raise(&self->host.events, advice->news.level, advice->news.kind, frame, "%s",
                    advice->news.message);
}

static void tend_job(struct analogue *self, uint64_t frame)
{
    if (self->busy && --self->until_poll == 0) {
        self->until_poll = POLL_SPACING;
        self->busy = !slow_job_ready(&self->host.worker, &self->job, frame);
        if (!self->busy && !self->unwanted)
            take_advice(self, frame);
    }
    if (!self->busy && self->filling.count >= LESSON_FRAMES)
        start_job(self);
}

static void keep_row(struct analogue *self, uint64_t frame, const float *features, float target,
                     bool steady)
{
    struct lesson *lesson = &self->filling;
    if (lesson->count == MOST_ROWS)
        return;
    float *row = lesson->rows + lesson->count * (self->nodes + ROW_EXTRAS);
    memcpy(row, features, (self->nodes + 1) * sizeof *row);
    row[self->nodes + ROW_TARGET] = target;
    row[self->nodes + ROW_FOLLOWS] = frame == self->next_frame;
    row[self->nodes + ROW_STEADY] = steady;
    lesson->frames[lesson->count++] = frame;
    self->next_frame = frame + 1;
}

/* The weights stay, since only they can show that the layer is back. */
static void watch_output(struct analogue *self, uint64_t frame, const float *features)
{
    if (self->gain == 0) {
        self->watch = (struct watch){0};
        self->said_flat = false;
        return;
    }
    watch_frame(&self->watch, features, self->nodes, (float)self->gain * features[self->nodes]);
    if (self->watch.flat == self->said_flat || (self->active && self->watch.flat))
        return;
    self->said_flat = self->watch.flat;
    if (self->said_flat)
        event_raise(&self->host.events, EVENT_ERROR, "no_response", frame,
                    "the layer's output has gone flat though the states have not, and the test "
                    "counts these frames; check its light, its detector and its rails");
    else
        event_raise(&self->host.events, EVENT_INFO, "responding", frame,
                    "the layer's output moves again");
}

/* The states never reach the output. Frames between pilots show the layer as well as any, but those
 * that a training passes over may be the washout of a trial. */
static void take_frames(struct analogue *self, const struct batch *batch, const float *targets)
{
    for (size_t i = 0; i < batch->count; i++) {
        const float *features = batch->features + i * row_stride(self->rule.features);
        if (self->active) {
            tend_job(self, batch->first + i);
            keep_row(self, batch->first + i, features, targets ? targets[i] : NAN,
                     targets || !batch->training_left);
        }
        watch_output(self, batch->first + i, features);
        batch->outputs[i] = (float)(self->gain * features[self->nodes] + self->offset);
        if (targets)
            self->offset += (targets[i] - batch->outputs[i]) / OFFSET_MEMORY;
    }
}

static void analogue_learn(struct rule *rule, const struct batch *batch)
{
    struct analogue *self = analogue_of(rule);
    const bool ends = batch->training_left && batch->training_left <= MAX_RUN_FRAMES;
    self->active = true;
    self->filling.end = ends ? batch->first + batch->training_left : COUNT_UNSET;
    take_frames(self, batch, batch->targets);
}

static void analogue_predict(struct rule *rule, const struct batch *batch)
{
    take_frames(analogue_of(rule), batch, NULL);
}

static void analogue_conclude(struct rule *rule, uint64_t frame)
{
    struct analogue *self = analogue_of(rule);
    self->active = false;
    self->offset = self->steady_offset;
    if (self->gain == 0 && self->answered)
        event_raise(&self->host.events, EVENT_ERROR, "unprobed", frame,
                    "training ended while the layer was still being probed, so its weights are "
                    "parked; lengthen run.train (in a search, trial.train), or let weights reach "
                    "it sooner");
    else if (self->gain == 0)
        event_raise(&self->host.events, EVENT_ERROR, "no_response", frame,
                    "the layer's output did not follow its weights, so they are parked; check that "
                    "they reach it and that its output is the one measured, or lengthen run.train");
}

static const float *analogue_layer_weights(const struct rule *rule)
{
    const struct analogue *self = analogue_of(rule);
    return self->has_weights && (self->active || self->gain != 0) ? self->weights : NULL;
}

static void analogue_get_weights(struct rule *rule, double *weights)
{
    const struct analogue *self = analogue_of(rule);
    const float *played = analogue_layer_weights(rule);
    for (size_t i = 0; i < self->nodes; i++)
        weights[i] = played ? played[i] : 0;
    weights[self->nodes] = self->gain;
    weights[self->nodes + 1] = self->offset;
}

static void analogue_reset(struct rule *rule)
{
    struct analogue *self = analogue_of(rule);
    self->gain = self->offset = self->steady_offset = 0;
    self->has_weights = self->answered = self->active = false;
    self->watch = (struct watch){0};
    self->unwanted = true;
    self->filling.count = 0;
    self->filling.upsets = UPSET_FORGET | UPSET_TASK;
}

/* Weights say nothing of the layer, so any learning begins with probes. */
static void analogue_set_weights(struct rule *rule, const double *weights)
{
    struct analogue *self = analogue_of(rule);
    analogue_reset(rule);
    for (size_t i = 0; i < self->nodes; i++)
        self->weights[i] = (float)fmax(fmin(weights[i], 1), -1);
    self->gain = weights[self->nodes];
    self->offset = self->steady_offset = weights[self->nodes + 1];
    self->has_weights = self->gain != 0;
}

static void analogue_restart(struct rule *rule)
{
    analogue_of(rule)->filling.upsets |= UPSET_TASK;
}

/* Hardware cannot be taken back to before a slip, so it only drops the rows that it still can. */
static void analogue_copy(struct rule *rule, const struct rule *from)
{
    (void)from;
    struct analogue *self = analogue_of(rule);
    self->filling.count = 0;
    self->filling.upsets |= UPSET_SLIP;
    self->next_frame = COUNT_UNSET;
}

static void analogue_tune(struct rule *rule, const struct rule_settings *settings)
{
    (void)rule;
    (void)settings;
}

static void analogue_free(struct rule *rule)
{
    trainer_free(analogue_of(rule)->trainer);
    owner_free(analogue_of(rule));
}

struct rule *analogue_rule_new(size_t features, const struct host *host)
{
    static const struct rule_ops ops = {
        .learn = analogue_learn,
        .predict = analogue_predict,
        .conclude = analogue_conclude,
        .get_weights = analogue_get_weights,
        .set_weights = analogue_set_weights,
        .restart = analogue_restart,
        .reset = analogue_reset,
        .copy = analogue_copy,
        .tune = analogue_tune,
        .layer_weights = analogue_layer_weights,
        .free = analogue_free,
    };
    const size_t nodes = features - 1;
    struct analogue *self = NEW_OWNER(struct analogue);
    *self = (struct analogue){{&ops, features, 1},
                              *host,
                              nodes,
                              OWNED_ARRAY(self, float, nodes),
                              .job.run = run_job,
                              .advice.weights = OWNED_ARRAY(self, float, nodes)};
    struct lesson *lessons[] = {&self->filling, &self->lesson};
    for (size_t i = 0; i < LENGTH_OF(lessons); i++) {
        lessons[i]->rows = OWNED_ARRAY(self, float, (MOST_ROWS * (nodes + ROW_EXTRAS)));
        lessons[i]->frames = OWNED_ARRAY(self, uint64_t, MOST_ROWS);
    }
    return &self->rule;
}
