/* The inside of a readout. readout.c builds and steers it, step.c and phases.c take it through the
 * frames, classes.c through labelled trials, and rewind.c takes it back after a slip. */
#pragma once

#include "core/readout/guard.h"
#include "core/readout/lag_search.h"
#include "core/readout/pool.h"
#include "core/readout/readout.h"
#include "core/readout/schedule.h"

/* Beside the rule and the scores, all that misaligned frames could leave a trace in. */
struct readout_progress {
    int64_t lag;      /* LAG_UNKNOWN while it is being sought */
    uint64_t changes; /* goes up whenever the rule may have changed */
    bool unconcluded; /* it has learned since it last concluded */
    struct change_detector detector;
    uint64_t retrains;
    uint64_t learned; /* frames */
};

/* Of a tally. */
struct totals {
    struct moments *moments;
    struct confusion *confusion; /* or NULL */
};

struct readout_snapshot {
    uint64_t frame;
    struct rule *rule; /* only if the source may slip */
    struct readout_progress progress;
    size_t kept; /* by the lag search */
    struct totals train, test;
};

/* The latest frames that were scored, which reach back to the older snapshot. */
struct recent_scores {
    size_t count; /* ever; they wrap round */
    struct scored_frame {
        uint64_t frame;
        struct tally *tally;
    } * frames;
    float *outputs, *targets;
};

/* The labelled trial that is under way. */
struct trial {
    bool open;
    bool sound;   /* it can still be judged */
    bool running; /* every frame gets an output */
    struct slot slot;
    struct decision about;
    struct fingerprint print;
    struct pool *pool;
    struct mark_index *learned;
    uint64_t examples;  /* trials learned from */
    uint64_t test_from; /* the time at which the test began */
    float *features, *targets, *outputs;
};

struct readout {
    /* Fixed at creation. */
    struct weights *description;
    enum lag_choice lag_choice;
    int64_t first_lag; /* of the search */
    struct frame_shape shape;
    char name[NAME_SIZE];
    struct event_sink events;
    struct slow_worker worker;

    struct aligner *aligner;
    struct rule *rule;
    struct guard guard;
    struct lag_search *search; /* NULL unless the lag is `auto`, or there is validation */
    bool conclusion_owed;      /* learning stopped while the search was under way */
    struct timetable timetable;
    struct holdout *holdout;
    struct trial *trial; /* NULL unless trials are pooled; their marks then replace the holdout */
    struct mark_index *learned_rows; /* NULL unless labelled frames may have copies */
    struct node_cut cut;             /* that the weights suit */
    bool cut_differs;
    double retrain_above;
    struct readout_progress progress;
    struct readout_snapshot older, newer;
    struct recent_scores recent;

    float *levels; /* NULL unless it may have to shed some */
    bool levelled; /* it does */
    struct block varying;
    const struct block *measured; /* what the step's features are made of */

    uint64_t seen;    /* frames, lost ones not included */
    uint64_t origin;  /* number of the first of them */
    uint64_t time;    /* of the next frame, counted from `origin` */
    uint64_t settled; /* the time at which the latest trial's washout ends */
    enum phase phase;
    bool finished;
    bool has_weights; /* from a file, or from a search */

    struct tally train, test, repeated; /* see enum account */
    /* Of a looped test: the most frames in any pass, those in this one, and the time it began. */
    uint64_t distinct, in_pass, pass_start;
    uint64_t scored_to; /* the frame after the last that counts in a score */
    uint64_t known;     /* frames that were no test, since the weights came with them */
    uint64_t offered[PHASE_TESTING + 1]; /* frames that came in each phase */
    double validation_nmse;
    uint64_t counted; /* frames seen since the washout, or since the scores started afresh */
    uint64_t window_end;
    struct window latest;

    struct readout_result result;
    float *outputs, *targets;
    struct window *windows;
    size_t window_count; /* that no step has handed out yet */
    bool *held_out;
    struct decision *decisions;
    float *verdicts;
    size_t decision_count;
};

static inline uint64_t readout_next_frame(const struct readout *readout)
{
    return readout->origin + readout->time;
}

static inline bool is_searching(const struct readout *readout)
{
    return readout->progress.lag == LAG_UNKNOWN;
}

static inline int64_t aligned_lag(const struct readout *readout)
{
    return is_searching(readout) ? readout->first_lag : readout->progress.lag;
}

/* Frames that a state waits for its target. */
static inline uint64_t readout_look_ahead(const struct readout *readout)
{
    return aligned_lag(readout) < 0 ? -aligned_lag(readout) : 0;
}

/* The timetable's time: that of the state which is paired with the next frame's target. */
static inline uint64_t readout_state_time(const struct readout *readout)
{
    return readout->time - min_count(readout->time, readout_look_ahead(readout));
}

/* A training that came to nothing leaves nothing to test. */
static inline bool readout_is_untrained(const struct readout *readout)
{
    return readout->offered[PHASE_TRAINING] && !readout->progress.learned && !readout->has_weights;
}

/* step.c */
/* Returns how many frames came out sane; if not all, the one after those blew up. */
REALTIME size_t readout_run_rule(struct readout *readout, enum activity activity,
                                 const struct batch *batch);
/* Writes the frames' values, or NAN if there are none, into an array of the result. */
REALTIME void readout_show(const struct readout *readout, float *array, size_t row,
                           const float *values, size_t count);
REALTIME const struct readout_result *readout_hand_out(struct readout *readout);
REALTIME void readout_set_lag(struct readout *readout, int64_t lag);
/* Learning stops here, for good or for now. */
REALTIME void readout_conclude(struct readout *readout);

/* levels.c */
REALTIME void levels_set_weights(struct readout *readout, const double *values);
REALTIME void levels_get_weights(struct readout *readout, double *values);
/* The block, with its variations as its states if it has any. */
REALTIME const struct block *levels_shed(struct readout *readout, const struct block *block);

/* phases.c */
REALTIME void readout_review(struct readout *readout);
/* Catches up with the timetable, and returns what that asks for next. */
REALTIME struct slot readout_arrive(struct readout *readout);
/* The test so far was of other weights than those to come. */
REALTIME void readout_restart_test(struct readout *readout);
REALTIME void readout_open_window(struct readout *readout);
REALTIME struct window readout_window(const struct readout *readout, const struct moments *moments);

/* classes.c */
/* The fold of the example with this number, as in struct batch, which holds for `left` of them. */
REALTIME unsigned class_fold(uint64_t example, uint64_t *left);
REALTIME void classes_decide_frames(struct readout *readout, size_t row, size_t count, bool tested);
/* Cuts `count` frames from `row` on short, so that all or none are copies of one that was learned,
 * and takes copies out of the test. */
REALTIME size_t classes_spare_copies(const struct readout *readout, const struct block *block,
                                     size_t row, size_t count, struct verdict *verdict);
bool trial_init(struct readout *readout, const struct readout_settings *settings,
                struct error *error);
void trial_release(struct readout *readout);
REALTIME void trial_begin(struct readout *readout);
REALTIME void trial_take(struct readout *readout, const struct stretch *stretch,
                         const struct block *block, size_t row);
/* These two do nothing if there is none. A spoiled trial gets no decision. */
REALTIME void trial_spoil(struct readout *readout);
REALTIME void trial_finish(struct readout *readout);

/* rewind.c */
bool rewind_init(struct readout *readout, const struct rule_settings *settings,
                 const struct host *host, struct error *error);
void rewind_release(struct readout *readout);
/* Call it every SLIP_HORIZON frames. */
REALTIME void rewind_mark(struct readout *readout);
/* No slip goes back past this moment. */
REALTIME void rewind_forget(struct readout *readout);
REALTIME void rewind_forget_test(struct readout *readout);
REALTIME void rewind_note(struct readout *readout, struct tally *tally, const struct batch *batch,
                          size_t count);
/* Takes the test, and if asked the training, back to before `frame`. */
REALTIME void rewind_scores(struct readout *readout, uint64_t frame, bool training);
REALTIME void rewind_tune(struct readout *readout, const struct rule_settings *settings);
REALTIME void rewind_slip(struct readout *readout);
