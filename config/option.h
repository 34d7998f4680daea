/* Each option is declared once, in a table beside the struct that receives it. Parsing, --set,
 * checks, reloads and the reference page all come from these tables. */
#pragma once

#include "core/basics.h"
#include "core/error.h"

enum option_type {
    OPTION_BOOL,   /* bool */
    OPTION_COUNT,  /* uint64_t; 1e6 and 1_000_000 are counts too */
    OPTION_REAL,   /* double, finite */
    OPTION_CHOICE, /* an enum: the index into `choices` */
    OPTION_TEXT,   /* const char * */
    OPTION_PATH,   /* const char *, made absolute from the configuration file's folder; "-" stays */
    OPTION_PATHS,  /* struct texts: a list of such paths, or one; see inputs_expand() */
    OPTION_REALS,  /* struct reals: a list, or one number */
    OPTION_MATRIX, /* struct matrix: a list of equal lists, one list (a row), or one number */
    OPTION_TEXTS,  /* struct texts: a list, or one text */
    OPTION_ANY,    /* json_t *: any YAML, for the table's `check` to judge */
    OPTION_SECTION, /* a mapping, read by `table` into the struct at `offset` */
    OPTION_NAMED,   /* struct sections: such mappings under names that the user chooses */
    OPTION_INCLUDE, /* no key of its own: the options of `table`, read into the struct at `offset`
                     */
    OPTION_GIVEN,   /* no key of its own: a bool, true if the user wrote this section */
};

/* What a reload does when the value has changed. */
enum option_reload {
    RELOAD_RESTART, /* refused: it needs a restart */
    RELOAD_LIVE,    /* applies between two blocks, and everything keeps its state */
    RELOAD_READOUT, /* that readout is built anew */
    RELOAD_SOURCE,  /* the source is built anew; the readouts keep their weights */
};

struct sections {
    size_t count;
    const char *const *names;
    void *items; /* each of the table's `size` */
};

struct option_table;

/* A choice may bring options of its own, as `kind` and `rule` do. They are read into the struct at
 * `offset`, which counts from the same place as the offset of the choice. */
struct option_choice {
    const char *name;
    const char *help;
    const struct option_table *table;
    size_t offset;
};

struct option_spec {
    const char *name;
    enum option_type type;
    size_t offset;
    /* The default, as YAML. Without one, a number left out is COUNT_UNSET or NAN, a text is NULL
     * and a list is empty. */
    const char *fallback;
    bool required;
    double min, max;  /* inclusive, for each number; both 0 means any */
    const char *word; /* "auto", "max", "never": may be written instead, and leaves it unset */
    /* A rival in the same section. Giving one unsets the other; a file may not give both. */
    const char *instead_of;
    /* Of a top-level section: it says how the daemon is run, and has no part in a result. The paths
     * of every other section are data that is read: see inputs.h. */
    bool operational;
    const char *unit;
    enum option_reload reload;
    const char *help;                    /* one or two sentences for the reference page */
    const struct option_choice *choices; /* ends with {0} */
    const struct option_table *table;
};

struct option_table {
    const struct option_spec *options; /* ends with {0} */
    size_t size;                       /* of the struct; needed for OPTION_NAMED */
    /* Optional: judges the options together, once all are read. Its error starts with the key at
     * fault, relative to the section: "step_min: must not exceed step". A section that the user
     * left out gets its defaults, but neither this check nor that for required keys. */
    bool (*check)(void *settings, struct error *error);
};

/* The first three fields of an option whose key is the name of its field. Define SETTINGS as the
 * struct's type before the table: {OPTION(REAL, bias), "0.1", .help = "..."}. */
#define OPTION(type, field) #field, OPTION_##type, offsetof(SETTINGS, field)
