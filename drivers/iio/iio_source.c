/* An ADC, and perhaps a DAC, as a source. This is the reading thread's side: see supervisor.h. */
#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>

#include "core/memory.h"
#include "drivers/drivers.h"
#include "drivers/iio/parallel.h"
#include "drivers/iio/playback.h"
#include "drivers/iio/supervisor.h"
#include "drivers/os/clock.h"

#define PARKED_SECONDS 1.0
#define GENERATOR_WAIT 0.2
/* A closed loop is given up after this many underruns without a quiet spell between them. */
#define UNDERRUNS_TO_FAIL 8
#define QUIET_FRAMES 5000

/* What a reload hands on. */
struct capture {
    struct connection *connection; /* borrowed from the supervisor, or NULL */
    bool fresh, broken;            /* it has delivered nothing yet; it must be given up */
    struct error breakage;
    double last_arrival;            /* 0 until the first scan of the run */
    uint64_t stale_scans, revision; /* the latest of the bench that was seen */
    double rate, rate_told;         /* at which the scans really come */
    bool outage_told;
    double silence; /* seconds waited for the first scan of the run */

    struct parallel parallel;
    struct pacer pacer;
    bool parked;
    double parked_until;

    uint64_t underruns_seen, underrun_streak, underrun_frame;
    double loss_told_at, underrun_told_at;
};

struct iio_source {
    struct source source;
    const struct config *config;
    struct supervisor *supervisor; /* NULL if it is only being checked */
    _Atomic uint64_t revision;     /* of the bench, when that was made to follow `config` */
    _Atomic bool outdated;         /* `config` needs another connection */
    struct dac_waveform *waveform; /* for the pacer */
    struct lock_scratch *scratch;
    struct capture now;
};

static struct iio_source *iio_of(struct source *source)
{
    return CONTAINER_OF(source, struct iio_source, source);
}

static struct playback_signal signal_of(const struct iio_source *iio)
{
    if (iio->now.parked)
        return (struct playback_signal){0};
    return (struct playback_signal){iio->waveform, iio->source.task, &iio->config->feedback,
                                    iio->source.shape.layer ? supervisor_weights(iio->supervisor)
                                                            : NULL};
}

/* All that is in the queues now was played or sampled before a change. */
static void mark_stale(struct capture *now)
{
    const struct iio_plan *plan = &now->connection->plan;
    const size_t played =
        now->connection->dac.drive_columns ? plan->lead + now->connection->dac.block : 0;
    now->stale_scans = plan->adc.block * (plan->adc.buffers + 1) +
                       (uint64_t)ceil((double)played * plan->adc_rate / plan->frame_rate);
}

static void disconnect(struct iio_source *iio, struct error *why)
{
    struct capture *now = &iio->now;
    supervisor_return(iio->supervisor, !now->fresh, why);
    now->connection = NULL;
    if (supervisor_interrupted(iio->supervisor))
        return;
    if (!now->outage_told)
        event_raise(&iio->source.events, why->kind ? EVENT_ERROR : EVENT_INFO, "disconnected",
                    iio->source.next_frame, "%s; reconnecting", why->text);
    now->outage_told = true;
    if (now->last_arrival == 0) /* a generator may start while we are not listening */
        parallel_restart(&now->parallel, &iio->source, 0, iio->config->source.iio.dac.lockstep);
    iio->source.status.waiting = true;
}

static bool borrow_connection(struct iio_source *iio, struct error *error)
{
    struct capture *now = &iio->now;
    iio->source.status.waiting = true;
    if (!supervisor_borrow(iio->supervisor, &now->connection, error)) {
        config_locate(iio->config, error);
        return false;
    }
    if (!now->connection)
        return true;
    now->fresh = true;
    now->broken = false;
    now->stale_scans = now->underruns_seen = now->underrun_streak = 0;
    /* A transfer can end inside a frame of a trace. */
    const double patience = iio->config->drive.given && iio->config->feedback.given ? 1.5 : 0;
    now->pacer = (struct pacer){&now->connection->dac, now->connection->plan.lead, patience,
                                .unanswered = INFINITY};
    return true;
}

/* The first scans of a connection have come. Returns how many were missed since the last. */
static uint64_t resume(struct iio_source *iio, double arrival)
{
    struct capture *now = &iio->now;
    const struct connection *connection = now->connection;
    const struct iio_config *settings = &iio->config->source.iio;
    const bool again = now->last_arrival > 0;
    const double missed =
        (arrival - now->last_arrival) * now->rate - (double)connection->adc.unread.count;
    const uint64_t lost = again ? (uint64_t)fmax(missed, 0) : 0;
    event_raise(&iio->source.events, EVENT_INFO, "connected", iio->source.next_frame,
                "%s at %s, %.10g samples a second", settings->device, settings->uri,
                connection->plan.adc_rate);
    if (connection->dac.drive_columns)
        parallel_restart(&now->parallel, &iio->source, connection->first_frame,
                         settings->dac.lockstep);
    else if (again)
        parallel_restart(&now->parallel, &iio->source, now->parallel.position + lost, false);
    else if (now->parallel.alignment == ALIGNED_BY_COUNT)
        event_raise(&iio->source.events, EVENT_WARNING, "unaligned", 0,
                    "the first sample is taken to be the task's first frame, which holds only if "
                    "the generator clocks the ADC; otherwise give source.input or source.target");
    now->rate_told = connection->plan.adc_rate;
    iio->source.status.reconnects += again;
    iio->source.status.waiting = now->fresh = now->outage_told = false;
    return lost;
}

/* For events that could come with every block. */
static bool time_to_tell(double *told_at, double now)
{
    const bool due = now >= *told_at + 1;
    if (due)
        *told_at = now;
    return due;
}

/* A tenth is well past any clock's error, and well short of what a multiplexer makes. */
static void follow_rate(struct iio_source *iio)
{
    struct capture *now = &iio->now;
    const struct connection *connection = now->connection;
    now->rate = connection->adc.loss.rate;
    if (fabs(now->rate / now->rate_told - 1) < 0.1)
        return;
    now->rate_told = now->rate;
    const bool matters = connection->dac.column_count || iio->config->drive.given;
    event_raise(&iio->source.events, EVENT_WARNING, "rate", iio->source.next_frame,
                "the ADC really delivers about %.4g scans a second, not %.10g; it may convert its "
                "channels in turn%s",
                now->rate, connection->plan.adc_rate,
                matters ? ". The drive cannot be followed so: set its sampling_frequency under "
                          "source.attributes, and give the true rate as source.rate"
                        : "");
}

/* False if the bench cannot keep up with its closed loop. */
static bool count_underruns(struct iio_source *iio, struct error *error)
{
    struct capture *now = &iio->now;
    const struct connection *connection = now->connection;
    const uint64_t fresh = connection->dac.underruns - now->underruns_seen;
    if (fresh == 0)
        return true;
    now->underruns_seen += fresh;
    iio->source.status.underruns += fresh;
    if (time_to_tell(&now->underrun_told_at, now->last_arrival))
        event_raise(&iio->source.events, EVENT_WARNING, "underrun", iio->source.next_frame,
                    "the DAC ran dry (%" PRIu64 " times so far); raise %s",
                    iio->source.status.underruns,
                    iio->source.closed_loop ? "feedback.delay" : "source.kernel_buffers");
    const uint64_t frame = connection->dac.next_frame;
    now->underrun_streak =
        frame - now->underrun_frame < QUIET_FRAMES ? now->underrun_streak + 1 : 1;
    now->underrun_frame = frame;
    if (!iio->source.feedback || now->underrun_streak < UNDERRUNS_TO_FAIL)
        return true;
    return error_runtime(error,
                         "feedback.delay: the bench cannot answer within %zu frames (%.3g ms), and "
                         "the DAC keeps running dry; raise it, lower the rate, or set "
                         "realtime.priority",
                         connection->plan.lead,
                         1e3 * (double)connection->plan.lead / connection->plan.frame_rate);
}

/* Counting must not miss the first scan, so it waits for the generator for as long as it takes. */
static bool awaiting_generator(struct iio_source *iio)
{
    struct capture *now = &iio->now;
    if (now->last_arrival > 0 || iio->outdated || now->parallel.alignment != ALIGNED_BY_COUNT ||
        now->connection->dac.column_count ||
        iio_stream_await(now->connection->adc.stream, GENERATOR_WAIT))
        return false;
    const double timeout = now->connection->plan.timeout, before = now->silence;
    now->silence += GENERATOR_WAIT;
    if (before < timeout && now->silence >= timeout)
        event_raise(
            &iio->source.events, EVENT_WARNING, "waiting", 0,
            "no samples from the ADC after a timeout of %.2g s; waiting for its clock or trigger",
            timeout);
    return true;
}

/* False after a fault, which it has dealt with. */
static bool transfer(struct iio_source *iio)
{
    struct capture *now = &iio->now;
    struct error *why = &now->breakage;
    if (iio->outdated && atomic_exchange(&iio->outdated, false)) {
        now->broken = true;
        *why = (struct error){.text = "the new settings need a new capture"};
    }
    if (!now->broken &&
        (!dac_follows_adc(iio->config) || pacer_top_up(&now->pacer, signal_of(iio), why)) &&
        adc_refill(&now->connection->adc, why))
        return true;
    disconnect(iio, why);
    return false;
}

struct delivery {
    struct scans scans;
    struct scan_run stretch;
    bool stale;
};

/* Makes sure that there are unread scans, if that can be done soon. */
static enum source_result await_scans(struct iio_source *iio, bool *resumed, struct error *error)
{
    struct capture *now = &iio->now;
    if (!now->connection && !borrow_connection(iio, error))
        return SOURCE_FAILED;
    supervisor_pass_events(iio->supervisor, &iio->source.events, iio->source.next_frame);
    if (supervisor_interrupted(iio->supervisor)) {
        if (now->connection)
            disconnect(iio, &now->breakage);
        return SOURCE_END;
    }
    if (!now->connection || now->connection->adc.unread.count > 0 || awaiting_generator(iio) ||
        !transfer(iio))
        return SOURCE_MORE;
    iio->source.acquired_ns = now->connection->adc.arrived_ns;
    const double arrival = (double)iio->source.acquired_ns * 1e-9;
    *resumed = now->fresh && now->last_arrival > 0;
    if (now->fresh)
        iio->source.status.lost_samples += resume(iio, arrival);
    now->last_arrival = arrival;
    follow_rate(iio);
    return count_underruns(iio, error) ? SOURCE_MORE : SOURCE_FAILED;
}

static struct delivery take_scans(struct iio_source *iio, size_t limit)
{
    struct capture *now = &iio->now;
    const struct iio_plan *plan = &now->connection->plan;
    /* The bench changes before the source that expects it takes over, and may be changed back. */
    const uint64_t revision = supervisor_revision(iio->supervisor);
    if (now->parked || revision != now->revision || revision != iio->revision)
        mark_stale(now);
    now->revision = revision;
    struct delivery delivery = {.stale = now->stale_scans > 0};
    delivery.scans = adc_take(&now->connection->adc, limit, &delivery.stretch);
    const uint64_t lost = delivery.stretch.lost;
    now->stale_scans -= min_count(now->stale_scans, delivery.scans.count);
    const double frames =
        (double)(delivery.scans.count + lost) * (plan->frame_rate / plan->adc_rate);
    now->pacer.ahead -= frames;
    now->pacer.unanswered += frames;
    iio->source.status.lost_samples += lost;
    if (lost > 0 && time_to_tell(&now->loss_told_at, now->last_arrival))
        event_raise(&iio->source.events, EVENT_WARNING, "overflow", iio->source.next_frame,
                    "%s%" PRIu64
                    " samples were lost; raise source.kernel_buffers, or lower the rate",
                    delivery.stretch.uncertain ? "about " : "", lost);
    return delivery;
}

static enum source_result iio_read(struct source *source, struct block *block, size_t limit,
                                   struct error *error)
{
    struct iio_source *iio = iio_of(source);
    struct parallel *parallel = &iio->now.parallel;
    if (source->task && parallel->origin + block->first >= source->task->length)
        return SOURCE_END;
    bool resumed;
    const enum source_result result = await_scans(iio, &resumed, error);
    struct connection *connection = iio->now.connection;
    if (result != SOURCE_MORE || !connection)
        return result;
    const struct delivery delivery = take_scans(iio, parallel_room(parallel, block, limit));
    const struct parallel_context context = {
        source, &connection->adc, iio->scratch,
        connection->dac.drive_columns ? connection->dac.next_frame : COUNT_UNSET, delivery.stale};
    parallel_fill(parallel, &context, delivery.scans, delivery.stretch, block);
    source->status.locked = parallel->lock.locked;
    source->status.correlation = parallel->lock.correlation;
    return SOURCE_MORE;
}

static enum source_result iio_read_samples(struct source *source, struct samples *samples,
                                           size_t wanted, struct error *error)
{
    struct iio_source *iio = iio_of(source);
    bool resumed = false;
    *samples = (struct samples){0};
    if (source->shape.layer)
        weights_exchange_put(supervisor_weights(iio->supervisor), source->weights,
                             iio->config->drive.settings.nodes);
    const enum source_result result = await_scans(iio, &resumed, error);
    if (result != SOURCE_MORE || !iio->now.connection)
        return result;
    struct iio_adc *adc = &iio->now.connection->adc;
    const struct delivery delivery = take_scans(iio, adc_trace_limit(adc, wanted));
    *samples = adc_trace(adc, delivery.scans);
    samples->lost = resumed || delivery.stretch.uncertain ? COUNT_UNSET : delivery.stretch.lost;
    samples->stale = delivery.stale;
    return SOURCE_MORE;
}

/* The DAC stays parked for a while, and then until the readout is learning. */
static void judge_divergence(struct iio_source *iio, const struct response *response)
{
    struct capture *now = &iio->now;
    const struct event_sink *events = &iio->source.events;
    if (response->diverged && !now->parked) {
        now->parked = true;
        now->parked_until = now->last_arrival + PARKED_SECONDS;
        event_raise(events, EVENT_ERROR, "parked", response->first,
                    "the output diverged, so the DAC is parked until the readout trains again");
    } else if (now->parked && response->learning && now->last_arrival > now->parked_until) {
        now->parked = false;
        event_raise(events, EVENT_INFO, "unparked", response->first, "the DAC plays again");
    }
}

static void iio_respond(struct source *source, const struct response *response)
{
    struct iio_source *iio = iio_of(source);
    struct capture *now = &iio->now;
    judge_divergence(iio, response);
    if (now->connection && !now->broken)
        now->broken = !pacer_respond(&now->pacer, signal_of(iio), response, &now->breakage);
}

static bool iio_configure(struct source *source, struct error *error)
{
    struct iio_source *iio = iio_of(source);
    const enum reconfigured result = supervisor_configure(iio->supervisor, iio->config, error);
    iio->revision = supervisor_revision(iio->supervisor);
    if (result == RECONFIGURE_BY_RECONNECTING)
        iio->outdated = true;
    if (result == RECONFIGURE_REFUSED)
        config_locate(iio->config, error);
    return result != RECONFIGURE_REFUSED;
}

static bool iio_take_over(struct source *source, struct source *predecessor, struct error *error)
{
    (void)error;
    struct iio_source *iio = iio_of(source), *old = iio_of(predecessor);
    iio->now = old->now;
    if (old->outdated)
        iio->outdated = true;
    if (iio->now.connection) {
        adc_adopt_scales(&iio->now.connection->adc);
        if (iio->revision != old->revision)
            mark_stale(&iio->now);
    }
    supervisor_pass_events(iio->supervisor, &source->events, source->next_frame);
    return true;
}

static void iio_interrupt(struct source *source)
{
    supervisor_interrupt(iio_of(source)->supervisor);
}

static void iio_close(struct source *source)
{
    struct iio_source *iio = iio_of(source);
    supervisor_release(iio->supervisor);
    waveform_free(iio->waveform);
    lock_scratch_free(iio->scratch);
    free(iio);
}

static bool prepare_task(struct iio_source *iio, struct error *error)
{
    const struct config *config = iio->config;
    const struct iio_config *settings = &config->source.iio;
    struct task *task = iio->source.task = task_open(config, error);
    if (!task)
        return false;
    iio->source.shape = task_shape(task, settings->states.count);
    iio->source.shape.layer = settings->output;
    iio->source.shape.may_slip = settings->input.count > 0;
    if (settings->input.count) {
        iio->scratch = lock_scratch_new(task);
        iio->source.status = (struct source_status){
            .framed = true, .latency = NAN, .ppm = NAN, .clipping = NAN, .clipped_samples = NAN};
    }
    return !settings->dac.channels.count || (iio->waveform = waveform_new(config, task, error));
}

static bool prepare(struct iio_source *iio, const struct source_request *request,
                    struct error *error)
{
    const struct iio_config *settings = &iio->config->source.iio;
    struct source *source = &iio->source;
    source->shape =
        (struct frame_shape){settings->states.count, settings->input.count, settings->target.count};
    if (!settings->target.count && !prepare_task(iio, error))
        return false;
    struct source *old = request->predecessor ? source_driver(request->predecessor) : NULL;
    double rate = old ? old->frame_rate : 0;
    if (old && old->ops == source->ops)
        iio->supervisor = supervisor_share(iio_of(old)->supervisor);
    else if (!old && !request->check_only &&
             !(iio->supervisor = supervisor_start(iio->config, &rate, error)))
        return false;
    source->sample_rate = source->frame_rate = isnan(settings->rate) ? rate : settings->rate;
    return true;
}

struct source *iio_source_open(const struct source_request *request, struct error *error)
{
    static const struct source_ops ops = {
        .read = iio_read,
        .read_samples = iio_read_samples,
        .respond = iio_respond,
        .configure = iio_configure,
        .take_over = iio_take_over,
        .interrupt = iio_interrupt,
        .close = iio_close,
    };
    const struct config *config = request->config;
    if (!iio_plan_check(config, error))
        return NULL;
    struct iio_source *iio = NEW(struct iio_source);
    iio->source = (struct source){.ops = &ops, .live = true};
    iio->config = config;
    iio->now.parallel.alignment =
        config->drive.given ? ALIGNED_BY_FRAMER : parallel_alignment(&config->source.iio);
    if (prepare(iio, request, error))
        return &iio->source;
    source_close(&iio->source);
    return NULL;
}
