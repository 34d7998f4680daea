#include "core/ridge/packed.h"

#include <math.h>
#include <string.h>

/* Up to here a float holds every whole number. */
#define LARGEST_WHOLE 0x1p24F
#define LOOKED_AT_ONCE 1024

/* The bytes that each value needs. */
static size_t measure(const float *values, size_t count, int32_t *least)
{
    int32_t low = INT32_MAX, high = INT32_MIN, misfits = 0;
    for (size_t first = 0; first < count; first += LOOKED_AT_ONCE) {
        const size_t end = min_count(first + LOOKED_AT_ONCE, count);
        for (size_t i = first; i < end; i++)
            misfits |= !(fabsf(values[i]) <= LARGEST_WHOLE);
        for (size_t i = misfits ? end : first; i < end; i++) {
            const int32_t whole = (int32_t)values[i];
            misfits |= (float)whole != values[i];
            low = whole < low ? whole : low;
            high = whole > high ? whole : high;
        }
        if (misfits || high - low > UINT16_MAX)
            return sizeof(float);
    }
    *least = low;
    return count && high - low > UINT8_MAX ? sizeof(uint16_t) : sizeof(uint8_t);
}

static struct packed_row *pack(const float *restrict values, size_t count)
{
    int32_t least = 0;
    const size_t width = measure(values, count, &least);
    struct packed_row *row = memory_new(1, sizeof *row + count * width);
    *row = (struct packed_row){count, width, least};
    if (width == sizeof(float))
        memcpy(row->bytes, values, count * width);
    for (size_t i = 0; width == sizeof(uint16_t) && i < count; i++)
        ((uint16_t *)row->bytes)[i] = (uint16_t)((int32_t)values[i] - least);
    for (size_t i = 0; width == sizeof(uint8_t) && i < count; i++)
        row->bytes[i] = (uint8_t)((int32_t)values[i] - least);
    return row;
}

static void unpack(const struct packed_row *row, size_t first, size_t count, float *restrict values)
{
    const size_t width = row->width;
    const uint8_t *bytes = row->bytes + first * width;
    if (width == sizeof(float))
        memcpy(values, bytes, count * width);
    for (size_t i = 0; width == sizeof(uint16_t) && i < count; i++)
        values[i] = (float)(row->least + ((const uint16_t *)bytes)[i]);
    for (size_t i = 0; width == sizeof(uint8_t) && i < count; i++)
        values[i] = (float)(row->least + bytes[i]);
}

const struct packed_kernels SIMD_DEFINE(packed_kernels) = {pack, unpack};
