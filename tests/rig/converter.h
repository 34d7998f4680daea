/* A converter as the kernel shows it: a folder in sysfs, and a pipe for its character device.
 * It shares no code with the driver, so that a mistake in one is not hidden by the other. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MOST_VALUES 256

enum value_kind {
    VALUE_VOLTAGE,
    VALUE_COUNT,
    VALUE_TIMESTAMP,
};

/* One number of a scan. A channel that repeats has several. */
struct value {
    enum value_kind kind;
    char endian, sign;
    unsigned bits, storage, shift;
    bool enabled;
    size_t at;
};

struct converter {
    const char *id;
    int pipe;                    /* -1 while nobody has the ADC open */
    bool sends_all, multiplexed; /* whichever are enabled; it converts those in turn */
    struct value values[MOST_VALUES];
    size_t count, voltages;
    size_t step, length; /* bytes in a scan, and scans in the kernel's queue */
    double rate;
};

/* The file NAME SUFFIX of a device. Empty, or 0, if it is missing. */
char *sysfs_text(const char *device, const char *name, const char *suffix);
double sysfs_number(const char *device, const char *name, const char *suffix);

/* True if a program has just started the ADC. */
bool adc_attach(struct converter *adc);
void dac_attach(struct converter *dac);
/* Reads the rate and the enabled channels, unless none is. */
void converter_lay_out(struct converter *converter);

/* There is a code for each value, enabled or not. Unused bits get rubbish. */
void converter_encode(const struct converter *converter, const int64_t *codes, uint8_t *scan);
void converter_decode(const struct converter *converter, const uint8_t *scan, int64_t *codes);
