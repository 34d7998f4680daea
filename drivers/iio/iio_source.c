/* An ADC, and perhaps a DAC, as a source. */
#include <math.h>

#include "core/memory.h"
#include "drivers/drivers.h"
#include "drivers/iio/capture.h"

#define PARKED_SECONDS 1.0

static struct iio_source *iio_of(struct source *source)
{
    return CONTAINER_OF(source, struct iio_source, source);
}

static enum source_result iio_read(struct source *source, struct block *block, size_t limit,
                                   struct error *error)
{
    struct iio_source *iio = iio_of(source);
    struct parallel *parallel = &iio->now.parallel;
    if (source->task && parallel->origin + block->first >= source->task->length)
        return SOURCE_END;
    bool resumed;
    const enum source_result result = capture_await(iio, &resumed, error);
    struct connection *connection = iio->now.connection;
    if (result != SOURCE_MORE || !connection)
        return result;
    const struct delivery delivery = capture_take(iio, parallel_room(parallel, block, limit));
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
    const enum source_result result = capture_await(iio, &resumed, error);
    if (result != SOURCE_MORE || !iio->now.connection)
        return result;
    struct iio_adc *adc = &iio->now.connection->adc;
    const struct delivery delivery = capture_take(iio, adc_trace_limit(adc, wanted));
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
        now->broken = !pacer_respond(&now->pacer, capture_signal(iio), response, &now->breakage);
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
            capture_mark_stale(&iio->now);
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
