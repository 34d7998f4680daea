/* What sweep and evolve share: candidates go in, and results come out of the journal, whichever
 * worker made them and whether in this run or an earlier one. */
#pragma once

#include <glib.h>

#include "proto/control_client.h"
#include "tools/search/journal.h"
#include "tools/search/workers.h"

struct search_progress {
    size_t total, done, failed;
    size_t resumed; /* of those done, the ones that took no time */
    char note[100];
    int64_t started_at, shown_at;
    bool on_screen;
};

struct search {
    const char *name; /* of the command and its section */
    bool evolve, overwrite, json;
    struct control_address control;
    const struct config *config;
    const struct search_config *settings;
    _Atomic bool *stop;
    enum evaluation evaluation;                /* never auto */
    char *csv_path, *yaml_path, *journal_path; /* a sweep has no YAML */

    json_t *inputs; /* {key: {path: hash}} of all the data that candidates read */
    const struct evaluator *evaluator;
    uint64_t daemon_period; /* of a running daemon's task, or 0 */
    struct workers *workers;
    struct journal *journal;
    json_t *columns; /* of the table: an object, for its keys in order */
    GPtrArray *rows;
    struct search_progress progress;
    bool fruitless; /* the journal holds nothing worth resuming */
};

/* Candidates that do not depend on one another. */
struct search_stage {
    char name[32]; /* different for each stage of a search */
    size_t count;
    json_t *(*candidate)(const void *context, size_t index);
    const void *context;
    bool tuning; /* see struct evaluator */
};

/* Each runs its section of the configuration, writes its files and prints its result. */
bool grid_lead(struct search *search, struct error *error);
bool evolution_lead(struct search *search, struct error *error);

/* Before search_begin(), for each configuration that may read other data. It refuses
 * what would destroy that data or repeat an evaluation exactly. */
bool search_admit(struct search *search, const struct config *config, struct error *error);
/* Claims the files, once the plan is known to be sound. `example` is any candidate. */
bool search_begin(struct search *search, json_t *example, size_t evaluations, struct error *error);
bool search_evaluate(struct search *search, const struct search_stage *stage, struct error *error);
/* NULL if the search stopped before it. Release it with json_decref(). */
json_t *search_result(const struct search *search, const struct search_stage *stage, size_t index);

/* The table is tidy, with a row for each evaluation: `labels`, then "error", then the result's
 * figures. Columns come in the order in which they first appear. */
void search_add_row(const struct search *search, json_t *labels, json_t *result);
/* Each file is replaced whole, or stays as it was. The YAML is the configuration with a candidate's
 * values and without its evolve section, under a comment of one line. */
bool search_save_table(const struct search *search, struct error *error);
bool search_save_yaml(const struct search *search, json_t *candidate, const char *comment,
                      struct error *error);

/* Prints it with its provenance, and takes it over. */
void search_print_json(const struct search *search, json_t *result);
/* For repeats that came out identical. */
bool search_refuse_repeats(const struct search *search, struct error *error);
/* Ends a search in which nothing worked, with the error of one result. */
bool search_give_up(struct search *search, const json_t *result, struct error *error);
/* Makes way for other text on the terminal. */
void progress_clear(struct search_progress *progress);
