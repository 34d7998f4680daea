/* The sections that say what is learned, and how the daemon runs an experiment. */
#pragma once

#include "config/options/file.h"
#include "core/readout/readout.h"
#include "core/tasks/task.h"

struct task_config {
    bool given;
    struct task_settings settings;

    /* For the kinds that read a file. */
    struct texts paths;
    const char *path; /* the first of them */
    struct texts input, target;
    struct columns_config columns; /* only what trial_options sets */
    struct table_settings table;
    json_t *symbols; /* as written */
};

#define MAX_FIT_NETWORKS 10000
#define MAX_FOLDS 1000
#define FOLDS_GROUPS COUNT_UNSET

struct fit_config {
    uint64_t validation, max_lag; /* COUNT_UNSET: chosen to suit the experiment */
    uint64_t networks;
    json_t *folds_as_written;
    uint64_t folds; /* a number, FOLDS_GROUPS, or 0 if left out */
    bool drift_free;
};

struct run_config {
    struct schedule schedule;
    uint64_t frames; /* COUNT_UNSET: until stopped, or until the source ends */
    double rate;     /* NAN: as fast as possible */
    uint64_t block;  /* COUNT_UNSET: chosen from the rate and the size of a frame */
    bool baseline;
};

/* An endpoint that is NULL is not opened. */
struct publish_config {
    const char *telemetry, *stream, *latest;
    double interval;
    bool encrypt;
};

struct control_config {
    const char *endpoint;
    const char *key, *allowed_keys;
    const char *state_directory;
    double checkpoint_every;
};

struct record_config {
    const char *path;
    bool start, raw;
};

struct realtime_config {
    uint64_t priority; /* COUNT_UNSET: ordinary scheduling */
    struct reals cpus;
    bool lock_memory;
};

extern const struct option_table task_options;
extern const struct option_table readout_options;
extern const struct option_table fit_options;
extern const struct option_table run_options;
extern const struct option_table publish_options;
extern const struct option_table control_options;
extern const struct option_table record_options;
extern const struct option_table realtime_options;
