#include "drivers/iio/instrument.h"

#include <errno.h>
#include <glib.h>
#include <iio.h>
#include <netdb.h>
#include <poll.h>

#include "proto/json.h"

/* A channel with padding after it, and where libiio said that it was. */
struct padded_channel {
    const struct iio_channel *channel;
    ptrdiff_t at;
};

struct iio_stream {
    struct iio_buffer *buffer;
    size_t step, block;
    ptrdiff_t library_step; /* lacks the padding at the end of a scan */
    GArray *padded;
};

static struct iio_context *context_of(struct instrument *instrument)
{
    return (struct iio_context *)instrument;
}

static struct iio_device *find_device(struct device device)
{
    return iio_context_find_device(context_of(device.instrument), device.name);
}

static const char *name_of(const struct iio_device *device)
{
    return iio_device_get_name(device) ?: iio_device_get_id(device);
}

static const char *cure(int code)
{
    switch (code) {
    case EACCES:
    case EPERM:
        return "; this user needs write access to the device in /dev and /sys";
    case EBUSY:
        return "; stop any other program that uses the device";
    case EINVAL:
    case ENOMEM:
    case ERANGE:
        return "; `reservoir devices URI` shows what the device offers";
    default:
        return NULL;
    }
}

bool instrument_failed(struct error *error, int result, const char *format, ...)
{
    char what[400], why[100];
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    iio_strerror(-result, why, sizeof why);
    const bool refused =
        cure(-result) || result == -ENOENT || result == -ENOSYS || result == -EOPNOTSUPP;
    error_set(error, refused ? ERROR_INPUT : ERROR_RUNTIME, "%s: %s%s", what, why,
              cure(-result) ?: "");
    return false;
}

#define IPV6 "[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]+(?:%[\\w.-]+)?"

/* False unless it is ip:HOST or ip:HOST:PORT. A port that was left out is empty. */
static bool split_address(const char *uri, char **host, char **port)
{
    g_autoptr(GRegex) address =
        g_regex_new("^ip:(?|(\\w[\\w.-]*)|\\[(" IPV6 ")\\]|(" IPV6 ")$)(?::([1-9][0-9]{0,4}))?$",
                    G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(address, uri, 0, &match))
        return false;
    *host = g_match_info_fetch(match, 1);
    *port = g_match_info_fetch(match, 2) ?: g_strdup("");
    return g_ascii_strtoull(*port, NULL, 10) <= G_MAXUINT16;
}

bool uri_check(const char *uri, struct error *error)
{
    g_autofree char *host = NULL;
    g_autofree char *port = NULL;
    if (g_str_has_prefix(uri, "serial:") && !iio_has_backend("serial"))
        return error_input(error, "this machine's libiio was built without serial ports; reach the "
                                  "instrument by ip:HOST or usb:BUS.ADDRESS.INTERFACE");
    if (split_address(uri, &host, &port) ||
        g_regex_match_simple("^(local:|usb:\\d+\\.\\d+(\\.\\d+)?|serial:/.+)$", uri,
                             G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0))
        return true;
    return error_input(error,
                       "\"%.100s\" does not name one instrument; write \"local:\", ip:HOST, "
                       "ip:HOST:PORT or usb:BUS.ADDRESS.INTERFACE",
                       uri);
}

static bool resolve_host(const char *host, char number[NI_MAXHOST], struct error *error)
{
    struct addrinfo *found;
    int status = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status == 0) {
        status = getnameinfo(found->ai_addr, found->ai_addrlen, number, NI_MAXHOST, NULL, 0,
                             NI_NUMERICHOST);
        freeaddrinfo(found);
    }
    if (status != 0)
        error_set(error, status == EAI_NONAME ? ERROR_INPUT : ERROR_RUNTIME,
                  "cannot find the host \"%s\" (%s); check the name, or give its address", host,
                  gai_strerror(status));
    return status == 0;
}

char *uri_resolve(const char *uri, struct error *error)
{
    g_autofree char *host = NULL;
    g_autofree char *port = NULL;
    char number[NI_MAXHOST];
    if (!uri_check(uri, error))
        return NULL;
    if (!split_address(uri, &host, &port))
        return g_strdup(uri);
    if (!resolve_host(host, number, error))
        return NULL;
    if (!*port)
        return g_strconcat("ip:", number, NULL);
    return g_strdup_printf(strchr(number, ':') ? "ip:[%s]:%s" : "ip:%s:%s", number, port);
}

struct instrument *instrument_open(const char *uri, struct error *error)
{
    g_autofree char *resolved = uri_resolve(uri, error);
    if (!resolved)
        return NULL;
    struct iio_context *context = iio_create_context_from_uri(resolved);
    if (!context && errno == ENOENT && g_str_equal(uri, "local:"))
        error_input(error, "this machine has no IIO devices; load the converter's driver");
    else if (!context)
        instrument_failed(error, -errno, "cannot reach %s", uri);
    return (struct instrument *)context;
}

void instrument_close(struct instrument *instrument)
{
    if (instrument)
        iio_context_destroy(context_of(instrument));
}

bool instrument_set_timeout(struct instrument *instrument, double timeout, struct error *error)
{
    struct iio_context *context = context_of(instrument);
    /* iiod is told to wait for half of what is set here. */
    const double factor = g_str_equal(iio_context_get_name(context), "local") ? 1000 : 2000;
    const int result = iio_context_set_timeout(context, (unsigned)(timeout * factor));
    return result >= 0 || instrument_failed(error, result, "cannot set the timeout");
}

const char *instrument_attribute(struct instrument *instrument, const char *name)
{
    return iio_context_get_attr_value(context_of(instrument), name);
}

static json_t *describe_value(ssize_t result, const char *value)
{
    return result < 0 ? json_null() : json_text(value);
}

static json_t *describe_channel(const struct iio_channel *channel)
{
    char value[ATTRIBUTE_SIZE];
    json_t *attributes = json_object();
    for (unsigned i = 0; i < iio_channel_get_attrs_count(channel); i++) {
        const char *name = iio_channel_get_attr(channel, i);
        json_object_set_new(
            attributes, iio_channel_attr_get_filename(channel, name),
            describe_value(iio_channel_attr_read(channel, name, value, sizeof value), value));
    }
    const struct iio_data_format *format = iio_channel_get_data_format(channel);
    json_t *type = iio_channel_is_scan_element(channel)
                       ? json_sprintf("%ce:%c%u/%u>>%u", format->is_be ? 'b' : 'l',
                                      format->is_signed ? 's' : 'u', format->bits, format->length,
                                      format->shift)
                       : json_null();
    return json_pack("{so sb so si so}", "id", json_text(iio_channel_get_id(channel)), "output",
                     iio_channel_is_output(channel), "format", type, "repeat",
                     MAX(format->repeat, 1), "attributes", attributes);
}

static json_t *describe_device(const struct iio_device *device)
{
    char value[ATTRIBUTE_SIZE];
    json_t *attributes = json_object(), *channels = json_array();
    for (unsigned i = 0; i < iio_device_get_attrs_count(device); i++) {
        const char *name = iio_device_get_attr(device, i);
        json_object_set_new(
            attributes, name,
            describe_value(iio_device_attr_read(device, name, value, sizeof value), value));
    }
    for (unsigned i = 0; i < iio_device_get_channels_count(device); i++)
        json_array_append_new(channels, describe_channel(iio_device_get_channel(device, i)));
    return json_pack("{so so sb so so}", "id", json_text(iio_device_get_id(device)), "name",
                     json_text(name_of(device)), "trigger", iio_device_is_trigger(device),
                     "attributes", attributes, "channels", channels);
}

json_t *instrument_describe(struct instrument *instrument)
{
    const struct iio_context *context = context_of(instrument);
    json_t *devices = json_array();
    for (unsigned i = 0; i < iio_context_get_devices_count(context); i++)
        json_array_append_new(devices, describe_device(iio_context_get_device(context, i)));
    return devices;
}

bool device_exists(struct device device, struct error *error)
{
    if (find_device(device))
        return true;
    const struct iio_context *context = context_of(device.instrument);
    g_autoptr(GString) names = g_string_new(NULL);
    for (unsigned i = 0; i < iio_context_get_devices_count(context); i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "",
                               name_of(iio_context_get_device(context, i)));
    return error_input(error, "there is no device \"%s\"; the instrument has: %s", device.name,
                       names->len ? names->str : "none");
}

const char *device_model(struct device device)
{
    return name_of(find_device(device));
}

static struct iio_channel *find_channel(struct device device, const char *name)
{
    struct iio_channel *channel = iio_device_find_channel(find_device(device), name, device.output);
    return channel && iio_channel_is_scan_element(channel) ? channel : NULL;
}

bool device_has_channel(struct device device, const char *channel)
{
    return find_channel(device, channel);
}

static bool refuse_channel(struct device device, const char *name, struct error *error)
{
    const struct iio_device *found = find_device(device);
    g_autoptr(GString) names = g_string_new(NULL);
    for (unsigned i = 0; i < iio_device_get_channels_count(found); i++) {
        const struct iio_channel *channel = iio_device_get_channel(found, i);
        if (iio_channel_is_scan_element(channel) && iio_channel_is_output(channel) == device.output)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                                   iio_channel_get_id(channel));
    }
    return error_input(error, "%s has no buffered %s \"%s\"; it has: %s", device.name,
                       device.output ? "output" : "input", name, names->len ? names->str : "none");
}

bool device_find_column(struct device device, const char *name, struct column *column,
                        struct error *error)
{
    const char *slash = strchr(name, '/');
    g_snprintf(column->channel, sizeof column->channel, "%.*s", (int)strcspn(name, "/"), name);
    const struct iio_channel *channel = find_channel(device, column->channel);
    if (!channel)
        return refuse_channel(device, name, error);
    const struct iio_data_format *format = iio_channel_get_data_format(channel);
    const unsigned repeat = MAX(format->repeat, 1);
    guint64 element = 0;
    if (slash ? !g_ascii_string_to_unsigned(slash + 1, 10, 0, repeat - 1, &element, NULL)
              : repeat > 1)
        return error_input(error, "%s has %u values in a scan; name one, from %s/0 to %s/%u",
                           column->channel, repeat, column->channel, column->channel, repeat - 1);
    if (format->length < 8 || format->length > 64 || __builtin_popcount(format->length) != 1 ||
        format->bits == 0 || format->bits + format->shift > format->length)
        return error_input(error, "%s stores %u bits in %u, which is not a format of IIO", name,
                           format->bits, format->length);
    column->element = element;
    column->format = (struct sample_format){format->length / 8, format->bits, format->shift,
                                            format->is_signed, format->is_be};
    return true;
}

bool device_set_trigger(struct device device, const char *trigger, struct error *error)
{
    const struct device clock = {device.instrument, trigger};
    if (!device_exists(clock, error))
        return false;
    const char *own = device_trigger(device);
    const int result = g_strcmp0(own, trigger)
                           ? iio_device_set_trigger(find_device(device), find_device(clock))
                           : 0;
    if (own && result == -EINVAL)
        return error_input(error, "%s refuses %s, and already has the trigger %s; remove this key",
                           device.name, trigger, own);
    if (result == -ENOENT)
        return error_input(
            error, "%s has a clock of its own, and takes no trigger; remove this key", device.name);
    return result >= 0 || instrument_failed(error, result, "cannot make %s the trigger of %s",
                                            trigger, device.name);
}

bool device_lacks_trigger(struct device device)
{
    const struct iio_device *trigger = NULL;
    return iio_device_get_trigger(find_device(device), &trigger) == 0 && !trigger;
}

const char *device_trigger(struct device device)
{
    const struct iio_device *trigger = NULL;
    return iio_device_get_trigger(find_device(device), &trigger) == 0 && trigger ? name_of(trigger)
                                                                                 : NULL;
}

static bool find_attribute(struct device device, const char *id, struct iio_channel **channel,
                           const char **name)
{
    if (!find_device(device))
        return false;
    if (!id)
        return iio_device_identify_filename(find_device(device), *name, channel, name) == 0;
    *channel = find_channel(device, id);
    return *channel && iio_channel_find_attr(*channel, *name);
}

static int status_of(ssize_t result)
{
    return (int)MIN(result, 0);
}

static const char *of_buffer(struct device device, const char *name)
{
    return g_str_has_prefix(name, "buffer/") && find_device(device)
               ? iio_device_find_buffer_attr(find_device(device), strchr(name, '/') + 1)
               : NULL;
}

int attribute_read(struct device device, const char *channel, const char *name,
                   char value[ATTRIBUTE_SIZE])
{
    struct iio_channel *found;
    value[0] = '\0';
    if (of_buffer(device, name))
        return status_of(iio_device_buffer_attr_read(find_device(device), of_buffer(device, name),
                                                     value, ATTRIBUTE_SIZE));
    if (!find_attribute(device, channel, &found, &name))
        return -ENOENT;
    const ssize_t result =
        found ? iio_channel_attr_read(found, name, value, ATTRIBUTE_SIZE)
              : iio_device_attr_read(find_device(device), name, value, ATTRIBUTE_SIZE);
    return status_of(result);
}

int attribute_write(struct device device, const char *channel, const char *name, const char *value)
{
    struct iio_channel *found;
    if (of_buffer(device, name))
        return status_of(
            iio_device_buffer_attr_write(find_device(device), of_buffer(device, name), value));
    if (!find_attribute(device, channel, &found, &name))
        return -ENOENT;
    const ssize_t result = found ? iio_channel_attr_write(found, name, value)
                                 : iio_device_attr_write(find_device(device), name, value);
    return status_of(result);
}

int device_write_register(struct device device, uint32_t address, uint32_t value)
{
    return find_device(device)
               ? status_of(iio_device_reg_write(find_device(device), address, value))
               : -ENOENT;
}

void device_enable_channel(struct device device, const char *channel)
{
    if (find_channel(device, channel))
        iio_channel_enable(find_channel(device, channel));
}

/* By the kernel's rule: in index order, each channel aligned to its size, and the scan to the
 * largest. libiio forgets the last part, and misplaces channels that repeat. */
static void lay_out(struct iio_stream *stream, struct device device, struct column *columns,
                    size_t count)
{
    const struct iio_device *found = find_device(device);
    struct padded_channel last = {0};
    size_t at = 0, end = 0, largest = 1;
    for (unsigned i = 0; i < iio_device_get_channels_count(found); i++) {
        const struct iio_channel *channel = iio_device_get_channel(found, i);
        if (!iio_channel_is_enabled(channel))
            continue;
        const struct iio_data_format *format = iio_channel_get_data_format(channel);
        const size_t size = format->length / 8 * MAX(format->repeat, 1);
        if (!last.channel ||
            iio_channel_get_index(channel) != iio_channel_get_index(last.channel)) {
            at = round_up(end, size);
            if (at != end)
                g_array_append_val(stream->padded, last);
            end = at + size;
        }
        for (struct column *column = columns; column < columns + count; column++) {
            if (iio_device_find_channel(found, column->channel, device.output) == channel)
                column->at = at + column->element * column->format.bytes;
        }
        largest = MAX(largest, size);
        last.channel = channel;
    }
    stream->step = round_up(end, largest);
}

static ptrdiff_t place_of(const struct iio_stream *stream, const struct iio_channel *channel)
{
    return (char *)iio_buffer_first(stream->buffer, channel) -
           (char *)iio_buffer_start(stream->buffer);
}

static bool create_buffer(struct iio_stream *stream, struct device device,
                          const struct iio_queue *queue, struct error *error)
{
    struct iio_device *found = find_device(device);
    stream->library_step = iio_device_get_sample_size(found);
    if (stream->library_step <= 0 ||
        (device.output && (size_t)stream->library_step != stream->step))
        return error_input(error,
                           "libiio cannot stream these channels of %s together; choose "
                           "channels of one size",
                           device.name);
    /* A buffer is only bytes, so ask for as many of libiio's scans as make whole real ones. */
    while (stream->block * stream->step % (size_t)stream->library_step != 0)
        stream->block += max_count(queue->multiple, 1);
    const int result = iio_device_set_kernel_buffers_count(found, (unsigned)queue->buffers);
    if (result < 0)
        return instrument_failed(error, result, "cannot set the kernel buffers of %s", device.name);
    stream->buffer = iio_device_create_buffer(
        found, stream->block * stream->step / (size_t)stream->library_step, false);
    return stream->buffer || instrument_failed(error, -errno, "cannot start %s%s", device.name,
                                               errno == EINVAL ? " (does it need a trigger?)" : "");
}

struct iio_stream *iio_stream_open(struct device device, struct column *columns, size_t count,
                                   struct iio_queue *queue, struct error *error)
{
    struct iio_stream *stream = g_new0(struct iio_stream, 1);
    stream->block = queue->block;
    stream->padded = g_array_new(false, false, sizeof(struct padded_channel));
    for (size_t i = 0; i < count; i++)
        device_enable_channel(device, columns[i].channel);
    lay_out(stream, device, columns, count);
    if (!create_buffer(stream, device, queue, error)) {
        iio_stream_close(stream);
        return NULL;
    }
    for (size_t i = 0; i < stream->padded->len; i++) {
        struct padded_channel *padded = &g_array_index(stream->padded, struct padded_channel, i);
        padded->at = place_of(stream, padded->channel);
    }
    queue->block = stream->block;
    return stream;
}

void iio_stream_close(struct iio_stream *stream)
{
    if (!stream)
        return;
    if (stream->buffer)
        iio_buffer_destroy(stream->buffer);
    g_array_unref(stream->padded);
    g_free(stream);
}

void iio_stream_cancel(struct iio_stream *stream)
{
    iio_buffer_cancel(stream->buffer);
}

/* Another client of iiod can add channels, which widens the scan or fills its padding. */
static bool layout_holds(const struct iio_stream *stream)
{
    for (size_t i = 0; i < stream->padded->len; i++) {
        const struct padded_channel *padded =
            &g_array_index(stream->padded, struct padded_channel, i);
        if (place_of(stream, padded->channel) != padded->at)
            return false;
    }
    return iio_buffer_step(stream->buffer) == stream->library_step;
}

bool iio_stream_await(struct iio_stream *stream, double seconds)
{
    struct pollfd readable = {iio_buffer_get_poll_fd(stream->buffer), POLLIN};
    return readable.fd < 0 || poll(&readable, 1, (int)(1000 * seconds)) > 0;
}

bool iio_stream_refill(struct iio_stream *stream, struct scans *scans, struct error *error)
{
    const ssize_t size = iio_buffer_refill(stream->buffer);
    if (size < 0)
        return instrument_failed(error, (int)size, "no samples from the ADC");
    if (!layout_holds(stream) || (size_t)size % stream->step != 0)
        return error_runtime(error, "another program has changed the ADC's channels; stop it");
    /* A mapped buffer moves at every transfer. */
    *scans = (struct scans){iio_buffer_start(stream->buffer), stream->step,
                            min_count((size_t)size / stream->step, stream->block)};
    return true;
}

struct scans iio_stream_room(struct iio_stream *stream)
{
    return (struct scans){iio_buffer_start(stream->buffer), stream->step, stream->block};
}

bool iio_stream_push(struct iio_stream *stream, size_t count, struct error *error)
{
    const ssize_t size = iio_buffer_push_partial(stream->buffer, count);
    return size >= 0 || instrument_failed(error, (int)size, "the DAC takes no samples");
}
