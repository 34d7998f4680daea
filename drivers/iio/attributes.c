#include "drivers/iio/attributes.h"

#include <errno.h>
#include <glib.h>
#include <math.h>

#include "proto/json.h"

#define RATE "sampling_frequency"

/* The kernel reads no exponents, and no more than nine decimals. */
static void format_number(double number, char text[ATTRIBUTE_SIZE])
{
    g_ascii_formatd(text, ATTRIBUTE_SIZE, "%.9f", number);
    char *end = text + strlen(text);
    while (end[-1] == '0')
        end--;
    end[end[-1] == '.' ? -1 : 0] = '\0';
}

double attribute_number(struct device device, const char *channel, const char *name)
{
    char text[ATTRIBUTE_SIZE], *end;
    if (attribute_read(device, channel, name, text) < 0)
        return NAN;
    const double number = g_ascii_strtod(text, &end);
    return end > text && isfinite(number) ? number : NAN;
}

int attribute_write_number(struct device device, const char *channel, const char *name,
                           double number)
{
    char text[ATTRIBUTE_SIZE];
    format_number(number, text);
    return attribute_write(device, channel, name, text);
}

static void format_value(const json_t *value, char text[ATTRIBUTE_SIZE])
{
    if (json_is_string(value))
        g_strlcpy(text, json_string_value(value), ATTRIBUTE_SIZE);
    else
        format_number(json_is_number(value) ? json_number_value(value) : json_is_true(value), text);
}

/* "1.5" reads back as "1.500000", or as "1.500000 dB". */
static bool same_value(const char *written, const char *read)
{
    char *written_end, *read_end;
    const double a = g_ascii_strtod(written, &written_end), b = g_ascii_strtod(read, &read_end);
    if (written_end == written || *written_end || read_end == read)
        return g_str_equal(written, read);
    return a == b;
}

/* {DEVICE: {NAME: value}}, with the ADC's own attributes moved under its name. */
static json_t *by_device(json_t *attributes, const char *adc)
{
    json_t *devices = json_object(), *value;
    const char *name;
    json_object_foreach (attributes, name, value) {
        json_t *one = json_is_object(value) ? json_pack("{sO}", name, value)
                                            : json_pack("{s{sO}}", adc, name, value);
        json_t *copy = json_deep_copy(one);
        json_object_update_recursive(devices, copy);
        json_decref(copy);
        json_decref(one);
    }
    return devices;
}

static json_t *member(json_t *object, const char *name)
{
    if (!json_object_get(object, name))
        json_object_set_new(object, name, json_object());
    return json_object_get(object, name);
}

static bool write_one(struct device device, const char *name, const json_t *value,
                      struct attribute_change *change, struct error *error)
{
    char written[ATTRIBUTE_SIZE], read[ATTRIBUTE_SIZE];
    format_value(value, written);
    if (change->revision)
        ++*change->revision;
    int result = attribute_read(device, NULL, name, read);
    if (result != -ENOENT)
        result = change->sets_volts && change->sets_volts(change->dac, device, name)
                     ? -EBUSY
                     : attribute_write(device, NULL, name, written);
    change->busy = result == -EBUSY;
    if (result == -ENOENT)
        return error_input(error, "%s has no attribute \"%s\"; `reservoir devices URI` lists them",
                           device.name, name);
    if (result < 0)
        return instrument_failed(error, result, "%s refused %s = %s", device.name, name, written);
    change->retimed = change->retimed || strstr(name, "sampling");
    if (attribute_read(device, NULL, name, read) == 0 && !same_value(written, read))
        event_raise(change->events, EVENT_WARNING, "attribute_changed", 0,
                    "%s: %s was set to %s, but the device made it %s", device.name, name, written,
                    read);
    return true;
}

/* Gives each attribute that we wrote, and that is no longer named, its original value. */
static bool restore_dropped(struct instrument *instrument, json_t *to,
                            struct attribute_change *change, struct error *error)
{
    const char *device, *name;
    json_t *records, *record;
    void *next;
    json_object_foreach (change->journal, device, records) {
        json_object_foreach_safe (records, next, name, record) {
            const json_t *original = json_object_get(record, "original");
            if (json_object_get(json_object_get(to, device), name))
                continue;
            if (original &&
                !write_one((struct device){instrument, device}, name, original, change, error))
                return false;
            json_object_del(records, name);
        }
    }
    return true;
}

static bool write_device(struct device device, json_t *attributes, struct attribute_change *change,
                         struct error *error)
{
    json_t *records = member(change->journal, device.name), *value;
    const char *name;
    json_object_foreach (attributes, name, value) {
        char before[ATTRIBUTE_SIZE];
        const json_t *record = json_object_get(records, name);
        if (change->revision && json_equal(value, json_object_get(record, "value")))
            continue;
        const bool first = !record && attribute_read(device, NULL, name, before) == 0;
        if (!write_one(device, name, value, change, error))
            return false;
        json_object_set(member(records, name), "value", value);
        if (first)
            json_object_set_new(member(records, name), "original", json_text(before));
    }
    return true;
}

bool attributes_change(struct device adc, json_t *attributes, struct attribute_change *change,
                       struct error *error)
{
    json_auto_t *to = by_device(attributes, adc.name);
    bool ok = restore_dropped(adc.instrument, to, change, error);
    const char *name;
    json_object_foreach (to, name, attributes) {
        const struct device device = {adc.instrument, name};
        ok = ok && device_exists(device, error) && write_device(device, attributes, change, error);
    }
    if (!ok)
        error_prefix(error, "source.attributes: ");
    return ok;
}

bool attributes_set_rate(json_t *attributes, const char *adc, const char *device)
{
    json_auto_t *devices = by_device(attributes, adc);
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(devices, device), name, value) {
        if (g_str_has_suffix(name, RATE))
            return true;
    }
    return false;
}

static int settle_rate_at(struct device device, const char *channel, const char *name,
                          double wanted, double *rate)
{
    char text[ATTRIBUTE_SIZE];
    int result = attribute_read(device, channel, name, text);
    if (result != -ENOENT && !isnan(wanted) && g_ascii_strtod(text, NULL) != wanted)
        result = attribute_write_number(device, channel, name, wanted);
    else if (result == -EINVAL) /* it cannot say */
        result = 0;
    const double read = attribute_number(device, channel, name);
    *rate = read > 0 ? read : NAN;
    return result;
}

bool device_settle_rate(struct device device, const char *channel, double wanted, double *rate,
                        struct error *error)
{
    const struct device trigger = {device.instrument, device_trigger(device)};
    int result = trigger.name ? settle_rate_at(trigger, NULL, RATE, wanted, rate) : -ENOENT;
    if (result == -ENOENT)
        result = settle_rate_at(device, NULL, "buffer/" RATE, wanted, rate);
    if (result == -ENOENT)
        result = settle_rate_at(device, NULL, RATE, wanted, rate);
    if (result == -ENOENT)
        result = settle_rate_at(device, channel, RATE, wanted, rate);
    return result == 0 || result == -ENOENT ||
           instrument_failed(error, result, "cannot set or read the rate of %s", device.name);
}
