/* What happens to each block, with or without threads. */
#include <string.h>

#include "daemon/engine/experiment.h"
#include "daemon/engine/provenance.h"
#include "daemon/engine/summary.h"
#include "drivers/os/clock.h"

enum source_result experiment_read(const struct experiment *experiment, struct block *block,
                                   size_t limit, struct error *error)
{
    struct source *source = experiment->source;
    const uint64_t end = experiment->end;
    if (source->next_frame >= end) {
        block->first = source->next_frame;
        block->count = block->trace.count = 0;
        return SOURCE_END;
    }
    source->weights = NULL;
    for (size_t i = 0; source->shape.layer && i < experiment->lane_count; i++)
        source->weights = source->weights ?: readout_layer_weights(experiment->lanes[i]->readout);
    const enum source_result result =
        source_read(source, block, min_count(limit, end - source->next_frame), error);
    if (source->next_frame > end) { /* a gap carried it past the end */
        source->next_frame = end;
        block->first = min_count(block->first, end);
        block->count = end - block->first;
    }
    return result;
}

static void step_lane(struct lane *lane, const struct block *block)
{
    const struct readout_result *result = lane->result = readout_step(lane->readout, block);
    const size_t columns = result->columns, last = (block->count - 1) * columns;
    memcpy(lane->latest, result->outputs + last, columns * sizeof(float));
    memcpy(lane->latest + columns, result->targets + last, columns * sizeof(float));
}

void experiment_step(const struct experiment *experiment, const struct block *block)
{
    /* The experiment may be waiting for this one's answer, so it goes first. */
    struct lane *urgent = experiment->lanes[experiment->feedback_lane];
    step_lane(urgent, block);
    if (experiment->source->closed_loop) {
        const struct readout_result *result = urgent->result;
        const struct response response = {block->first,    block->count,     result->columns,
                                          result->outputs, result->learning, result->diverged};
        source_respond(experiment->source, &response);
    }
    for (size_t i = 0; i < experiment->lane_count; i++)
        if (experiment->lanes[i] != urgent)
            step_lane(experiment->lanes[i], block);
    if (experiment->hash)
        frame_hash_add(experiment->hash, block);
}

struct schedule experiment_schedule(const struct experiment *experiment)
{
    struct schedule schedule = experiment->config->run.schedule;
    const uint64_t test_from = experiment->shape.test_from;
    if (test_from && schedule.train == COUNT_UNSET)
        schedule.train = test_from - min_count(test_from, schedule.washout);
    return schedule;
}

static struct schedule schedule_of(const struct experiment *experiment, const struct lane *lane)
{
    struct schedule schedule = experiment_schedule(experiment);
    if (lane->skip != COUNT_UNSET) {
        schedule.skip = lane->skip;
        schedule.train = 0;
    }
    return schedule;
}

void experiment_tune(const struct experiment *experiment)
{
    const struct config *config = experiment->config;
    for (size_t i = 0; i < experiment->lane_count; i++) {
        const struct lane *lane = experiment->lanes[i];
        const struct schedule schedule = schedule_of(experiment, lane);
        struct readout_settings settings;
        if (lane->baseline)
            readout_baseline_settings(config_readout(config, 0), &experiment->source->shape,
                                      &settings);
        else
            settings = *config_readout(config, i);
        readout_tune(lane->readout, &settings, &schedule);
    }
}

void experiment_finish(const struct experiment *experiment)
{
    for (size_t i = 0; i < experiment->lane_count; i++)
        experiment->lanes[i]->result = readout_finish(experiment->lanes[i]->readout);
}

void lane_look(struct lane *lane, bool with_weights)
{
    readout_get_report(lane->readout, lane->report);
    memcpy(lane->seen, lane->latest, 2 * readout_columns(lane->readout) * sizeof(float));
    if (with_weights)
        readout_get_weights(lane->readout, lane->weights);
}

enum source_result experiment_drain(const struct experiment *experiment,
                                    bool (*take)(void *context, const struct block *block),
                                    void *context, const _Atomic bool *stop,
                                    struct progress *progress, struct error *error)
{
    for (size_t i = 0; i < experiment->lane_count; i++)
        experiment_adopt_cut(experiment, experiment->lanes[i]->first_weights);
    struct block *block = block_new(&experiment->source->shape, experiment->block_frames, 0);
    float *own_states = block->states;
    enum source_result result = SOURCE_MORE;
    for (bool wanted = true; wanted && result == SOURCE_MORE;) {
        result = experiment_read(experiment, block, block->capacity, error);
        progress_count(progress, block);
        wanted = !block->count || take(context, block);
        if (stop && *stop) {
            error_runtime(error, "interrupted");
            result = SOURCE_FAILED;
        }
    }
    block->states = own_states;
    block_free(block);
    progress_note_source(progress, experiment->source);
    return result;
}

static bool step_block(void *experiment, const struct block *block)
{
    if (experiment)
        experiment_step(experiment, block);
    return true;
}

bool experiment_run_out(const struct experiment *experiment, const _Atomic bool *stop,
                        struct progress *progress, struct error *error)
{
    if (experiment_drain(experiment, step_block, (void *)experiment, stop, progress, error) !=
        SOURCE_END)
        return false;
    experiment_finish(experiment);
    return true;
}

bool experiment_count_frames(const struct config *config, uint64_t *frames, struct error *error)
{
    const struct experiment_host host = {0};
    struct experiment *experiment = experiment_open(config, &host, error);
    if (!experiment)
        return false;
    struct progress progress = {0};
    const bool finite = experiment->traits.finite;
    const bool ok = !finite || experiment_drain(experiment, step_block, NULL, NULL, &progress,
                                                error) == SOURCE_END;
    *frames = min_count(finite ? progress.frames : experiment->end, experiment->task_length);
    experiment_free(experiment);
    return ok;
}

json_t *experiment_run(const struct config *config, const _Atomic bool *stop, struct error *error)
{
    const struct experiment_host host = {0};
    struct experiment *experiment = experiment_new(config, &host, error);
    struct progress progress = {0};
    const int64_t start = monotonic_ns();
    json_t *summary = NULL;
    if (experiment && experiment_run_out(experiment, stop, &progress, error)) {
        for (size_t i = 0; i < experiment->lane_count; i++)
            lane_look(experiment->lanes[i], false);
        progress.seconds = (double)(monotonic_ns() - start) / SECOND;
        if (outcome_check_all(experiment, &progress, error))
            summary = summary_json(experiment, &progress);
    }
    experiment_free(experiment);
    return summary;
}
