/* All that we use of libiio 0.x. No other file includes it.
 *
 * An error is ERROR_INPUT if the instrument answered and refused, and ERROR_RUNTIME if it did not
 * answer. After the latter, close the instrument: using it again can hang or read rubbish. */
#pragma once

#include <jansson.h>

#include "drivers/iio/column.h"

#define ATTRIBUTE_SIZE 1024

struct instrument;
struct iio_stream;

struct device {
    struct instrument *instrument;
    const char *name;
    bool output; /* which of its channels are meant */
};

/* Given an empty or unknown host, libiio searches the network and takes whichever instrument
 * answers. So it is only ever given a URI that has passed these. The first looks at the text alone;
 * the second gives the host as a number, which may take long. Release that with g_free. */
bool uri_check(const char *uri, struct error *error);
char *uri_resolve(const char *uri, struct error *error);

/* Takes five seconds or more if the host is down. */
struct instrument *instrument_open(const char *uri, struct error *error);
void instrument_close(struct instrument *instrument);
bool instrument_set_timeout(struct instrument *instrument, double timeout, struct error *error);
/* One of the context, or NULL. */
const char *instrument_attribute(struct instrument *instrument, const char *name);
/* [{id, name, trigger, attributes, channels: [{id, output, format, repeat, attributes}]}] */
json_t *instrument_describe(struct instrument *instrument);

bool device_exists(struct device device, struct error *error);
/* Its name, even if it was found by its id. */
const char *device_model(struct device device);
bool device_has_channel(struct device device, const char *channel);
/* `name` is a channel that can stream, as in "voltage0", or "voltage0/2" if it repeats. It leaves
 * the place and the scale alone. */
bool device_find_column(struct device device, const char *name, struct column *column,
                        struct error *error);
bool device_set_trigger(struct device device, const char *trigger, struct error *error);
/* The name of its trigger, or NULL. */
const char *device_trigger(struct device device);
/* Whether it can take a trigger, and has none. */
bool device_lacks_trigger(struct device device);

/* Without a channel, `name` is that of the file in sysfs. These return 0 or a negative errno. */
int attribute_read(struct device device, const char *channel, const char *name,
                   char value[ATTRIBUTE_SIZE]);
int attribute_write(struct device device, const char *channel, const char *name, const char *value);
int device_write_register(struct device device, uint32_t address, uint32_t value);
/* Sets the error from such a result, after the words in `format`. Always false. */
PRINTF_LIKE(3) bool instrument_failed(struct error *error, int result, const char *format, ...);

/* How a converter's samples are queued in the kernel. */
struct iio_queue {
    size_t multiple;       /* DMA moves only multiples of this many scans; 0 without DMA */
    size_t block, buffers; /* scans in a transfer, and transfers in the queue */
};

/* Before the stream opens, for a channel that is not one of its columns. */
void device_enable_channel(struct device device, const char *channel);
/* Starts the device, and sets each column's place. queue->block may be rounded up. */
struct iio_stream *iio_stream_open(struct device device, struct column *columns, size_t count,
                                   struct iio_queue *queue, struct error *error);
void iio_stream_close(struct iio_stream *stream);
/* From another thread: the transfer under way fails, and so does every later one. */
void iio_stream_cancel(struct iio_stream *stream);

/* Waits for samples without taking any. Over a network it cannot, and is true at once. */
bool iio_stream_await(struct iio_stream *stream, double seconds);
/* The scans are valid until the next transfer. */
REALTIME bool iio_stream_refill(struct iio_stream *stream, struct scans *scans,
                                struct error *error);
REALTIME struct scans iio_stream_room(struct iio_stream *stream);
REALTIME bool iio_stream_push(struct iio_stream *stream, size_t count, struct error *error);
