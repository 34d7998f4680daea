#include "daemon/pipeline/pipeline.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/log.h"
#include "drivers/os/process.h"
#include "proto/recording.h"

#define EVENT_QUEUE_BYTES (256 << 10)
#define STREAM_QUEUE_BYTES (4 << 20)
/* A source that can wait needs only enough blocks to keep both threads busy. For a live one, the
 * ring is all that stands between a hiccup and a gap. */
#define MIN_SLOTS 16
#define MAX_SLOTS 1024
#define LIVE_RING_BYTES (16 << 20)

static void deliver_event(void *context, const struct event *event)
{
    struct pipeline_stage *stage = context;
    struct dated_event *dated = queue_reserve(&stage->events, sizeof *dated);
    if (!dated)
        return;
    *dated = (struct dated_event){*event, stage->experiment ? stage->experiment->generation : 1};
    queue_commit(&stage->events);
    wakeup_signal(&stage->pipeline->monitor_wakeup);
}

/* Does the readouts' slow work, and finishes the jobs that it has before it ends. */
static void *solve(void *argument)
{
    struct solver *solver = argument;
    while (!solver->stopping || fifo_used(&solver->fifo)) {
        WAKEUP_SLEEP_UNLESS(&solver->submitted, solver->stopping || fifo_used(&solver->fifo),
                            60 * SECOND);
        if (fifo_used(&solver->fifo)) {
            const struct lane_job next = solver->jobs[fifo_read_index(&solver->fifo)];
            next.job->run(next.job);
            next.job->done = true;
            next.lane->jobs--;
            fifo_consume(&solver->fifo, 1);
            wakeup_signal(&solver->finished);
        }
    }
    return NULL;
}

static void start_job(void *context, struct slow_job *job)
{
    struct lane *lane = context;
    struct solver *solver = &((struct pipeline *)lane->host->context)->solver;
    while (!fifo_room(&solver->fifo))
        WAKEUP_SLEEP_UNLESS(&solver->finished, fifo_room(&solver->fifo), SECOND);
    solver->jobs[fifo_write_index(&solver->fifo)] = (struct lane_job){lane, job};
    lane->jobs++;
    fifo_produce(&solver->fifo, 1);
    wakeup_signal(&solver->submitted);
}

static bool job_ready(void *context, struct slow_job *job, uint64_t frame)
{
    const struct lane *lane = context;
    struct pipeline *pipeline = lane->host->context;
    const struct replay_hooks *replay = &pipeline->replay;
    if (!pipeline->finishing && pipeline->learning.experiment->source->live) {
        const bool done = job->done;
        const struct event_sink sink = {deliver_event, &pipeline->learning, lane->name};
        if (done)
            event_raise(&sink, EVENT_INFO, JOURNAL_JOB, frame, "slow work took effect");
        return done;
    }
    if (!pipeline->finishing && replay->job_due &&
        !replay->job_due(replay->context, lane->name, frame))
        return false;
    for (; !job->done; pipeline->learning.heartbeat++)
        WAKEUP_SLEEP_UNLESS(&pipeline->solver.finished, job->done, IDLE_WAIT);
    return true;
}

static struct event_sink init_stage(struct pipeline_stage *stage, struct pipeline *pipeline,
                                    struct wakeup *wakeup)
{
    stage->pipeline = pipeline;
    stage->wakeup = wakeup;
    wakeup_init(wakeup);
    queue_init(&stage->events, EVENT_QUEUE_BYTES);
    return (struct event_sink){deliver_event, stage};
}

struct pipeline *pipeline_new(void)
{
    struct pipeline *pipeline = NEW(struct pipeline);
    pipeline->host = (struct experiment_host){
        .source_events = init_stage(&pipeline->acquisition, pipeline, &pipeline->wakeups[0]),
        .readout_events = init_stage(&pipeline->learning, pipeline, &pipeline->wakeups[1]),
        .worker = {start_job, job_ready},
        .context = pipeline,
    };
    pipeline->solver.fifo.size = LENGTH_OF(pipeline->solver.jobs);
    wakeup_init(&pipeline->solver.submitted);
    wakeup_init(&pipeline->solver.finished);
    pipeline->solver.thread = thread_start("solver", solve, &pipeline->solver);
    pipeline->hold_at = pipeline->held_at = COUNT_UNSET;
    wakeup_init(&pipeline->monitor_wakeup);
    wakeup_init(&pipeline->steering_wakeup);
    queue_init(&pipeline->stream.queue, STREAM_QUEUE_BYTES);
    return pipeline;
}

static void refused(int failure, const char *key, const char *cure)
{
    /* A thread that is gone belongs to a run that has already ended. */
    if (failure && failure != ESRCH)
        log_line(EVENT_WARNING, "realtime.%s: %s, so running without it; %s", key,
                 strerror(failure), cure);
}

/* Priority, pinning and locked memory, as far as we are allowed; what is refused is logged once. */
static void realtime_apply(const struct realtime_config *config, const pthread_t *threads,
                           size_t count)
{
    int priority_failure = 0, pinning_failure = 0;
    for (size_t i = 0; i < count; i++) {
        if (config->priority != COUNT_UNSET) {
            const struct sched_param parameters = {.sched_priority = (int)config->priority};
            priority_failure = pthread_setschedparam(threads[i], SCHED_FIFO, &parameters);
        }
        if (config->cpus.count) {
            cpu_set_t cpus;
            CPU_ZERO(&cpus);
            CPU_SET((size_t)config->cpus.values[i % config->cpus.count], &cpus);
            pinning_failure =
                pthread_setaffinity_np(threads[i], sizeof cpus, &cpus) ?: pinning_failure;
        }
    }
    refused(priority_failure, "priority", "it needs CAP_SYS_NICE or an rtprio limit");
    refused(pinning_failure, "cpus", "check that this process may use those CPUs");
    /* Not MCL_FUTURE: under the usual limit that succeeds, and then later allocations fail. */
    if (config->lock_memory && mlockall(MCL_CURRENT | MCL_ONFAULT) != 0)
        refused(errno, "lock_memory", "it needs CAP_IPC_LOCK or a larger memlock limit");
}

static void make_slots(struct pipeline *pipeline, const struct experiment *experiment)
{
    const struct source *source = experiment->source;
    const size_t frames = experiment->block_frames;
    const size_t samples = (frames + 1) * source->samples_per_frame;
    const size_t floats = row_stride(source->shape.nodes) + source->shape.targets;
    const size_t affordable = LIVE_RING_BYTES / (sizeof(float) * (frames * floats + samples));
    pipeline->fifo.size = pipeline->one_thread ? 1
                          : source->live       ? CLAMP(affordable, MIN_SLOTS, MAX_SLOTS)
                                               : MIN_SLOTS;
    pipeline->slots = NEW_ARRAY(struct ring_slot, pipeline->fifo.size + 1);
    for (size_t i = 0; i <= pipeline->fifo.size; i++) {
        struct block *block = pipeline->slots[i].block = block_new(&source->shape, frames, samples);
        if (source->live) /* it could not wait for the pages later */
            memset(block->trace.samples, 0, samples * sizeof(float));
    }
}

void pipeline_start(struct pipeline *pipeline, const struct experiment *experiment,
                    struct track_set *tracks)
{
    pipeline->one_thread = experiment->source->closed_loop || experiment->shape.layer;
    pipeline->acquisition.experiment = pipeline->learning.experiment = experiment;
    pipeline->source = experiment->source;
    pipeline->tracks = tracks;
    make_slots(pipeline, experiment);
    pipeline->start_time = monotonic_ns();

    const struct realtime_config *realtime = &experiment->config->realtime;
    if (pipeline->one_thread)
        pipeline->learning.wakeup = pipeline->acquisition.wakeup;
    else
        pipeline->learning.thread = thread_start("rt-learn", learning_run, pipeline);
    pipeline->acquisition.thread = thread_start("rt-acquire", acquisition_run, pipeline);
    const pthread_t threads[] = {pipeline->acquisition.thread, pipeline->learning.thread};
    realtime_apply(realtime, threads, pipeline->one_thread ? 1 : 2);
}

void pipeline_stop(struct pipeline *pipeline)
{
    pipeline->stopping = true;
    source_interrupt(pipeline->source);
    wakeup_signal(pipeline->acquisition.wakeup);
}

void pipeline_join(struct pipeline *pipeline)
{
    pthread_join(pipeline->acquisition.thread, NULL);
    if (!pipeline->one_thread)
        pthread_join(pipeline->learning.thread, NULL);
    pipeline->snapshot.with_weights = true;
    learning_snapshot(pipeline);
}

void pipeline_free(struct pipeline *pipeline)
{
    pipeline->solver.stopping = true;
    wakeup_signal(&pipeline->solver.submitted);
    pthread_join(pipeline->solver.thread, NULL);
    wakeup_destroy(&pipeline->solver.submitted);
    wakeup_destroy(&pipeline->solver.finished);
    for (size_t i = 0; pipeline->slots && i <= pipeline->fifo.size; i++)
        block_free(pipeline->slots[i].block);
    free(pipeline->slots);
    queue_destroy(&pipeline->acquisition.events);
    queue_destroy(&pipeline->learning.events);
    queue_destroy(&pipeline->stream.queue);
    wakeup_destroy(&pipeline->wakeups[0]);
    wakeup_destroy(&pipeline->wakeups[1]);
    wakeup_destroy(&pipeline->monitor_wakeup);
    wakeup_destroy(&pipeline->steering_wakeup);
    free(pipeline);
}

bool pipeline_order(struct pipeline *pipeline, struct order *order, struct error *error)
{
    pipeline->order = order;
    wakeup_signal(pipeline->acquisition.wakeup);
    while (!order->done && !pipeline->finished)
        WAKEUP_SLEEP_UNLESS(&pipeline->steering_wakeup, order->done || pipeline->finished, SECOND);
    if (!order->done) {
        pipeline->order = NULL;
        return error_runtime(error, "the run has ended");
    }
    if (order->failed)
        *error = order->error;
    return !order->failed;
}

void pipeline_hold_at(struct pipeline *pipeline, uint64_t frame)
{
    pipeline->hold_at = frame;
    wakeup_signal(pipeline->acquisition.wakeup);
}

void pipeline_ask_for_snapshot(struct pipeline *pipeline, bool with_weights)
{
    pipeline->snapshot.with_weights = with_weights;
    pipeline->snapshot.state = SNAPSHOT_WANTED;
    wakeup_signal(pipeline->learning.wakeup);
}
