/* A frame is one input step. Frames travel in preallocated blocks. */
#pragma once

#include <math.h>

#include "core/alphabet.h"

#define MAX_NODES 10000      /* of a simulation, or of a mask */
#define MAX_STATES (1 << 20) /* as a camera's pixels are */
#define MAX_INPUTS 64
#define MAX_TARGETS 1000
#define MAX_CLASSES 256
#define MAX_GROUPS 1000
#define MAX_BLOCK_FRAMES 4096
#define MAX_RUN_FRAMES 1e18
/* Instruments write 9.9e37 for "over range", and the squares of such values overflow. */
#define LARGEST_READING 1e15F

/* False for a value that is missing or over range. */
static inline bool is_reading(double value)
{
    return fabs(value) <= LARGEST_READING;
}

/* Rows of states are padded with zeros to whole vectors of the widest instruction set. */
#define ROW_ALIGNMENT 16

/* A slip is flagged at most this many frames after the first misaligned frame. */
#define SLIP_HORIZON 256

/* Recordings and the stream socket carry these bits. */
enum frame_flag {
    FRAME_TARGET_KNOWN = 1 << 0,
    FRAME_GAP = 1 << 1,      /* frames were lost just before this one */
    FRAME_CLIPPED = 1 << 2,  /* the ADC was at a rail */
    FRAME_UNLOCKED = 1 << 3, /* the framer did not know where the nodes were */
    FRAME_INVALID = 1 << 4,  /* a state or an input is missing or over range */
    FRAME_SLIP = 1 << 5,     /* up to SLIP_HORIZON frames before this one were misaligned */
    FRAME_STALE = 1 << 6,    /* sampled before the latest change to the hardware */
    FRAME_TRIAL = 1 << 7,    /* the first of a trial: nothing reaches back past it */
};

/* Such a frame is counted, but neither learned from nor scored. */
#define FRAME_UNUSABLE (FRAME_CLIPPED | FRAME_UNLOCKED | FRAME_INVALID | FRAME_STALE)

/* What the targets are to the inputs, which decides whether an answer may come late. */
enum target_kind {
    TARGETS_OWN,       /* the user's: it is not known */
    TARGETS_ESTIMATED, /* a function of the inputs so far, as good when answered late */
    TARGETS_PREDICTED, /* later inputs */
    TARGETS_RECALLED,  /* earlier inputs */
};

/* Whether frames may come twice in one run, other than by a period that is known. */
enum recurrence {
    RECURS_NEVER,
    RECURS_PERHAPS,   /* a user's data: look out for it */
    RECURS_BY_DESIGN, /* a pattern that is to be learned by heart */
};

/* A copy of the names that lasts as long as the process. Equal lists give the same pointer. */
const struct texts *texts_intern(const char *const *values, size_t count);
/* The index of `text`, or their count. */
size_t texts_find(const struct texts *texts, const char *text);

struct frame_shape {
    size_t nodes, inputs, targets;
    struct alphabet symbols;
    bool may_slip; /* FRAME_SLIP can occur */
    bool layer;    /* each frame has the measured output of an analogue layer */
    enum target_kind target_kind;
    bool from_task;  /* the targets follow from the frame number, so another run plays them again */
    uint64_t period; /* frames after which the inputs repeat; 0 if they do not */
    enum recurrence recurrence; /* left to the engine */

    /* Both are from texts_intern(), or NULL. With classes there is a target for each, which is 1
     * for the frame's label and 0 for the rest. Groups, such as speakers, serve cross-validation.
     */
    const struct texts *classes, *groups;
    bool levelled;          /* blocks may have levels */
    bool trials;            /* the data itself comes in trials, each begun by FRAME_TRIAL */
    uint64_t longest_trial; /* in frames; 0 if it is not known */
    uint64_t test_from;     /* the frame at which the user's own test data begins; 0 if none does */
};

/* Whether an answer that came late would be one to another task. */
static inline bool shape_is_timely(const struct frame_shape *shape)
{
    return shape->target_kind == TARGETS_PREDICTED || shape->target_kind == TARGETS_RECALLED;
}

/* How states were cut from a raw trace. Weights suit only the cut that they were learned on. */
struct node_cut {
    uint64_t mask; /* a hash of the mask, and of all else that must match; 0 without a framer */
    double window_start, window_end; /* the averaged part of each node, as fractions of it */
    double
        edge; /* nodes from a frame's start to the edge that the mask marks; NAN if none was seen */
};

/* The samples that a block's states were cut from. */
struct trace {
    bool wanted; /* set by the reader of the source; otherwise the trace stays empty */
    float *samples;
    size_t count, capacity;
    uint64_t first;     /* number of samples[0] in the whole capture */
    double frame_start; /* where the block's first frame begins, in samples after samples[0] */
    double samples_per_node;
    double window_start, window_end; /* the averaged part of each node, as fractions of it */
};

struct block {
    struct frame_shape shape;
    size_t stride; /* floats from one row of states to the next */
    size_t capacity;

    uint64_t first; /* number of the first frame; the rest follow without a hole */
    size_t count;
    float *states;   /* [capacity][stride] */
    float *inputs;   /* [capacity][shape.inputs] */
    float *targets;  /* [capacity][shape.targets] */
    uint8_t *flags;  /* [capacity] */
    float *measured; /* [capacity], with shape.layer */
    /* [capacity], with shape.groups: indices of those. Where a task has them, it is asked instead.
     */
    uint16_t *groups;
    /* Where states ride on large levels, float32 keeps more of them about those. NULL if there are
     * none; otherwise [stride], the same all through a run. */
    const float *levels;
    float *variations; /* [capacity][stride], with shape.levelled: the states less the levels */
    bool lasting;      /* the states stay where they are until the source is closed */
    struct node_cut cut;
    struct trace trace;
};

static inline size_t row_stride(size_t columns)
{
    return round_up(columns, ROW_ALIGNMENT);
}

/* The row after `row` at which the next trial begins, or `count`. */
REALTIME static inline size_t trial_end(const uint8_t *flags, size_t row, size_t count)
{
    while (++row < count && !(flags[row] & FRAME_TRIAL))
        continue;
    return row;
}

/* A view of `count` frames from `row` on, without the trace. */
REALTIME struct block block_part(const struct block *block, size_t row, size_t count);

struct block *block_new(const struct frame_shape *shape, size_t capacity, size_t trace_capacity);
void block_free(struct block *block);
/* Its states and its trace so far lack one level, which all of `levels` are. */
REALTIME void block_add_level(struct block *block, const float *levels);

/* Rows of numbers as a file or a message holds them, at any alignment. */
struct stored_rows {
    const char *bytes;
    size_t count, step; /* rows, and bytes from one to the next */
    char kind;          /* 'i'nteger, 'u'nsigned or 'f'loat */
    uint8_t size;       /* of a number: a float of 4 or 8 bytes, or a whole number of 1, 2 or 4 */
};

/* Rounds `width` columns from `first` on to float32, in rows that lie `stride` apart. False
 * unless all are readings. */
REALTIME bool rows_round(const struct stored_rows *rows, size_t first, size_t width, float *out,
                         size_t stride);

/* Sets FRAME_INVALID where a state, an input or a measured output is not a reading, and clears
 * FRAME_TARGET_KNOWN where a target is not. */
REALTIME void block_flag_invalid(struct block *block);
