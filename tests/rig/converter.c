#include "converter.h"

#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PIPE_BYTES (1 << 20)
#define UNSTATED_RATE 1000
#define RUBBISH UINT64_C(0xa5a5a5a5a5a5a5a5)

char *sysfs_text(const char *device, const char *name, const char *suffix)
{
    g_autofree char *path = g_strconcat("/sys/bus/iio/devices/", device, "/", name, suffix, NULL);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

double sysfs_number(const char *device, const char *name, const char *suffix)
{
    g_autofree char *text = sysfs_text(device, name, suffix);
    return g_ascii_strtod(text, NULL);
}

/* Returns the bytes that it takes in a scan. */
static size_t add_channel(struct converter *converter, const char *channel)
{
    g_autofree char *type = sysfs_text(converter->id, channel, "_type");
    struct value value = {
        .kind = strstr(channel, "timestamp") ? VALUE_TIMESTAMP
                : strstr(channel, "count")   ? VALUE_COUNT
                                             : VALUE_VOLTAGE,
        .enabled = converter->sends_all || sysfs_number(converter->id, channel, "_en") != 0,
    };
    unsigned repeat = 1;
    if (sscanf(type, "%ce:%c%u/%uX%u", &value.endian, &value.sign, &value.bits, &value.storage,
               &repeat) < 4)
        g_error("%s has no type", channel);
    value.sign = g_ascii_tolower(value.sign);
    value.shift = (unsigned)g_ascii_strtoull(strrchr(type, '>') + 1, NULL, 10);
    const size_t size = value.storage / 8 * repeat;
    const size_t start = (converter->step + size - 1) / size * size;
    for (unsigned i = 0; i < repeat; i++) {
        value.at = start + i * value.storage / 8;
        converter->voltages += value.kind == VALUE_VOLTAGE;
        converter->values[converter->count++] = value;
    }
    if (value.enabled)
        converter->step = start + size;
    return value.enabled ? size : 0;
}

void converter_lay_out(struct converter *converter)
{
    struct converter fresh = {converter->id, converter->pipe, converter->sends_all,
                              converter->multiplexed};
    g_autofree char *order = sysfs_text(converter->id, "../../../scan_order_", converter->id);
    g_auto(GStrv) channels = g_strsplit(order, " ", 0);
    size_t largest = 0, enabled = 0;
    for (char **channel = channels; *channel; channel++) {
        const size_t size = add_channel(&fresh, *channel);
        largest = MAX(largest, size);
        if (size && !strstr(*channel, "timestamp") && enabled++ == 0)
            fresh.rate =
                sysfs_number(converter->id, strchr(*channel, '/') + 1, "_sampling_frequency");
    }
    if (largest == 0)
        return;
    g_autofree char *trigger = sysfs_text(converter->id, "trigger/current_trigger", "");
    fresh.step = (fresh.step + largest - 1) / largest * largest;
    fresh.length = (size_t)sysfs_number(converter->id, "buffer/length", "");
    const double rates[] = {
        *g_strstrip(trigger) ? sysfs_number("trigger0", "sampling_frequency", "") : 0,
        sysfs_number(converter->id, "buffer/sampling_frequency", ""),
        sysfs_number(converter->id, "sampling_frequency", "")};
    for (size_t i = G_N_ELEMENTS(rates); i-- > 0;)
        fresh.rate = rates[i] ?: fresh.rate;
    fresh.rate = (fresh.rate ?: UNSTATED_RATE) / (double)(fresh.multiplexed ? enabled : 1);
    *converter = fresh;
}

/* Each capture gets a pipe of its own, so that it never reads what the last one left. */
bool adc_attach(struct converter *adc)
{
    g_autofree char *path = g_strconcat("/dev/", adc->id, NULL);
    const int pipe = open(path, O_WRONLY | O_NONBLOCK);
    if (pipe < 0)
        return false;
    if (sysfs_number(adc->id, "buffer/enable", "") == 0) {
        close(pipe);
        return false;
    }
    if (mkfifo("/dev/next", 0666) != 0 || rename("/dev/next", path) != 0)
        g_error("cannot renew %s", path);
    fcntl(pipe, F_SETPIPE_SZ, PIPE_BYTES);
    adc->pipe = pipe;
    converter_lay_out(adc);
    return true;
}

void dac_attach(struct converter *dac)
{
    g_autofree char *path = g_strconcat("/dev/", dac->id, NULL);
    dac->pipe = open(path, O_RDONLY | O_NONBLOCK);
    fcntl(dac->pipe, F_SETPIPE_SZ, PIPE_BYTES);
}

static size_t place_of_byte(const struct value *value, unsigned significance)
{
    return value->at +
           (value->endian == 'b' ? value->storage / 8 - 1 - significance : significance);
}

void converter_encode(const struct converter *converter, const int64_t *codes, uint8_t *scan)
{
    memset(scan, (uint8_t)RUBBISH, converter->step);
    for (size_t i = 0; i < converter->count; i++) {
        const struct value *value = &converter->values[i];
        const uint64_t used = UINT64_MAX >> (64 - value->bits) << value->shift;
        const uint64_t word = ((uint64_t)codes[i] << value->shift & used) | (RUBBISH & ~used);
        for (unsigned byte = 0; value->enabled && byte < value->storage / 8; byte++)
            scan[place_of_byte(value, byte)] = (uint8_t)(word >> 8 * byte);
    }
}

void converter_decode(const struct converter *converter, const uint8_t *scan, int64_t *codes)
{
    for (size_t i = 0; i < converter->count; i++) {
        const struct value *value = &converter->values[i];
        uint64_t word = 0;
        for (unsigned byte = 0; value->enabled && byte < value->storage / 8; byte++)
            word |= (uint64_t)scan[place_of_byte(value, byte)] << 8 * byte;
        word = word >> value->shift << (64 - value->bits);
        codes[i] = value->sign == 's' ? (int64_t)word >> (64 - value->bits)
                                      : (int64_t)(word >> (64 - value->bits));
    }
}
