#include "drivers/stream/socket_table.h"

#include <glib.h>
#include <string.h>
#include <zmq.h>

#include "drivers/os/listener.h"
#include "drivers/table/format.h"
#include "proto/endpoint.h"

#define QUEUED_MESSAGES 32

struct socket_table {
    struct table table;
    struct listener listener;
    zmq_msg_t number, data, previous;
    struct message_counter counter;
    size_t rows, row; /* in `data`, and the next of them */
};

static const char *find_fault(const struct message_parts *message, size_t row_size)
{
    if (message->parts > 2)
        return "a message of more than two parts";
    if (message->parts == 2 && message->number_size != sizeof(uint64_t))
        return "a message whose first part is not a row number of 8 bytes";
    if (message->size % row_size)
        return "a message that is not a whole number of rows; check dtype and channels";
    return NULL;
}

const char *message_decode(struct message_counter *counter, const struct message_parts *message,
                           struct message_content *content)
{
    const char *fault = find_fault(message, counter->row_size);
    if (message->new_sender)
        counter->doubt = "a producer started again, or a second one joined";
    if (fault) {
        counter->doubt = "a malformed message held an unknown number of rows";
        return fault;
    }
    guint64 first = counter->presumed;
    if (message->parts == 2) {
        memcpy(&first, message->number, sizeof first);
        first = GUINT64_FROM_LE(first);
        counter->doubt = NULL;
    }
    content->rows = message->size / counter->row_size;
    counter->presumed = first + content->rows;
    if (first - counter->expected > MESSAGE_MAX_JUMP) /* huge if it went back */
        counter->doubt = "the producer's row numbers started again";
    if (message->size > MESSAGE_MAX_SIZE)
        return "a message larger than 4 MiB; send fewer rows at a time";
    content->lost = counter->doubt ? COUNT_UNSET : first - counter->expected;
    content->break_cause = counter->doubt;
    counter->expected = counter->presumed;
    counter->doubt = NULL;
    return NULL;
}

/* The properties of a connection lie in one place, which is not reused while a message of that
 * connection is held. Its descriptor would not do: a restarted producer gets the same one. */
static const char *connection_of(const zmq_msg_t *message)
{
    return zmq_msg_gets(message, "Socket-Type");
}

/* False if nothing came. The parts of a message arrive together. */
static bool receive(struct socket_table *self, struct message_parts *message)
{
    *message = (struct message_parts){0};
    do {
        if (message->parts > 0)
            zmq_msg_move(&self->number, &self->data);
        if (zmq_msg_recv(&self->data, self->listener.socket, 0) < 0)
            return false;
        message->parts++;
    } while (zmq_msg_more(&self->data));
    const char *before = connection_of(&self->previous);
    message->new_sender = before && before != connection_of(&self->data);
    if (!before || message->new_sender)
        zmq_msg_copy(&self->previous, &self->data);
    message->number = zmq_msg_data(&self->number);
    message->number_size = zmq_msg_size(&self->number);
    message->size = zmq_msg_size(&self->data);
    return true;
}

static void next_message(struct socket_table *self)
{
    struct table *table = &self->table;
    struct message_parts message;
    struct message_content content;
    if (!receive(self, &message))
        return;
    const char *fault = message_decode(&self->counter, &message, &content);
    if (fault) {
        table->skipped++;
        table->skip_cause = fault;
        return;
    }
    self->row = 0;
    self->rows = content.rows;
    table->lost = content.lost;
    table->break_cause = content.break_cause;
    table->ended = content.rows == 0;
}

static bool socket_view(struct table *table, const void **rows, size_t limit, size_t *count,
                        struct error *error)
{
    (void)error;
    struct socket_table *self = CONTAINER_OF(table, struct socket_table, table);
    table->lost = 0;
    if (self->row == self->rows && !table->ended)
        next_message(self);
    *count = min_count(limit, self->rows - self->row);
    if (*count > 0)
        *rows = (const char *)zmq_msg_data(&self->data) + self->row * self->counter.row_size;
    self->row += *count;
    return true;
}

static void socket_free(struct table *table)
{
    struct socket_table *self = CONTAINER_OF(table, struct socket_table, table);
    zmq_msg_close(&self->number);
    zmq_msg_close(&self->data);
    zmq_msg_close(&self->previous);
    listener_close(&self->listener);
    g_free(self);
}

static bool start_listening(struct socket_table *self, const struct config *config,
                            struct error *error)
{
    /* Past this limit ZeroMQ drops the connection unseen; below it, we can count the message. */
    self->listener = listener_new(ZMQ_PULL, 4L * MESSAGE_MAX_SIZE);
    socket_set(self->listener.socket, ZMQ_RCVHWM, QUEUED_MESSAGES);
    socket_set(self->listener.socket, ZMQ_RCVTIMEO, INPUT_PATIENCE_MS);
    return listener_bind(&self->listener, self->table.path,
                         config->source.stream.encrypt ? &config->control : NULL, error);
}

static bool describe(struct table *table, const struct stream_config *config, struct error *error)
{
    const struct table_settings *settings = &config->columns.table;
    const bool port = config->endpoint[strspn(config->endpoint, "0123456789")] == '\0';
    table->path = g_strconcat(port ? "tcp://127.0.0.1:" : "", config->endpoint, NULL);
    if (!table_raw_type(settings->dtype ? settings->dtype : "float32", &table->type, error))
        return false;
    if (table->type.kind == 'c')
        return error_input(error, "send each complex number as two real channels");
    table_add_columns(table, max_count(settings->channels, config->names.count));
    for (size_t i = 0; i < config->names.count; i++)
        table_name_column(table, i, config->names.values[i]);
    table_find_time(table, NULL, 0);
    return true;
}

struct table *socket_table_open(const struct config *config, bool listen, struct error *error)
{
    static const struct table_ops ops = {.view = socket_view, .free = socket_free};
    struct socket_table *self = g_new0(struct socket_table, 1);
    self->table.ops = &ops;
    zmq_msg_init(&self->number);
    zmq_msg_init(&self->data);
    zmq_msg_init(&self->previous);
    if (config->source.stream.encrypt && !config->control.key) {
        error_input(error, "source.encrypt: needs control.key and control.allowed_keys; "
                           "`reservoir keygen` makes keys");
    } else if (!describe(&self->table, &config->source.stream, error)) {
        error_prefix(error, "source.dtype: ");
    } else if (listen && !start_listening(self, config, error)) {
        error_prefix(error, "source.endpoint: ");
    } else {
        self->counter.row_size = self->table.width * self->table.type.size;
        return &self->table;
    }
    table_close(&self->table);
    return NULL;
}
