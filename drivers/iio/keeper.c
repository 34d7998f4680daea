#include "drivers/iio/keeper.h"

#include <glib.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

#include "drivers/os/clock.h"
#include "drivers/os/process.h"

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

struct keeper {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    _Atomic bool interrupted;
    struct keeper *next_abandoned;

    struct config *config;
    struct programme programme;
    struct connection *running; /* from its start until the reader has given it back */
    bool wanted, worked, closing, finished;
    bool tried, ever_started;
    double rate, queue_seconds;
    struct error fatal, dac_failure;
    struct event events[QUEUED_EVENTS];
    size_t event_count;

    /* The thread's own. */
    struct legacy legacy;
    struct error last_failure;
};

/* Up to keep_connected(), all but queue_event() are called with the lock held. */

static bool wait_until(struct keeper *keeper, double deadline)
{
    const struct timespec time = {(time_t)deadline, (long)(fmod(deadline, 1) * 1e9)};
    return pthread_cond_timedwait(&keeper->changed, &keeper->lock, &time) == 0;
}

static void queue_event(void *context, const struct event *event)
{
    struct keeper *keeper = context;
    pthread_mutex_lock(&keeper->lock);
    if (keeper->event_count < QUEUED_EVENTS)
        keeper->events[keeper->event_count++] = *event;
    pthread_mutex_unlock(&keeper->lock);
}

static struct connection *open_connection(struct keeper *keeper, struct error *error)
{
    const struct event_sink events = {queue_event, keeper};
    struct config *config = config_ref(keeper->config);
    pthread_mutex_unlock(&keeper->lock);
    struct connection *connection =
        connection_open(config, &keeper->legacy, (struct reporter){&events}, error);
    pthread_mutex_lock(&keeper->lock);
    config_unref(config);
    return connection;
}

static void close_connection(struct keeper *keeper, struct connection *connection)
{
    pthread_mutex_unlock(&keeper->lock);
    connection_close(connection);
    pthread_mutex_lock(&keeper->lock);
}

/* A mistake in the configuration ends the run, but not once the instrument has been seen to work:
 * it may be half-way through starting again. */
static void report_failure(struct keeper *keeper, const struct error *error)
{
    const struct event_sink events = {queue_event, keeper};
    if (error->kind == ERROR_INPUT && !keeper->ever_started) {
        keeper->fatal = *error;
    } else if (!g_str_equal(error->text, keeper->last_failure.text)) {
        pthread_mutex_unlock(&keeper->lock);
        event_raise(&events, EVENT_WARNING, "waiting", 0, "%s; trying again", error->text);
        pthread_mutex_lock(&keeper->lock);
    }
    keeper->last_failure = *error;
    keeper->tried = true;
    pthread_cond_broadcast(&keeper->changed);
}

static bool lent(const struct keeper *keeper)
{
    return keeper->running && !keeper->closing;
}

static void play(struct keeper *keeper, struct connection *connection)
{
    struct dac *dac = &connection->dac;
    const double block_seconds = (double)dac->block / dac->frame_rate;
    double due = 0;
    while (lent(keeper)) {
        due = fmax(due, monotonic_seconds() - dac->queue_seconds + block_seconds);
        if (due > monotonic_seconds() && wait_until(keeper, due))
            continue;
        due += block_seconds / PLAYER_HASTE;
        dac_prepare(dac, dac->block, keeper->programme.waveform, keeper->programme.task);
        pthread_mutex_unlock(&keeper->lock);
        struct error error;
        const bool pushed = dac_push(dac, &error);
        pthread_mutex_lock(&keeper->lock);
        if (!pushed) {
            keeper->dac_failure = error;
            iio_stream_cancel(connection->adc.stream);
            return;
        }
    }
}

/* Starts once the reader asks, so that nothing overflows while the daemon is being set up. */
static bool lend(struct keeper *keeper, struct connection *connection, struct error *error)
{
    keeper->tried = true;
    keeper->rate = connection->plan.adc_rate;
    pthread_cond_broadcast(&keeper->changed);
    while (!keeper->wanted && !keeper->closing)
        pthread_cond_wait(&keeper->changed, &keeper->lock);
    if (keeper->closing)
        return true;
    pthread_mutex_unlock(&keeper->lock);
    const bool started = connection_start(connection, error);
    pthread_mutex_lock(&keeper->lock);
    if (!started)
        return false;

    keeper->ever_started = true;
    keeper->last_failure = keeper->dac_failure = (struct error){0};
    keeper->queue_seconds = (double)connection->plan.lead / connection->plan.frame_rate;
    keeper->running = connection;
    pthread_cond_broadcast(&keeper->changed);
    if (keeper->programme.waveform)
        play(keeper, connection);
    while (lent(keeper))
        pthread_cond_wait(&keeper->changed, &keeper->lock);
    keeper->running = NULL;
    return true;
}

static void connect_once(struct keeper *keeper)
{
    struct error error;
    struct connection *connection = open_connection(keeper, &error);
    if (!connection || !lend(keeper, connection, &error))
        report_failure(keeper, &error);
    if (connection)
        close_connection(keeper, connection);
}

static void *keep_connected(void *context)
{
    struct keeper *keeper = context;
    pthread_mutex_lock(&keeper->lock);
    double pause = SHORTEST_PAUSE;
    while (!keeper->closing && !keeper->interrupted && !keeper->fatal.kind) {
        keeper->worked = false;
        connect_once(keeper);
        pause = keeper->worked ? SHORTEST_PAUSE : fmin(2 * pause, LONGEST_PAUSE);
        const double again = monotonic_seconds() + pause;
        while (!keeper->closing && wait_until(keeper, again))
            continue;
    }
    if (keeper->legacy.unparked)
        connect_once(keeper);
    keeper->finished = true;
    pthread_cond_broadcast(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);
    return NULL;
}

struct keeper *keeper_new(const struct config *config, struct programme programme)
{
    struct keeper *keeper = g_new0(struct keeper, 1);
    keeper->config = config_ref(config);
    keeper->programme = programme;
    keeper->legacy.originals = json_object();
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&keeper->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&keeper->lock, NULL);

    keeper->thread = thread_start("iio", keep_connected, keeper);
    return keeper;
}

bool keeper_await_first(struct keeper *keeper, double *rate, struct error *error)
{
    const double deadline = monotonic_seconds() + FIRST_WAIT;
    pthread_mutex_lock(&keeper->lock);
    while (!keeper->tried && wait_until(keeper, deadline))
        continue;
    *rate = keeper->rate;
    const bool hopeless = keeper->fatal.kind;
    if (hopeless)
        *error = keeper->fatal;
    pthread_mutex_unlock(&keeper->lock);
    return !hopeless;
}

/* The DAC is as urgent as the ADC. */
static void share_priority(const struct keeper *keeper)
{
    int policy;
    struct sched_param priority;
    if (keeper->programme.waveform &&
        pthread_getschedparam(pthread_self(), &policy, &priority) == 0)
        pthread_setschedparam(keeper->thread, policy, &priority);
}

bool keeper_borrow(struct keeper *keeper, struct connection **connection, struct reporter reporter,
                   struct error *error)
{
    const double deadline = monotonic_seconds() + BORROW_WAIT;
    pthread_mutex_lock(&keeper->lock);
    if (!keeper->wanted)
        share_priority(keeper);
    keeper->wanted = true;
    pthread_cond_broadcast(&keeper->changed);
    while (!keeper->running && !keeper->interrupted && !keeper->fatal.kind &&
           wait_until(keeper, deadline))
        continue;
    for (const struct event *event = keeper->events; event < keeper->events + keeper->event_count;
         event++)
        event_raise(reporter.events, event->level, event->kind, reporter.frame, "%s",
                    event->message);
    keeper->event_count = 0;
    *connection = keeper->running;
    const bool hopeless = keeper->fatal.kind;
    if (hopeless)
        *error = keeper->fatal;
    pthread_mutex_unlock(&keeper->lock);
    return !hopeless;
}

void keeper_return(struct keeper *keeper, bool worked, struct error *error)
{
    pthread_mutex_lock(&keeper->lock);
    if (keeper->dac_failure.kind)
        *error = keeper->dac_failure;
    keeper->running = NULL;
    keeper->worked = worked;
    pthread_cond_broadcast(&keeper->changed);
    pthread_mutex_unlock(&keeper->lock);
}

void keeper_follow(struct keeper *keeper, const struct config *config, struct programme *programme)
{
    pthread_mutex_lock(&keeper->lock);
    config_unref(keeper->config);
    keeper->config = config_ref(config);
    const struct programme old = keeper->programme;
    keeper->programme = *programme;
    *programme = old;
    pthread_mutex_unlock(&keeper->lock);
}

/* libiio reports a cancelled transfer as an error, so a healthy one gets a moment to end. */
void keeper_interrupt(struct keeper *keeper)
{
    const double deadline = monotonic_seconds() + CANCEL_WAIT;
    pthread_mutex_lock(&keeper->lock);
    keeper->interrupted = true;
    pthread_cond_broadcast(&keeper->changed);
    while (keeper->running && wait_until(keeper, deadline))
        continue;
    if (keeper->running)
        iio_stream_cancel(keeper->running->adc.stream);
    pthread_mutex_unlock(&keeper->lock);
}

bool keeper_interrupted(const struct keeper *keeper)
{
    return keeper->interrupted;
}

static void keeper_free(struct keeper *keeper)
{
    programme_clear(&keeper->programme);
    json_decref(keeper->legacy.originals);
    config_unref(keeper->config);
    pthread_cond_destroy(&keeper->changed);
    pthread_mutex_destroy(&keeper->lock);
    g_free(keeper);
}

/* Its thread is stuck in libiio and may wake at any time, so it is kept until the process ends. */
static void abandon(struct keeper *keeper)
{
    static struct keeper *_Atomic abandoned;
    pthread_detach(keeper->thread);
    keeper->next_abandoned = atomic_exchange(&abandoned, keeper);
}

void keeper_close(struct keeper *keeper)
{
    if (!keeper)
        return;
    pthread_mutex_lock(&keeper->lock);
    const bool drove = keeper->ever_started && keeper->config->source.iio.dac.given;
    const double deadline =
        monotonic_seconds() + (drove ? PARK_WAIT + keeper->queue_seconds : CLOSE_WAIT);
    keeper->closing = true;
    pthread_cond_broadcast(&keeper->changed);
    while (!keeper->finished && wait_until(keeper, deadline))
        continue;
    const bool finished = keeper->finished;
    if (drove && (!finished || keeper->legacy.unparked))
        g_warning("the instrument does not answer, so the DAC may not be parked");
    pthread_mutex_unlock(&keeper->lock);
    if (finished) {
        pthread_join(keeper->thread, NULL);
        keeper_free(keeper);
    } else {
        abandon(keeper);
    }
}

void programme_clear(struct programme *programme)
{
    waveform_free(programme->waveform);
    task_free(programme->task);
    *programme = (struct programme){0};
}
