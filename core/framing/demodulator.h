/* What the framer measures a trace with. It assumes no kind of response: it takes the trace as
 * *cells*, the change of a whole node's mean from one node before, at every half node, and sums
 * those over frames, weighted by polynomials of the input. Such a sum is a *fold*. */
#pragma once

#include "core/framing/drive.h"
#include "core/framing/locator.h"
#include "core/framing/regression.h"
#include "core/framing/store.h"

#define MAX_SURVEY_FRAMES 1024
#define FEWEST_FRAMES 40 /* from which a response is learned */
#define HISTORY 4        /* the latest inputs, whose echoes are fitted */

struct demodulator {
    struct store store;
    int64_t first, end; /* the samples that a search may look at, however many more are held */
    struct aperture whole_node;
    size_t nodes;
    double nominal; /* samples a node */

    struct input_tap tap; /* on the input that moves the drive most */
    float *mask, *twin;   /* of that input, with a peak of 1; as in struct drive */
    bool smooth;          /* it follows from its neighbours, so the trace hides when it begins */

    size_t longest; /* frames that `cells` has room for, with 8 to spare */
    float *cells;
};

/* The task stays the caller's, and so does making the store. */
void demodulator_init(struct demodulator *demod, const struct drive *drive, struct task *task,
                      double samples_per_node);
void demodulator_release(struct demodulator *demod);
/* Takes the task and the mask of `from`, which has as many nodes and inputs. */
REALTIME void demodulator_follow(struct demodulator *demod, const struct demodulator *from);

/* Consecutive frames of one photodiode. */
struct frame_run {
    struct timing timing;
    size_t frames, channel;
};

/* How many frames from `timing` on it may look at. */
REALTIME size_t demodulator_frames(const struct demodulator *demod, const struct timing *timing);

/* The changes of an aperture's average over `lag` steps, at `count` places from `offset` nodes into
 * the run. They are 0 where there are no samples, and last until the next call. */
REALTIME float *demodulator_changes(struct demodulator *demod, const struct aperture *aperture,
                                    const struct frame_run *run, double offset, double step,
                                    size_t lag, size_t count);

static inline float *demodulator_cells(struct demodulator *demod, const struct frame_run *run,
                                       double offset, size_t count)
{
    return demodulator_changes(demod, &demod->whole_node, run, offset, 0.5, 2, count);
}

/* Folds `count` cells with `weights`, [frames][rows], into `sums`, [rows + 1][row_stride(count)].
 * The last row gets the cells' variances. */
REALTIME void demodulator_fold(struct demodulator *demod, const struct frame_run *run,
                               double offset, size_t count, const float *weights, size_t rows,
                               float *sums);

/* Fits a basis to the run's inputs, and writes its values as [frames][DEGREE], from `before`
 * frames before the run to `after` frames after it. */
#define MAX_BASIS_FRAMES (MAX_SURVEY_FRAMES + 8)
REALTIME void demodulator_basis(struct demodulator *demod, const struct frame_run *run,
                                size_t before, size_t after, struct polynomial basis[DEGREE],
                                float *values);
