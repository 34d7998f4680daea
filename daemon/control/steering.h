/* Everything that changes a running experiment. One ordinary thread does it all, one thing at a
 * time, so building, saving and waiting hold up neither the pipeline nor the publishers. */
#pragma once

#include "daemon/monitor.h"
#include "daemon/record/tape.h"

struct steering {
    const char *config_path;
    const char *const *overrides; /* from the command line */
    struct pipeline *pipeline;
    struct monitor *monitor;
    struct experiment *experiment;
    struct recorder *recorder;
    struct tape *tape;
    struct replay *replay;
    struct checkpoints *checkpoints;

    void *socket;
    pthread_t thread;
    bool running; /* the pipeline is; before and after, readouts are ours to touch */
};

/* steering.c: the thread. It ends with the pipeline. */
bool steering_bind(struct steering *steering, void *context, const struct config *config,
                   struct error *error);
void steering_start(struct steering *steering);
void steering_join(struct steering *steering);
/* Has the order carried out, by the pipeline if that is running. */
bool steering_order(struct steering *steering, struct order *order, struct error *error);
#define steering_announce(steering, level, kind, frame, ...) \
    announce(monitor_announcer((steering)->monitor), level, kind, frame, \
             (steering)->experiment->generation, __VA_ARGS__)

/* commands.c: the reply to the bytes of a request, whatever they are. `context` is the steering. */
json_t *steering_answer(void *context, const char *bytes, size_t size);

/* Each of the rest announces what it did, and gives the fields of the reply, or NULL. */

/* reload.c */
json_t *steering_reload(struct steering *steering, struct error *error);
json_t *steering_set(struct steering *steering, const char *const *overrides, struct error *error);
/* `recorded` is NULL but in a replay. */
json_t *steering_change(struct steering *steering, const struct config *config,
                        const json_t *recorded, struct error *error);

/* commands.c. `readout` NULL means all. */
json_t *steering_command(struct steering *steering, const char *verb, const char *readout,
                         uint64_t frames, struct error *error);
/* From an object of weights by readout. */
json_t *steering_set_weights(struct steering *steering, const json_t *weights, const char *source,
                             struct error *error);
json_t *steering_record(struct steering *steering, bool start, struct error *error);
/* Marks the lanes that `readout` names. */
bool steering_choose(const struct steering *steering, const char *readout, bool chosen[MAX_LANES],
                     struct error *error);

/* storage.c */
json_t *steering_save(struct steering *steering, const char *name, const char *readout,
                      struct error *error);
json_t *steering_load(struct steering *steering, const char *name, const char *readout, bool force,
                      struct error *error);
char *storage_path(const struct steering *steering, const char *name, const struct lane *lane);
/* Fills an empty order with the present weights. Free them whatever the result. */
bool storage_fetch(struct steering *steering, const char *readout, struct order *order,
                   struct error *error);

/* checkpoint.c. Each does nothing for a configuration without checkpoints. */
/* Takes the state directory of `config` for this daemon alone. */
bool checkpoints_claim(struct steering *steering, const struct config *config, struct error *error);
void checkpoints_release(struct steering *steering);
bool checkpoints_resume(struct steering *steering, struct error *error);
bool checkpoints_write(struct steering *steering, struct error *error);
