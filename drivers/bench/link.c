#include "drivers/bench/link.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

#include "drivers/os/clock.h"
#include "drivers/os/listener.h"
#include "proto/endpoint.h"
#include "proto/json.h"
#include "proto/npy.h"

#define VERSION 1
#define PATIENCE_MS 100
#define FAREWELL_MS 1000
#define MAX_HEADER_BYTES (64 << 10)
#define MONITOR "inproc://monitor"

enum part {
    PART_SENDER,
    PART_HEADER,
    PART_VALUES,
    PART_OUTPUTS,
    PART_SURPLUS,
    PARTS,
};

struct bench_link {
    struct listener listener;
    void *monitor;
    char *endpoint;
    int64_t connections;
    bool announced, ever_met;

    enum {
        PROGRAM_ABSENT,
        PROGRAM_READY,
        PROGRAM_BUSY,
        PROGRAM_LATE, /* still busy, with a call that is void */
    } state;
    zmq_msg_t program, drive, parts[PARTS];
    GString *header;

    struct call call;
    uint64_t first_number, number; /* of the calls */
    uint64_t failures;             /* in a row, by this program */
    int64_t called_at, usual_time;
};

static void send_head(struct bench_link *link, zmq_msg_t *to, const char *text, size_t size,
                      int more)
{
    zmq_send(link->listener.socket, zmq_msg_data(to), zmq_msg_size(to), ZMQ_SNDMORE);
    zmq_send(link->listener.socket, text, size, more);
}

static void tell(struct bench_link *link, zmq_msg_t *to, const char *kind, const char *key,
                 const char *why)
{
    json_auto_t *header = json_pack("{ss so*}", "kind", kind, key, why ? json_text(why) : NULL);
    g_autofree char *text = json_dumps(header, JSON_COMPACT);
    send_head(link, to, text, strlen(text), 0);
}

static bool bind_link(struct bench_link *link, const struct config *config, struct error *error)
{
    const bool local = g_str_has_prefix(link->endpoint, "ipc://");
    if (!local && !config->control.key)
        return error_input(error, "anything but ipc:// needs CURVE; set control.key and "
                                  "control.allowed_keys (`reservoir keygen` makes keys)");
    link->listener = listener_new(ZMQ_ROUTER, MAX_CALL_VALUES * (long)sizeof(double));
    void *socket = link->listener.socket;
    socket_set(socket, ZMQ_RCVHWM, 4);
    socket_set(socket, ZMQ_RCVTIMEO, PATIENCE_MS);
    socket_set(socket, ZMQ_LINGER, FAREWELL_MS);
    socket_set(socket, ZMQ_TCP_KEEPALIVE, 1); /* a computer that is switched off closes nothing */
    socket_set(socket, ZMQ_TCP_KEEPALIVE_IDLE, 10);
    socket_set(socket, ZMQ_TCP_KEEPALIVE_INTVL, 2);
    zmq_socket_monitor(socket, MONITOR, ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED);
    link->monitor = socket_new(link->listener.context, ZMQ_PAIR, -1);
    socket_set(link->monitor, ZMQ_RCVHWM, 0); /* a full monitor would block libzmq's thread */
    zmq_connect(link->monitor, MONITOR);
    return listener_bind(&link->listener, link->endpoint, local ? NULL : &config->control, error);
}

struct bench_link *link_open(const struct config *config, struct error *error)
{
    struct bench_link *link = g_new0(struct bench_link, 1);
    const char *endpoint = config->source.bench.endpoint;
    link->endpoint = g_str_equal(endpoint, "default") ? endpoint_in_runtime_directory("bench")
                                                      : g_strdup(endpoint);
    link->header = g_string_new(NULL);
    /* So that no answer to an earlier daemon fits a call of this one. */
    link->first_number = link->number = g_random_int() >> 2;
    zmq_msg_init(&link->program);
    zmq_msg_init(&link->drive);
    for (size_t i = 0; i < PARTS; i++)
        zmq_msg_init(link->parts + i);
    if (bind_link(link, config, error))
        return link;
    error_prefix(error, "source.endpoint: ");
    link_close(link, NULL);
    return NULL;
}

void link_close(struct bench_link *link, const char *failure)
{
    if (!link)
        return;
    if (link->state != PROGRAM_ABSENT)
        tell(link, &link->program, "end", "failure", failure);
    zmq_msg_close(&link->program);
    zmq_msg_close(&link->drive);
    for (size_t i = 0; i < PARTS; i++)
        zmq_msg_close(link->parts + i);
    if (link->monitor) {
        zmq_socket_monitor(link->listener.socket, NULL, 0);
        zmq_close(link->monitor);
    }
    listener_close(&link->listener);
    g_string_free(link->header, true);
    g_free(link->endpoint);
    g_free(link);
}

bool link_is_ready(const struct bench_link *link)
{
    return link->state == PROGRAM_READY;
}

float *link_draft(struct bench_link *link, size_t values)
{
    zmq_msg_close(&link->drive);
    if (zmq_msg_init_size(&link->drive, values * sizeof(float)) != 0)
        g_error("out of memory");
    return zmq_msg_data(&link->drive);
}

void link_call(struct bench_link *link, const struct call *call)
{
    GString *header = link->header;
    g_string_printf(header,
                    "{\"kind\":\"call\",\"call\":%" PRIu64 ",\"first_frame\":%" PRIu64
                    ",\"frames\":%" PRIu64 ",\"fresh\":%s,\"attributes\":%s,\"shape\":[%zu",
                    ++link->number, call->first, call->frames, call->fresh ? "true" : "false",
                    call->attributes, call->rows);
    char rate[G_ASCII_DTOSTR_BUF_SIZE];
    if (call->columns)
        g_string_append_printf(header, ",%zu]", call->columns);
    else
        g_string_append_printf(header, "],\"samples\":%zu,\"rate\":%s", call->wanted_rows,
                               g_ascii_dtostr(rate, sizeof rate, call->rate));
    if (call->weight_count)
        g_string_append_printf(header, ",\"weights\":%zu", call->weight_count);
    g_string_append_c(header, '}');
    send_head(link, &link->program, header->str, header->len, ZMQ_SNDMORE);
    zmq_msg_send(&link->drive, link->listener.socket, call->weight_count ? ZMQ_SNDMORE : 0);
    if (call->weight_count)
        zmq_send(link->listener.socket, call->weights, call->weight_count * sizeof(float), 0);
    link->call = *call;
    link->state = PROGRAM_BUSY;
    link->called_at = monotonic_ns();
}

static bool receive(struct bench_link *link)
{
    size_t count = 0;
    for (bool more = true; more; count++) {
        zmq_msg_t *part = link->parts + min_count(count, PART_SURPLUS);
        if (zmq_msg_recv(part, link->listener.socket, 0) < 0)
            return false;
        more = zmq_msg_more(part);
    }
    for (; count < PARTS; count++) {
        zmq_msg_close(link->parts + count);
        zmq_msg_init(link->parts + count);
    }
    return true;
}

/* Small messages lie anywhere in ZeroMQ's buffer. */
static const void *aligned_data(zmq_msg_t *part)
{
    if ((uintptr_t)zmq_msg_data(part) % _Alignof(double)) {
        zmq_msg_t copy;
        zmq_msg_init_size(&copy, zmq_msg_size(part));
        memcpy(zmq_msg_data(&copy), zmq_msg_data(part), zmq_msg_size(part));
        zmq_msg_move(part, &copy);
    }
    return zmq_msg_data(part);
}

static bool check_readings(const struct stored_rows *rows, const char *what, struct error *error)
{
    const size_t columns = rows->step / rows->size, count = rows->count * columns;
    int all = true;
    for (size_t i = 0; rows->size == sizeof(float) && i < count; i++)
        all &= fabsf(((const float *)rows->bytes)[i]) <= LARGEST_READING;
    size_t bad = rows->size == sizeof(float) && all ? count : 0;
    while (bad < count && is_reading(rows_cell(rows, 0, bad)))
        bad++;
    return bad == count || error_runtime(error, "row %zu of the %s holds %g, which is no reading",
                                         bad / columns, what, rows_cell(rows, 0, bad));
}

static bool check_shape(const struct call *call, const json_t *header, size_t bytes,
                        struct stored_rows *rows, struct error *error)
{
    /* MATLAB writes a list of one number as that number. */
    const json_t *shape = json_object_get(header, "shape");
    const double length = json_number_or_nan(json_array_get(shape, 0) ?: shape);
    double columns = 1;
    for (size_t i = 1; i < json_array_size(shape); i++)
        columns *= json_number_or_nan(json_array_get(shape, i));
    const size_t size =
        g_strcmp0(text_at(header, "dtype"), "float64") == 0 ? sizeof(double) : sizeof(float);
    if (!(length * columns * (double)size == (double)bytes))
        return error_runtime(error, "the answer's \"shape\" does not fit its %zu bytes of float%zu",
                             bytes, 8 * size);
    const size_t step = size * call->wanted_columns;
    *rows = (struct stored_rows){NULL, bytes / step, step, 'f', size};
    const bool one_frame = call->columns && call->frames == 1 && columns == 1;
    if ((columns == (double)call->wanted_columns ||
         (one_frame && length == (double)call->wanted_columns)) &&
        rows->count >= call->fewest_rows && rows->count <= call->most_rows)
        return true;
    return error_runtime(
        error, "the answer has the shape (%.0f, %.0f), and should have (%zu, %zu): %s", length,
        columns, call->wanted_rows, call->wanted_columns,
        call->columns ? "a row for each frame, and source.nodes columns"
                      : "a row for each sample at source.rate, and source.channels columns");
}

static bool read_answer(struct bench_link *link, const json_t *header, struct answer *answer,
                        struct error *error)
{
    const struct call *call = &link->call;
    zmq_msg_t *values = link->parts + PART_VALUES, *outputs = link->parts + PART_OUTPUTS;
    if (number_at(header, "call") != (double)link->number)
        return error_runtime(error, "an answer must begin with a JSON object that holds the "
                                    "\"call\" that it answers");
    if (text_at(header, "error"))
        return error_runtime(error, "%s", text_at(header, "error"));
    if (!check_shape(call, header, zmq_msg_size(values), &answer->rows, error))
        return false;
    const size_t measured = call->frames * call->outputs;
    if (!measured && zmq_msg_size(outputs) > call->frames * sizeof(float)) /* as (time, volts) is */
        return error_runtime(error, "the answer is two arrays, and should be one: return only the "
                                    "response, with a column for each photodiode or node");
    if (measured && zmq_msg_size(outputs) != measured * sizeof(float))
        return error_runtime(error,
                             "the answer has %zu measured outputs, and should have %zu: return "
                             "(states, output)",
                             zmq_msg_size(outputs) / sizeof(float), measured);
    const json_t *clip = json_object_get(header, "clip");
    answer->clip_low = fmaxf((float)json_number_or_nan(json_array_get(clip, 0)), -INFINITY);
    answer->clip_high = fminf((float)json_number_or_nan(json_array_get(clip, 1)), INFINITY);
    answer->rows.bytes = aligned_data(values);
    answer->outputs = aligned_data(outputs);
    const struct stored_rows output = {(const char *)answer->outputs, measured ? call->frames : 0,
                                       call->outputs * sizeof(float), 'f', sizeof(float)};
    return check_readings(&answer->rows, "answer", error) &&
           check_readings(&output, "measured output", error);
}

static enum link_news note_failure(struct bench_link *link, struct source *source,
                                   const char *cause)
{
    struct source_status *status = &source->status;
    status->failed_calls++;
    status->waiting = true;
    snprintf(status->error, sizeof status->error, "the call for frame %" PRIu64 " failed: %.200s",
             link->call.first, cause);
    for (char *c = status->error; *c; c++) /* it goes into logs and terminals */
        *c = g_ascii_iscntrl(*c) ? ' ' : *c;
    event_raise(&source->events, EVENT_ERROR, "call_failed", source->next_frame, "%s",
                status->error);
    return LINK_FAILED;
}

static enum link_news fail(struct bench_link *link, struct source *source,
                           const struct bench_config *config, const char *cause)
{
    note_failure(link, source, cause);
    const bool again = link->failures++ < config->retries;
    tell(link, &link->program, again ? "park" : "end", "error", source->status.error);
    if (!again) {
        link->state = PROGRAM_ABSENT;
        link->announced = false;
    }
    return LINK_FAILED;
}

static bool is_program(struct bench_link *link, zmq_msg_t *sender)
{
    const size_t size = zmq_msg_size(sender);
    return link->state != PROGRAM_ABSENT && size == zmq_msg_size(&link->program) &&
           memcmp(zmq_msg_data(sender), zmq_msg_data(&link->program), size) == 0;
}

/* The newest program is the bench: the one before may be hanging in its instrument's driver. */
static enum link_news greet(struct bench_link *link, struct source *source)
{
    zmq_msg_t *sender = link->parts + PART_SENDER;
    if (link->state != PROGRAM_ABSENT && !is_program(link, sender))
        tell(link, &link->program, "end", "error", "another program has taken over the bench");
    const enum link_news news = link->state == PROGRAM_BUSY
                                    ? note_failure(link, source, "the program started again")
                                    : LINK_FAILED;
    zmq_msg_move(&link->program, sender);
    link->state = PROGRAM_READY;
    link->failures = 0;
    source->status.reconnects += link->ever_met;
    link->ever_met = true;
    event_raise(&source->events, EVENT_INFO, "connected", source->next_frame,
                "the bench's program has connected");
    return news;
}

static bool all_have_left(struct bench_link *link)
{
    for (uint16_t event; zmq_recv(link->monitor, &event, sizeof event, ZMQ_DONTWAIT) > 0;) {
        link->connections += event == ZMQ_EVENT_ACCEPTED ? 1 : -1;
        zmq_recv(link->monitor, &event, 0, 0); /* the address */
    }
    return link->connections <= 0;
}

static enum link_news bear_silence(struct bench_link *link, struct source *source,
                                   const struct bench_config *config)
{
    const bool busy = link->state == PROGRAM_BUSY;
    if (all_have_left(link) && link->state != PROGRAM_ABSENT) {
        link->state = PROGRAM_ABSENT;
        link->announced = false;
        return busy ? note_failure(link, source, "the program has gone") : LINK_FAILED;
    }
    if (link->state == PROGRAM_ABSENT && !link->announced)
        event_raise(&source->events, EVENT_WARNING, "waiting", source->next_frame,
                    "waiting for the bench's program to connect to %s", link->endpoint);
    link->announced = true;
    const int64_t time = monotonic_ns() - link->called_at;
    source->status.waiting |= !busy || time > SECOND + 2 * link->usual_time;
    if (!busy || !((double)time > config->timeout * SECOND))
        return LINK_SILENT;
    link->state = PROGRAM_LATE;
    return fail(link, source, config, "there was no answer within source.timeout");
}

static enum link_news hear_program(struct bench_link *link, struct source *source,
                                   const struct bench_config *config, const json_t *header,
                                   struct answer *answer)
{
    const double number = number_at(header, "call");
    if (number > (double)link->first_number && number < (double)link->number)
        return LINK_SILENT;
    const bool awaited = link->state == PROGRAM_BUSY;
    link->state = PROGRAM_READY;
    if (!awaited)
        return LINK_SILENT;
    struct error error;
    if (!read_answer(link, header, answer, &error))
        return fail(link, source, config, error.text);
    link->usual_time = monotonic_ns() - link->called_at;
    link->failures = 0;
    source->status.calls++;
    source->status.waiting = false;
    return LINK_ANSWERED;
}

enum link_news link_listen(struct bench_link *link, struct source *source,
                           const struct bench_config *config, struct answer *answer)
{
    if (!receive(link))
        return bear_silence(link, source, config);
    zmq_msg_t *sender = link->parts + PART_SENDER, *text = link->parts + PART_HEADER;
    json_auto_t *header = zmq_msg_size(text) <= MAX_HEADER_BYTES
                              ? json_loadb(zmq_msg_data(text), zmq_msg_size(text), 0, NULL)
                              : NULL;
    if (json_number_value(json_object_get(header, "hello")) == VERSION)
        return greet(link, source);
    if (is_program(link, sender))
        return hear_program(link, source, config, header, answer);
    source->status.malformed += !json_object_get(header, "call");
    tell(link, sender, "end", "error",
         "this program is not the bench; connect a DEALER socket, and begin "
         "with {\"hello\": " G_STRINGIFY(VERSION) "}");
    return LINK_SILENT;
}
