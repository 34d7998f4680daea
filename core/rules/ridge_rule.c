#include "core/rules/internal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/ridge/ridge.h"

/* The folds take turns, each for a run of this share of the frames so far. Long runs keep
 * neighbouring frames, which are alike, in one fold, whenever the training turns out to end. */
#define RUN_SHARE 8
/* The first runs fill the folds by the first solve, and keep a start-up transient in few of them.
 */
#define LONGEST_FIRST_RUN 64
#define FRAMES_AVERAGED 16
#define FEWEST_FRAMES_SOLVED 32
/* A solve takes effect this share of its frames later, so that learning goes on beside it. */
#define DELAY_SHARE 8

/* In frames learned since the sums were empty. */
struct ridge_progress {
    uint64_t learned, run_end, next_solve;
    bool blank;      /* there are no weights yet, and `next_solve` is only an average */
    uint64_t solved; /* by the weights in use */
    size_t fold;
};

enum job_state {
    JOB_IDLE,
    JOB_RUNNING,
    JOB_UNWANTED, /* running, on sums that have since been replaced */
};

struct ridge_rule {
    struct rule rule;
    struct host host;
    size_t fold_count;
    bool batch; /* then the job works on `sums` itself */
    struct ridge_sums *sums;
    struct linear_map *prior; /* the weights that they started from */
    struct ridge_progress progress;
    struct linear_map *map;
    bool solve_wanted; /* as soon as the job is idle */

    enum job_state job_state;
    uint64_t until_poll; /* frames, learned or predicted */
    uint64_t job_frames;
    /* The worker's, unless the job is idle. */
    struct slow_job job;
    struct ridge_sums *job_sums;
    struct linear_map *job_prior;
    struct ridge_problem problem;
    struct ridge_solution *solution;
};

static struct ridge_rule *ridge_of(const struct rule *rule)
{
    return CONTAINER_OF(rule, struct ridge_rule, rule);
}

static void run_job(struct slow_job *job)
{
    struct ridge_rule *ridge = CONTAINER_OF(job, struct ridge_rule, job);
    if (ridge->problem.sums->count > ridge_most_frames(ridge->rule.features))
        ridge->solution->ridge[0] = INFINITY;
    else
        ridge_solve(&ridge->problem, ridge->solution);
    if (ridge->batch && ridge->rule.features > RIDGE_MAX_FEATURES)
        sums_clear(ridge->sums); /* the folds of a fit need the room */
}

static void start_job(struct ridge_rule *ridge, uint64_t delay)
{
    sums_flush(ridge->sums);
    if (!ridge->batch) {
        sums_copy(ridge->job_sums, ridge->sums);
        linear_map_copy(ridge->job_prior, 0, ridge->prior, 0, ridge->rule.targets);
    }
    ridge->job_frames = ridge->progress.learned;
    ridge->job_state = JOB_RUNNING;
    ridge->until_poll = delay;
    ridge->solve_wanted = false;
    slow_job_start(&ridge->host.worker, &ridge->job);
}

static void poll_job(struct ridge_rule *ridge, uint64_t frame)
{
    if (!slow_job_ready(&ridge->host.worker, &ridge->job, frame)) {
        ridge->until_poll = POLL_SPACING;
        return;
    }
    if (ridge->job_state == JOB_RUNNING) {
        linear_map_copy(ridge->map, 0, ridge->solution->map, 0, ridge->rule.targets);
        ridge->progress.solved = ridge->job_frames;
        ridge->progress.blank = false;
        event_raise(&ridge->host.events, EVENT_INFO, "solved", frame,
                    "new weights from %" PRIu64 " frames, with ridge %g%s", ridge->job_frames,
                    ridge->solution->ridge[0],
                    ridge->rule.targets > 1 && ridge->fold_count > 1 ? " for the first target"
                                                                     : "");
    }
    ridge->job_state = JOB_IDLE;
}

/* Does what is due before `frame`, and says how many frames may pass until more is. */
static uint64_t tend_job(struct ridge_rule *ridge, uint64_t frame)
{
    for (;;) {
        if (ridge->job_state == JOB_IDLE && !ridge->solve_wanted)
            return UINT64_MAX;
        if (ridge->job_state == JOB_IDLE)
            start_job(ridge, 0);
        if (ridge->until_poll > 0)
            return ridge->until_poll;
        poll_job(ridge, frame);
    }
}

/* Writes the outputs of the frames from `done` on, at most `limit` and all from the same weights.
 */
static size_t predict_some(struct ridge_rule *ridge, const struct batch *batch, size_t done,
                           uint64_t limit)
{
    limit = min_count(limit, tend_job(ridge, batch->first + done));
    const size_t count = min_count(limit, batch->count - done);
    linear_map_apply(ridge->map, batch->features + done * row_stride(ridge->rule.features), count,
                     batch->outputs + done * ridge->rule.targets);
    if (ridge->job_state != JOB_IDLE)
        ridge->until_poll -= count;
    return count;
}

static void ridge_predict(struct rule *rule, const struct batch *batch)
{
    for (size_t done = 0; done < batch->count;)
        done += predict_some(ridge_of(rule), batch, done, UINT64_MAX);
}

/* A fit to about as many frames as features is at its very worst. */
static uint64_t first_solve(const struct rule *rule)
{
    return max_count(2 * rule->features, FEWEST_FRAMES_SOLVED);
}

static uint64_t first_run(const struct rule *rule)
{
    return min_count(first_solve(rule) / RIDGE_FOLDS, LONGEST_FIRST_RUN);
}

/* Until the first solve, the targets' mean is a far better output than 0, and costs nothing. */
static void answer_with_mean(struct ridge_rule *ridge)
{
    sums_flush(ridge->sums);
    for (size_t i = 0; i < ridge->fold_count; i++) {
        const struct gram *fold = ridge->sums->folds[i];
        const double share = (double)fold->count / (double)ridge->progress.learned;
        for (size_t t = 0; t < fold->targets; t++)
            ridge->map->intercepts[t] += share * fold->mean[fold->products.size + t];
    }
    ridge->progress.blank = false;
    ridge->progress.next_solve = first_solve(&ridge->rule);
}

static void advance(struct ridge_rule *ridge, size_t count)
{
    struct ridge_progress *progress = &ridge->progress;
    progress->learned += count;
    if (progress->learned == progress->run_end) {
        progress->fold = (progress->fold + 1) % ridge->fold_count;
        progress->run_end += max_count(progress->learned / RUN_SHARE, first_run(&ridge->rule));
    }
    if (progress->learned == progress->next_solve && ridge->batch) {
        progress->next_solve = UINT64_MAX;
    } else if (progress->learned == progress->next_solve && progress->blank) {
        answer_with_mean(ridge);
    } else if (progress->learned == progress->next_solve) {
        progress->next_solve *= 2;
        if (ridge->job_state == JOB_IDLE)
            start_job(ridge, progress->learned / DELAY_SHARE);
        else
            ridge->solve_wanted = true;
    }
}

static void ridge_learn(struct rule *rule, const struct batch *batch)
{
    struct ridge_rule *ridge = ridge_of(rule);
    struct ridge_progress *progress = &ridge->progress;
    if (ridge->batch)
        memset(batch->outputs, 0, batch->count * rule->targets * sizeof(float));
    for (size_t done = 0, count = 0; done < batch->count; done += count) {
        if (batch->fold)
            progress->fold = (batch->fold - 1) % ridge->fold_count;
        const uint64_t end = min_count(progress->run_end, progress->next_solve);
        count = ridge->batch ? min_count(batch->count - done, end - progress->learned)
                             : predict_some(ridge, batch, done, end - progress->learned);
        sums_add(ridge->sums, progress->fold, batch->features + done * row_stride(rule->features),
                 batch->targets + done * rule->targets, count);
        advance(ridge, count);
    }
}

static void ridge_conclude(struct rule *rule, uint64_t frame)
{
    struct ridge_rule *ridge = ridge_of(rule);
    const uint64_t covered =
        ridge->job_state == JOB_RUNNING ? ridge->job_frames : ridge->progress.solved;
    ridge->solve_wanted = ridge->progress.learned > covered;
    ridge->until_poll = 0;
    tend_job(ridge, frame);
}

static void disown_job(struct ridge_rule *ridge)
{
    if (ridge->job_state == JOB_RUNNING)
        ridge->job_state = JOB_UNWANTED;
    ridge->until_poll = 0;
}

/* The weights in use stand in for the frames that are forgotten. */
static void ridge_restart(struct rule *rule)
{
    struct ridge_rule *ridge = ridge_of(rule);
    sums_clear(ridge->sums);
    linear_map_copy(ridge->prior, 0, ridge->map, 0, rule->targets);
    ridge->progress = (struct ridge_progress){
        .run_end = ridge->fold_count > 1 ? first_run(rule) : UINT64_MAX,
        .next_solve = first_solve(rule),
    };
    ridge->solve_wanted = false;
    disown_job(ridge);
}

static void ridge_reset(struct rule *rule)
{
    struct ridge_rule *ridge = ridge_of(rule);
    linear_map_clear(ridge->map);
    ridge_restart(rule);
    ridge->progress.blank = true;
    ridge->progress.next_solve = FRAMES_AVERAGED;
}

static void ridge_get_weights(struct rule *rule, double *weights)
{
    linear_map_get(ridge_of(rule)->map, weights);
}

static void ridge_set_weights(struct rule *rule, const double *weights)
{
    linear_map_set(ridge_of(rule)->map, weights);
    ridge_restart(rule);
}

/* A solve under way cannot be copied, so the copy makes its own when it is next used. */
static void ridge_copy(struct rule *rule, const struct rule *from)
{
    struct ridge_rule *ridge = ridge_of(rule);
    const struct ridge_rule *other = ridge_of(from);
    sums_copy(ridge->sums, other->sums);
    linear_map_copy(ridge->prior, 0, other->prior, 0, rule->targets);
    linear_map_copy(ridge->map, 0, other->map, 0, rule->targets);
    ridge->progress = other->progress;
    ridge->solve_wanted = other->solve_wanted || other->job_state == JOB_RUNNING;
    disown_job(ridge);
}

static void ridge_tune(struct rule *rule, const struct rule_settings *settings)
{
    (void)rule;
    (void)settings;
}

static void ridge_free(struct rule *rule)
{
    struct ridge_rule *ridge = ridge_of(rule);
    sums_free(ridge->sums);
    sums_free(ridge->job_sums);
    linear_map_free(ridge->prior);
    linear_map_free(ridge->job_prior);
    linear_map_free(ridge->map);
    ridge_solution_free(ridge->solution);
    free(ridge);
}

const struct ridge_solution *ridge_rule_solution(const struct rule *rule)
{
    return ridge_of(rule)->solution;
}

static const struct rule_ops ridge_ops = {
    .learn = ridge_learn,
    .predict = ridge_predict,
    .conclude = ridge_conclude,
    .get_weights = ridge_get_weights,
    .set_weights = ridge_set_weights,
    .restart = ridge_restart,
    .reset = ridge_reset,
    .copy = ridge_copy,
    .tune = ridge_tune,
    .free = ridge_free,
};

struct rule *ridge_rule_new(const struct rule_settings *settings, size_t features, size_t targets,
                            const struct host *host, struct error *error)
{
    if (!settings->batch && !ridge_check_size(features, error)) {
        error_prefix(error, "rule: ");
        return NULL;
    }
    struct ridge_rule *ridge = NEW(struct ridge_rule);
    ridge->rule = (struct rule){&ridge_ops, features, targets};
    ridge->host = *host;
    ridge->batch = settings->batch;
    ridge->fold_count = isnan(settings->ridge) || settings->batch ? RIDGE_FOLDS : 1;
    const struct sums_shape shape = {features,          targets,      settings->intercept,
                                     ridge->fold_count, ridge->batch, settings->jobs};
    ridge->sums = sums_new(&shape);
    ridge->prior = linear_map_new(features, targets);
    ridge->map = linear_map_new(features, targets);
    ridge->job.run = run_job;
    if (!ridge->batch) {
        ridge->job_sums = sums_new(&shape);
        ridge->job_prior = linear_map_new(features, targets);
    }
    ridge->problem = (struct ridge_problem){
        .sums = ridge->job_sums ?: ridge->sums,
        .standardise = settings->standardise,
        .ridge = settings->ridge,
        .prior = ridge->job_prior,
    };
    ridge->solution = ridge_solution_new(features, targets);
    ridge_reset(&ridge->rule);
    return &ridge->rule;
}
