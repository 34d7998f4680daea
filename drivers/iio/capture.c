#include "drivers/iio/capture.h"

#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>

#define GENERATOR_WAIT 0.2
/* A closed loop is given up after this many underruns without a quiet spell between them. */
#define UNDERRUNS_TO_FAIL 8
#define QUIET_FRAMES 5000

struct playback_signal capture_signal(const struct iio_source *iio)
{
    if (iio->now.parked)
        return (struct playback_signal){0};
    return (struct playback_signal){iio->waveform, iio->source.task, &iio->config->feedback,
                                    iio->source.shape.layer ? supervisor_weights(iio->supervisor)
                                                            : NULL};
}

void capture_mark_stale(struct capture *now)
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
        (!dac_follows_adc(iio->config) || pacer_top_up(&now->pacer, capture_signal(iio), why)) &&
        adc_refill(&now->connection->adc, why))
        return true;
    disconnect(iio, why);
    return false;
}

enum source_result capture_await(struct iio_source *iio, bool *resumed, struct error *error)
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

struct delivery capture_take(struct iio_source *iio, size_t limit)
{
    struct capture *now = &iio->now;
    const struct iio_plan *plan = &now->connection->plan;
    /* The bench changes before the source that expects it takes over, and may be changed back. */
    const uint64_t revision = supervisor_revision(iio->supervisor);
    if (now->parked || revision != now->revision || revision != iio->revision)
        capture_mark_stale(now);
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
