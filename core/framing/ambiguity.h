/* A smooth input, such as a chaotic one, nearly repeats: 256 frames of Mackey-Glass recur within
 * 5% every few thousand. So the places that fit are held against each other over a stretch that
 * grows, until one stands out. */
#pragma once

#include "core/framing/locator.h"

#define AMBIGUITY_LONGEST 4096 /* frames, over which look-alikes have surely parted */
#define AMBIGUITY_OPENING 320  /* frames of the drive within which a search meets its start */

enum placing {
    PLACING_OPEN, /* more frames may tell */
    PLACING_SETTLED,
    PLACING_UNSTEADY,
    PLACING_AMBIGUOUS,
};

/* The best place so far. */
struct choice {
    bool made; /* it is good enough to lock on */
    int64_t position;
    double lead, onset_shift; /* frames */
};

struct ambiguity {
    struct locator locator;
    float *readings, *inputs;
    uint64_t budget, swept; /* of the sweep far from the hints, which goes on at each attempt */
    double lead;            /* frames by which the readings run ahead of the input; NAN at first */
    bool lead_doubted;

    /* Of one attempt. */
    double first_mismatch; /* over the shortest stretch, where it is the bench's own */
    struct choice choice;  /* it stands if the next stretch proves broken */
};

/* What speaks for a place, if others fit as well. */
enum expectation {
    EXPECT_NOTHING,
    EXPECT_OPENING, /* the drive starts within the capture */
    EXPECT_COUNTED, /* the samples since the last lock lead to the first hint */
    EXPECT_MARKED,  /* the marker does */
};

struct observation {
    struct timing *timing; /* of its first frame, from a search; the position gets corrected */
    size_t seen, held;     /* frames that the search saw, and that the store has */
    bool last;             /* there will be no more */
    struct hints hints;
    enum expectation expectation;
};

void ambiguity_init(struct ambiguity *ambiguity, uint64_t budget);
void ambiguity_release(struct ambiguity *ambiguity);
/* False for an input that is too irregular to have look-alikes, or that repeats exactly. */
bool ambiguity_expected(struct ambiguity *ambiguity, struct demodulator *demod);

REALTIME void ambiguity_start(struct ambiguity *ambiguity);
/* Call it with the frames that the search saw, and then with more while it is open. */
REALTIME enum placing ambiguity_weigh(struct ambiguity *ambiguity, struct demodulator *demod,
                                      const struct observation *stretch);
