#include "drivers/iio/supervisor.h"

#include <math.h>
#include <stdatomic.h>
#include <unistd.h>

#include "drivers/drivers.h"
#include "drivers/iio/playback.h"
#include "drivers/os/clock.h"
#include "drivers/os/process.h"
#include "drivers/os/wakeup.h"

/* In seconds. */
#define SHORTEST_PAUSE 0.05
#define LONGEST_PAUSE 1.6
#define FIRST_WAIT 2.0
#define BORROW_WAIT 0.2
#define CANCEL_WAIT 0.1
#define CLOSE_WAIT 1.0
#define PARK_WAIT 2.0

/* The player runs a little fast, and a full queue holds it back to the DAC's own clock. */
#define PLAYER_HASTE 1.002
#define QUEUED_EVENTS 32

#define SLEEP_UNTIL(wakeup, condition, seconds) \
    for (const double deadline = monotonic_seconds() + (seconds); \
         !(condition) && monotonic_seconds() < deadline;) \
    WAKEUP_SLEEP_UNLESS(wakeup, condition, \
                        (int64_t)(CLAMP(deadline - monotonic_seconds(), 0, 1) * SECOND))

struct supervisor {
    pthread_t thread;
    struct wakeup wakeup, caller_wakeup; /* the caller: who starts it, reads, or releases it last */
    _Atomic unsigned users;
    struct supervisor *next_abandoned;

    pthread_mutex_t editing; /* held while `config` or the connection changes, which may be long */
    pthread_mutex_t lock;    /* held briefly, to set what follows, and to add an event */
    struct config *config;
    struct connection *connection; /* from its start until just before it is closed */
    struct playback_signal signal; /* empty unless this thread plays */

    _Atomic(struct connection *) lent;
    _Atomic pid_t reader; /* its thread, once it has asked for a connection */
    _Atomic bool tried, hopeless, dac_failed, worked, interrupted, closing, finished;
    _Atomic double rate, park_seconds; /* the latter is 0 until a DAC has started */
    struct error failure, dac_failure; /* fixed once `hopeless`, and while `dac_failed` */
    struct event events[QUEUED_EVENTS];
    _Atomic size_t events_added, events_passed;

    struct weights_exchange weights;
    struct bench_state bench;
    bool ever_started;
};

static void queue_event(void *context, const struct event *event)
{
    struct supervisor *self = context;
    pthread_mutex_lock(&self->lock);
    if (self->events_added - self->events_passed < QUEUED_EVENTS) {
        self->events[self->events_added % QUEUED_EVENTS] = *event;
        self->events_added++;
    }
    pthread_mutex_unlock(&self->lock);
}

void supervisor_pass_events(struct supervisor *self, const struct event_sink *sink, uint64_t frame)
{
    for (; self->events_passed < self->events_added; self->events_passed++) {
        const struct event *event = &self->events[self->events_passed % QUEUED_EVENTS];
        event_raise(sink, event->level, event->kind, frame, "%s", event->message);
    }
}

/* A mistake in the configuration ends the run, but not once the instrument has been seen to work:
 * it may be half-way through starting again. */
static void report_failure(struct supervisor *self, const struct error *error)
{
    const bool hopeless = error->kind == ERROR_INPUT && !self->ever_started;
    if (!hopeless && !g_str_equal(error->text, self->failure.text))
        event_raise(&self->bench.events, EVENT_WARNING, "waiting", 0, "%s; trying again",
                    error->text);
    self->failure = *error;
    self->hopeless = hopeless;
    self->tried = true;
    wakeup_signal(&self->caller_wakeup);
}

static bool is_over(const struct supervisor *self)
{
    return !self->lent || self->closing;
}

/* It `plays` an open loop's drive itself, and otherwise sends the blocks that the reader makes. */
static void serve_dac(struct supervisor *self, struct connection *connection, bool plays)
{
    struct sched_param priority; /* the DAC is as urgent as the ADC */
    if (sched_getparam(self->reader, &priority) == 0)
        sched_setscheduler(0, sched_getscheduler(self->reader), &priority);
    struct iio_dac *dac = &connection->dac;
    const double block_seconds = (double)dac->block / dac->frame_rate;
    bool ok = true;
    for (double due = plays ? 0 : INFINITY; ok && !is_over(self);) {
        if (dac->sent < dac->staged) {
            ok = dac_send(dac, &self->dac_failure);
        } else if (monotonic_seconds() >= due) {
            pthread_mutex_lock(&self->lock);
            playback_prepare(self->signal, dac, dac->block);
            pthread_mutex_unlock(&self->lock);
            due = fmax(due, monotonic_seconds() - dac->queue_seconds + block_seconds) +
                  block_seconds / PLAYER_HASTE;
            ok = dac_push(dac, &self->dac_failure);
        } else {
            SLEEP_UNTIL(&self->wakeup, is_over(self) || dac->sent < dac->staged,
                        due - monotonic_seconds());
        }
    }
    self->dac_failed = !ok;
    if (!ok)
        iio_stream_cancel(connection->adc.stream);
}

/* It offers nothing if a reload came while the connection was being made. */
static void offer(struct supervisor *self, struct connection *connection)
{
    pthread_mutex_lock(&self->editing);
    pthread_mutex_lock(&self->lock);
    self->lent = self->connection =
        connection && connection->config == self->config ? connection : NULL;
    pthread_mutex_unlock(&self->lock);
    pthread_mutex_unlock(&self->editing);
    wakeup_signal(&self->caller_wakeup);
}

/* Starts once the reader asks, so that nothing overflows while the daemon is being set up. */
static bool lend(struct supervisor *self, struct connection *connection, struct error *error)
{
    const struct iio_plan *plan = &connection->plan;
    const bool plays = connection->dac.column_count && !dac_follows_adc(connection->config);
    self->rate = plan->adc_rate;
    self->tried = true;
    wakeup_signal(&self->caller_wakeup);
    SLEEP_UNTIL(&self->wakeup, self->reader || self->closing, INFINITY);
    if (self->closing)
        return true;
    if (!connection_start(connection, error))
        return false;
    self->ever_started = true;
    self->failure = (struct error){0};
    self->dac_failed = false;
    if (connection->dac.column_count)
        self->park_seconds = PARK_WAIT + 2 * (double)plan->lead / plan->frame_rate;
    connection->dac.sender = &self->wakeup;
    offer(self, connection);
    if (plays || connection->dac.ring)
        serve_dac(self, connection, plays);
    SLEEP_UNTIL(&self->wakeup, is_over(self), INFINITY);
    offer(self, NULL);
    return true;
}

static void connect_once(struct supervisor *self)
{
    struct error error;
    pthread_mutex_lock(&self->lock);
    struct config *config = config_ref(self->config);
    pthread_mutex_unlock(&self->lock);
    struct connection *connection = connection_open(config, &self->bench, &error);
    config_unref(config);
    if (!connection || !lend(self, connection, &error))
        report_failure(self, &error);
    if (connection)
        connection_close(connection);
}

static void *supervise(void *context)
{
    struct supervisor *self = context;
    double pause = SHORTEST_PAUSE;
    while (!self->closing && !self->interrupted && !self->hopeless) {
        self->worked = false;
        connect_once(self);
        pause = self->worked ? SHORTEST_PAUSE : fmin(2 * pause, LONGEST_PAUSE);
        SLEEP_UNTIL(&self->wakeup, self->closing, pause);
    }
    SLEEP_UNTIL(&self->wakeup, self->closing, INFINITY);
    if (self->bench.unparked)
        connect_once(self);
    self->finished = true;
    wakeup_signal(&self->caller_wakeup);
    return NULL;
}

static bool same_drive(const struct config *a, const struct config *b)
{
    const char *const keys[] = {"seed", "source.seed", "task", "drive", "feedback.noise"};
    for (size_t i = 0; i < LENGTH_OF(keys); i++) {
        if (config_differs(a, b, keys[i]))
            return false;
    }
    return true;
}

enum reconfigured supervisor_configure(struct supervisor *self, const struct config *config,
                                       struct error *error)
{
    const bool drives = config->source.iio.dac.channels.count,
               plays = drives && !dac_follows_adc(config);
    struct playback_signal signal = {.task = plays ? task_open(config, error) : NULL,
                                     .weights =
                                         config->source.iio.dac.weights ? &self->weights : NULL};
    signal.waveform = signal.task ? waveform_new(config, signal.task, error) : NULL;
    enum reconfigured result = plays && !signal.waveform ? RECONFIGURE_REFUSED : RECONFIGURED;
    pthread_mutex_lock(&self->editing);
    if (self->connection && result == RECONFIGURED)
        result = connection_reconfigure(self->connection, config, error);
    if (result != RECONFIGURE_REFUSED) {
        if (self->connection &&
            (result != RECONFIGURED || (drives && !same_drive(self->config, config))))
            self->bench.revision++;
        const struct playback_signal old = self->signal;
        pthread_mutex_lock(&self->lock);
        config_unref(self->config);
        self->config = config_ref(config);
        self->signal = signal;
        signal = old;
        pthread_mutex_unlock(&self->lock);
    }
    pthread_mutex_unlock(&self->editing);
    waveform_free(signal.waveform);
    task_free(signal.task);
    return result;
}

uint64_t supervisor_revision(const struct supervisor *self)
{
    return self->bench.revision;
}

struct weights_exchange *supervisor_weights(struct supervisor *self)
{
    return &self->weights;
}

struct supervisor *supervisor_start(const struct config *config, double *rate, struct error *error)
{
    struct supervisor *self = g_new0(struct supervisor, 1);
    self->bench = (struct bench_state){json_object(), .events = {queue_event, self}};
    weights_exchange_init(&self->weights);
    wakeup_init(&self->wakeup);
    wakeup_init(&self->caller_wakeup);
    pthread_mutex_init(&self->editing, NULL);
    pthread_mutex_init(&self->lock, NULL);
    self->hopeless = supervisor_configure(self, config, &self->failure) == RECONFIGURE_REFUSED;
    self->thread = thread_start("iio", supervise, supervisor_share(self));
    SLEEP_UNTIL(&self->caller_wakeup, self->tried || self->hopeless, FIRST_WAIT);
    *rate = self->rate;
    if (!self->hopeless)
        return self;
    *error = self->failure;
    supervisor_release(self);
    return NULL;
}

struct supervisor *supervisor_share(struct supervisor *self)
{
    self->users++;
    return self;
}

bool supervisor_borrow(struct supervisor *self, struct connection **connection, struct error *error)
{
    self->reader = gettid();
    wakeup_signal(&self->wakeup);
    SLEEP_UNTIL(&self->caller_wakeup, self->lent || self->interrupted || self->hopeless,
                BORROW_WAIT);
    *connection = self->lent;
    if (!self->hopeless)
        return true;
    *error = self->failure;
    return false;
}

void supervisor_return(struct supervisor *self, bool worked, struct error *error)
{
    if (self->dac_failed)
        *error = self->dac_failure;
    self->worked = worked;
    self->lent = NULL;
    wakeup_signal(&self->wakeup);
}

/* libiio reports a cancelled transfer as an error, so a healthy one gets a moment to end. */
void supervisor_interrupt(struct supervisor *self)
{
    self->interrupted = true;
    wakeup_signal(&self->caller_wakeup);
    for (const double end = monotonic_seconds() + CANCEL_WAIT;
         self->lent && monotonic_seconds() < end;)
        g_usleep(1000);
    pthread_mutex_lock(&self->lock);
    if (self->lent)
        iio_stream_cancel(self->connection->adc.stream);
    pthread_mutex_unlock(&self->lock);
}

bool supervisor_interrupted(const struct supervisor *self)
{
    return self->interrupted;
}

void supervisor_release(struct supervisor *self)
{
    if (!self || --self->users > 0)
        return;
    self->closing = true;
    wakeup_signal(&self->wakeup);
    SLEEP_UNTIL(&self->caller_wakeup, self->finished, fmax(self->park_seconds, CLOSE_WAIT));
    const bool finished = self->finished;
    if (self->park_seconds > 0 && (!finished || self->bench.unparked))
        g_warning("the instrument does not answer, so the DAC may not be parked");
    if (!finished) { /* it is stuck in libiio and may wake at any time, so all is kept */
        static struct supervisor *_Atomic abandoned;
        pthread_detach(self->thread);
        self->next_abandoned = atomic_exchange(&abandoned, self);
        return;
    }
    pthread_join(self->thread, NULL);
    waveform_free(self->signal.waveform);
    task_free(self->signal.task);
    json_decref(self->bench.journal);
    config_unref(self->config);
    wakeup_destroy(&self->wakeup);
    wakeup_destroy(&self->caller_wakeup);
    g_free(self);
}
