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

/* A float holds a code of up to 16 bits with room to spare, and twice as many fit in a vector. */
INLINE float short_to_volts(int32_t code, float scale, float zero)
{
    return ((float)code - zero) * scale;
}

static float zero_code(const struct column *column)
{
    return (float)(-column->offset / column->scale);
}

INLINE float to_volts(const struct column *column, double code)
{
    if (column->format.bytes == 2)
        return short_to_volts((int32_t)code, (float)column->scale, zero_code(column));
    return (float)(code * column->scale + column->offset);
}

struct volt_range column_range(const struct column *column)
{
    const float a = to_volts(column, lowest_code(&column->format));
    const float b = to_volts(column, highest_code(&column->format));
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

/* column_code() for two bytes, in a form that vectorises once the steps are constants. */
INLINE void decode_shorts(const struct column *column, const uint8_t *restrict at, size_t step,
                          size_t count, bool big_endian, float *restrict volts, size_t stride)
{
    const float scale = (float)column->scale, zero = zero_code(column);
    const unsigned shift = column->format.shift & 15;
    const uint16_t mask = (uint16_t)((1u << column->format.bits) - 1);
    const uint16_t sign = (uint16_t)(column->format.is_signed << (column->format.bits - 1));
    for (size_t i = 0; i < count; i++) {
        const uint16_t word = (uint16_t)load(at + i * step, 2, big_endian);
        const uint16_t biased = ((uint16_t)(word >> shift) & mask) ^ sign;
        volts[i * stride] = short_to_volts(biased - sign, scale, zero);
    }
}

void column_decode(const struct column *column, struct scans scans, float *volts, size_t stride)
{
    const struct sample_format *format = &column->format;
    const uint8_t *first = scans.data + column->at;
    if (format->bytes == 2 && !format->big_endian && scans.step == 2 && stride == 1) {
        decode_shorts(column, first, 2, scans.count, false, volts, 1);
    } else if (format->bytes == 2) {
        decode_shorts(column, first, scans.step, scans.count, format->big_endian, volts, stride);
    } else {
        for (size_t i = 0; i < scans.count; i++) {
            const int64_t code = column_code(column, scans.data + i * scans.step);
            volts[i * stride] =
                to_volts(column, format->is_signed ? (double)code : (double)(uint64_t)code);
        }
    }
}

bool column_is_plain(const struct column *column, size_t step)
{
    const struct sample_format *format = &column->format;
    return step == 2 && format->bits == 16 && format->is_signed &&
           format->big_endian == (BYTE_ORDER == BIG_ENDIAN);
}

bool columns_form_row(const struct column *columns, size_t count)
{
    const struct sample_format *like = &columns->format;
    for (size_t i = 0; i < count; i++) {
        const struct sample_format *format = &columns[i].format;
        if (format->bytes != 2 || format->big_endian || format->bits != like->bits ||
            format->shift != like->shift || format->is_signed != like->is_signed ||
            columns[i].at != columns->at + 2 * i || columns[i].scale != columns->scale ||
            columns[i].offset != columns->offset)
            return false;
    }
    return true;
}

void row_decode(const struct column *first, size_t count, struct scans scans, float *volts,
                size_t stride)
{
    const struct column column = *first; /* a copy, which the stores cannot alias */
    for (size_t row = 0; row < scans.count; row++)
        decode_shorts(&column, scans.data + row * scans.step + column.at, 2, count, false,
                      volts + row * stride, 1);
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
