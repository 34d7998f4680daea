/* The threads of this process and the other ranks, as one pool that evaluates candidates. */
#pragma once

#include "tools/search/evaluator.h"
#include "tools/search/ranks.h"

struct job {
    size_t index;
    json_t *candidate;
    json_t *result;     /* NULL if the search cannot go on, */
    struct error error; /* and then why */
};

struct workers;

struct workers *workers_new(struct evaluator *evaluator, const struct ranks *ranks);
/* Once, before any job. */
bool workers_add_threads(struct workers *workers, size_t threads, struct error *error);
/* All jobs must have come back. The other ranks are told to leave. */
void workers_free(struct workers *workers);

bool workers_have_room(const struct workers *workers);
void workers_start(struct workers *workers, struct job *job);
/* A finished job, or NULL after a short wait. */
struct job *workers_collect(struct workers *workers);

/* The whole life of any rank but the first. */
void workers_serve(struct evaluator *evaluator);
