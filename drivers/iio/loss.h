/* Finds the samples that an ADC dropped. The kernel never says: every transfer succeeds. */
#pragma once

#include "drivers/iio/column.h"

enum loss_evidence {
    LOSS_IMPOSSIBLE, /* nothing can be lost */
    LOSS_BY_CLOCK,
    LOSS_BY_COUNTER,
    LOSS_BY_TIMESTAMP,
};

struct arrival {
    double time, waited; /* the latter is all the time so far that was spent in transfers */
    uint64_t scans;      /* that had come by then */
};

/* Set the first seven fields, and zero the rest. */
struct loss {
    enum loss_evidence evidence;
    const struct column *column; /* of the counter or timestamp */
    double rate;                 /* nominal, until the scans are seen to come at another */
    size_t block, capacity;      /* scans in one transfer, and in the kernel's queue */
    bool dma;
    double started; /* before the first scan was made */

    uint64_t position; /* scans that were judged, and those lost among them */

    /* How far the scans lag behind our own clock. */
    struct arrival latest, marks[4]; /* the marks are a third of the queue apart, newest first */
    double on_time;                  /* when scan 0 would have come */
    double lag, least_lag;           /* in scans: now, and since the queue may have overflowed */
    uint64_t doubtful_until;
    bool rate_tested;

    int64_t first_stamp, last_stamp;
    double early, jitter; /* in periods: the present run of early stamps, and the longest */
    uint64_t last_hole;
    unsigned long_steps; /* among the first */
    bool period_known;
};

/* Scans with no hole among them. */
struct scan_run {
    size_t count;
    uint64_t lost;  /* just before them */
    bool uncertain; /* `lost`, or an earlier count, may be off */
    bool doubtful;  /* a hole may be among them after all; a later stretch will count it */
};

/* A transfer of `count` scans was asked for and came at these times, in seconds. */
REALTIME void loss_arrived(struct loss *loss, size_t count, double asked, double now);
/* The stretch that `scans` begin with. Call it again for the rest of the transfer. */
REALTIME struct scan_run loss_judge(struct loss *loss, struct scans scans);
