/* An IIO buffer is a row of scans, one for each sample. A column is one value in every scan. */
#pragma once

#include "core/event.h"

/* The kernel's "le:s12/16>>4" is 12 signed bits, shifted up by 4 in 2 little-endian bytes. */
struct sample_format {
    unsigned bytes, bits, shift;
    bool is_signed, big_endian;
};

struct column {
    char channel[NAME_SIZE];
    struct sample_format format;
    size_t element;       /* of a channel that repeats */
    size_t at;            /* bytes from the start of a scan */
    const char *doubt;    /* why the volts may not be true, or NULL */
    double scale, offset; /* volts = code * scale + offset */
};

struct scans {
    uint8_t *data;
    size_t step, count;
};

struct volt_range {
    float low, high;
};

/* The volts at the two ends of the code, exactly as column_decode() gives them. */
struct volt_range column_range(const struct column *column);
/* Volts at or past these are clipped. An end that says nothing about clipping is infinite. */
struct volt_range column_rails(const struct column *column);

REALTIME int64_t column_code(const struct column *column, const uint8_t *scan);
/* The nearest code that stays within both `limits` and the converter's range. */
REALTIME int64_t column_nearest_code(const struct column *column, double volts,
                                     struct volt_range limits);

REALTIME void column_decode(const struct column *column, struct scans scans, float *volts,
                            size_t stride);
/* Whether the scans are an array of int16_t as they lie, which needs no decoding. */
bool column_is_plain(const struct column *column, size_t step);
/* Whether row_decode() can do these: 16-bit neighbours that differ in nothing but their place. */
bool columns_form_row(const struct column *columns, size_t count);
/* As column_decode() for each column, but along the scans, and so in vectors. */
REALTIME void row_decode(const struct column *first, size_t count, struct scans scans, float *volts,
                         size_t stride);

/* Clamps as column_nearest_code() does. Each value fills `hold`
 * scans. */
REALTIME void column_encode(const struct column *column, const float *volts, size_t hold,
                            struct volt_range limits, struct scans scans);
