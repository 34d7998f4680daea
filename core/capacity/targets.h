/* Products of polynomials of delayed inputs, and their sums over the frames. */
#pragma once

#include "core/capacity/input.h"
#include "core/capacity/settings.h"
#include "core/capacity/states.h"
#include "core/simd/isa.h"

struct factor {
    uint16_t delay;
    uint8_t input, degree;
};

struct target {
    uint8_t degree, count;
    struct factor factors[MAX_CAPACITY_DEGREE]; /* the oldest first */
};

struct target_list {
    size_t count, capacity;
    struct target *items; /* release them with free() */
};

/* Appends all of one degree whose oldest input is `delay` frames old, and whose newest is at least
 * `onset`. If the list would grow past `most`, it stays as it was and this is false. */
bool targets_append(struct target_list *list, const struct input *input, size_t degree,
                    size_t onset, size_t delay, size_t most);

/* Targets are multiplied this many at a time. */
#define TARGET_TILE 192

/* They are made for this many rows at a time, and used while they are in the cache. */
#define TARGET_CHUNK 256

/* Of a target z over the rows. */
struct target_sums {
    double sum, squares, fourths;
    double chunks;   /* of the squares of its sums over chunks: `squares`, if it is white */
    double leverage; /* of z^2 times the row's leverage */
};

struct target_frames {
    const struct input *input;
    const struct rows *rows;
    const struct states *states;
};

/* For at most a tile: the sums, and the products [count][rank] with the states' basis. */
void targets_project(const struct target_frames *frames, const struct target *targets, size_t count,
                     struct target_sums *sums, double *products);
/* The target's value in one of the rows. */
double target_value(const struct target_frames *frames, const struct target *target, size_t row);
/* Adds the products of tile `i` with tile `j` <= `i` to `sums`, which has a row for each of the
 * first. Of a tile with itself, it gives the lower triangle. */
void targets_multiply(const struct target_frames *frames, const struct target *targets,
                      size_t count, size_t i, size_t j, double *sums, size_t stride);

struct target_kernels {
    /* out = the product of `count` series of `length` values */
    void (*product)(const float *const *factors, size_t count, size_t length, float *out);
    /* `length` is a whole number of vectors. */
    void (*add_sums)(const float *values, const float *leverage, size_t length,
                     struct target_sums *sums);
};

SIMD_DECLARE(struct target_kernels, target_kernels);
