#include "drivers/iio/column.h"

#include <endian.h>
#include <math.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

/* With fewer bits a channel is a logic level, which is always at one end or the other. */
#define FEWEST_ANALOGUE_BITS 4

static double lowest_code(const struct sample_format *format)
{
    return format->is_signed ? -ldexp(1, (int)format->bits - 1) : 0;
}

static double highest_code(const struct sample_format *format)
{
    return lowest_code(format) + ldexp(1, (int)format->bits) - 1;
}

INLINE float to_volts(double code, double scale, double offset)
{
    return (float)(code * scale + offset);
}

struct volt_range column_range(const struct column *column)
{
    const float a = to_volts(lowest_code(&column->format), column->scale, column->offset);
    const float b = to_volts(highest_code(&column->format), column->scale, column->offset);
    return (struct volt_range){fminf(a, b), fmaxf(a, b)};
}

struct volt_range column_rails(const struct column *column)
{
    if (column->format.bits < FEWEST_ANALOGUE_BITS)
        return (struct volt_range){-INFINITY, INFINITY};
    struct volt_range rails = column_range(column);
    if (rails.low == 0) /* a dark detector on a unipolar converter */
        rails.low = -INFINITY;
    return rails;
}

INLINE uint64_t load(const uint8_t *at, unsigned bytes, bool big_endian)
{
    uint16_t two;
    uint32_t four;
    uint64_t eight;
    switch (bytes) {
    case 1:
        return *at;
    case 2:
        memcpy(&two, at, 2);
        return big_endian ? be16toh(two) : le16toh(two);
    case 4:
        memcpy(&four, at, 4);
        return big_endian ? be32toh(four) : le32toh(four);
    default:
        memcpy(&eight, at, 8);
        return big_endian ? be64toh(eight) : le64toh(eight);
    }
}

int64_t column_code(const struct column *column, const uint8_t *scan)
{
    const struct sample_format *format = &column->format;
    const uint64_t word = load(scan + column->at, format->bytes, format->big_endian);
    const uint64_t sign = (uint64_t)format->is_signed << (format->bits - 1);
    return (int64_t)((((word >> format->shift) & (UINT64_MAX >> (64 - format->bits))) ^ sign) -
                     sign);
}

/* column_code() for up to 31 bits, in a form that vectorises once the sizes are constants. */
INLINE void decode_narrow(const struct column *column, struct scans scans, unsigned bytes,
                          float *restrict volts, size_t stride)
{
    const struct sample_format format = column->format;
    const double scale = column->scale, offset = column->offset;
    const uint32_t mask = (1u << format.bits) - 1;
    const int32_t sign = format.is_signed << (format.bits - 1);
    const uint8_t *restrict at = scans.data + column->at;
    for (size_t i = 0; i < scans.count; i++) {
        const uint32_t word = (uint32_t)load(at + i * scans.step, bytes, format.big_endian);
        const int32_t code = ((int32_t)((word >> format.shift) & mask) ^ sign) - sign;
        volts[i * stride] = to_volts(code, scale, offset);
    }
}

void column_decode(const struct column *column, struct scans scans, float *volts, size_t stride)
{
    const struct sample_format *format = &column->format;
    if (format->bytes == 2 && scans.step == 2 && stride == 1) {
        decode_narrow(column, (struct scans){scans.data, 2, scans.count}, 2, volts, 1);
    } else if (format->bytes == 2) {
        decode_narrow(column, scans, 2, volts, stride);
    } else if (format->bytes == 4 && format->bits < 32) {
        decode_narrow(column, scans, 4, volts, stride);
    } else {
        for (size_t i = 0; i < scans.count; i++) {
            const int64_t code = column_code(column, scans.data + i * scans.step);
            volts[i * stride] = to_volts(format->is_signed ? (double)code : (double)(uint64_t)code,
                                         column->scale, column->offset);
        }
    }
}

struct code_range {
    double low, high;
};

static struct code_range codes_within(const struct column *column, struct volt_range limits)
{
    const double a = (limits.low - column->offset) / column->scale;
    const double b = (limits.high - column->offset) / column->scale;
    const double slack = 1e-2; /* for a limit that is a whole code, but was rounded to a float */
    return (struct code_range){fmax(ceil(fmin(a, b) - slack), lowest_code(&column->format)),
                               fmin(floor(fmax(a, b) + slack), highest_code(&column->format))};
}

INLINE int64_t nearest_code(const struct column *column, double volts, struct code_range codes)
{
    const double code = (volts - column->offset) / column->scale;
    return llrint(code > codes.high ? codes.high : code >= codes.low ? code : codes.low);
}

int64_t column_nearest_code(const struct column *column, double volts, struct volt_range limits)
{
    return nearest_code(column, volts, codes_within(column, limits));
}

void column_encode(const struct column *column, const float *volts, size_t hold,
                   struct volt_range limits, struct scans scans)
{
    const struct sample_format format = column->format;
    const struct code_range codes = codes_within(column, limits);
    uint8_t *at = scans.data + column->at;
    for (size_t i = 0; i < scans.count / hold; i++) {
        /* The sign fills the bits above, as drivers that take the whole word expect. */
        const uint64_t word = (uint64_t)nearest_code(column, volts[i], codes) << format.shift;
        const uint64_t stored =
            format.big_endian ? htobe64(word << (64 - 8 * format.bytes)) : htole64(word);
        for (size_t copy = 0; copy < hold; copy++, at += scans.step) {
            if (format.bytes == 2)
                memcpy(at, &stored, 2);
            else
                memcpy(at, &stored, format.bytes);
        }
    }
}
