/* Makes the states of a block, or the samples of a trace, from the rows of a file, a stream or a
 * bench. */
#pragma once

#include "drivers/states/camera.h"
#include "drivers/states/levels.h"

struct rails {
    float low, high;
};

/* From one number for both signs, or [low, high]; without any, `otherwise`. All less `level`. */
struct rails rails_of(struct reals clip, struct rails otherwise, double level);

struct state_maker {
    size_t nodes;
    struct bins bins;
    bool trace;    /* the nodes are photodiodes, which share their rails and so their level */
    bool seeking;  /* no offset was given, and no rows have been looked at */
    bool levelled; /* some level is not 0 */
    bool lenient;  /* the user accepts any blur */
    bool spared;   /* the readouts are, of the levels */
    float *levels; /* [row_stride(nodes)] */
    double *states, *line, *sums; /* room for a frame, and twice for a row of an image */
};

/* An error starts with the key at fault. Free it with owner_free(). */
struct state_maker *states_new(const struct config *config, const struct states_config *own,
                               size_t columns, struct bins bins, bool trace, struct error *error);

/* Whether these rows are all the same, as before a signal begins. */
bool states_are_idle(const struct stored_rows *rows, const struct selection *columns);
/* Whether float32 would round some of the first row. */
bool states_need_digits(const struct stored_rows *rows, const struct selection *columns);
/* Takes the levels from the first rows, before any states are made. With `onwards`, it also heeds
 * the last rows, in case the first were still settling. */
void states_find_levels(struct state_maker *maker, const struct stored_rows *rows,
                        const struct selection *columns, bool onwards);
/* As blur_find(). */
bool states_are_blurred(const struct state_maker *maker, const struct blur_check *check,
                        const struct selection *columns, size_t *column, double *value);

/* Rounds columns to float32, in rows that lie `stride` apart. False unless all are readings. */
REALTIME bool columns_round(const struct stored_rows *rows, const struct selection *columns,
                            float *out, size_t stride);
/* Fills the block's states, and adds FRAME_CLIPPED to its flags if any `clip` is reached. False if
 * some may be no readings. */
REALTIME bool states_make(const struct state_maker *maker, const struct stored_rows *rows,
                          const struct selection *columns, struct reals clip, struct block *block);
/* One column as float32, less any level of `maker`. It is in `spare`, unless it can stay where it
 * lies. */
REALTIME const float *states_make_trace(const struct state_maker *maker,
                                        const struct stored_rows *rows, size_t column,
                                        float *spare);
