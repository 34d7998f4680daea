#include "tools/search/journal.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "proto/json.h"

#define FORMAT 2
#define SYNC_EVERY (5 * G_TIME_SPAN_SECOND)
#define START_AFRESH "give another --output, or --overwrite to discard it"

struct journal {
    char *path;
    FILE *file;
    GHashTable *offsets; /* of each name's line: a long search's results would fill memory */
    int64_t synced_at;
};

static bool refuse_errno(const struct journal *journal, enum error_kind kind, struct error *error)
{
    error_set(error, kind, "%s: %s", journal->path, g_strerror(errno));
    return false;
}

/* Gives NULL at the end, and for a line that a crash cut short. */
static json_t *read_line(FILE *file)
{
    char *line = NULL;
    size_t room = 0;
    const ssize_t length = getline(&line, &room, file);
    json_t *value = length > 0 && line[length - 1] == '\n' ? json_loads(line, 0, NULL) : NULL;
    free(line);
    return value;
}

static bool write_line(struct journal *journal, const json_t *value, struct error *error)
{
    if (json_dumpf(value, journal->file, JSON_COMPACT) != 0 || fputc('\n', journal->file) == EOF ||
        fflush(journal->file) != 0)
        return refuse_errno(journal, ERROR_RUNTIME, error);
    /* The kernel has it now, which survives a crash; this is against a power cut. */
    if (g_get_monotonic_time() - journal->synced_at > SYNC_EVERY) {
        fdatasync(fileno(journal->file));
        journal->synced_at = g_get_monotonic_time();
    }
    return true;
}

static const char *first_difference(json_t *a, json_t *b)
{
    const char *name;
    json_t *value;
    json_object_foreach (a, name, value)
        if (!json_equal(value, json_object_get(b, name)))
            return name;
    return NULL;
}

static bool check_header(const struct journal *journal, json_t *identity, struct error *error)
{
    json_auto_t *header = read_line(journal->file);
    json_t *theirs = json_object_get(header, "search");
    if (count_at(header, "format") != FORMAT)
        return error_input(
            error, "%s: %s; " START_AFRESH, journal->path,
            theirs ? "is from another release, whose scores cannot be mixed with this one's"
                   : "is not the journal of a search");
    const char *name = first_difference(identity, theirs) ?: first_difference(theirs, identity);
    if (name)
        return error_input(error, "%s: belongs to a search that differs in \"%s\"; " START_AFRESH,
                           journal->path, name);
    return true;
}

/* Gives the offset after the last whole entry. */
static long read_entries(struct journal *journal)
{
    for (;;) {
        const long offset = ftell(journal->file);
        json_auto_t *entry = read_line(journal->file);
        const char *name = json_string_value(json_array_get(entry, 0));
        if (!name)
            return offset;
        g_hash_table_insert(journal->offsets, g_strdup(name), GSIZE_TO_POINTER(offset));
    }
}

static bool load(struct journal *journal, json_t *identity, bool overwrite, struct error *error)
{
    if (!journal->file)
        return refuse_errno(journal, ERROR_INPUT, error);
    /* Some cluster file systems have no locks, which is no reason to refuse. */
    if (flock(fileno(journal->file), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return error_input(error, "%s: another search is writing it; give another --output",
                           journal->path);
    const bool resume = !overwrite && fgetc(journal->file) != EOF;
    rewind(journal->file);
    if (resume && !check_header(journal, identity, error))
        return false;
    if (ftruncate(fileno(journal->file), resume ? read_entries(journal) : 0) != 0 ||
        fseek(journal->file, 0, SEEK_END) != 0)
        return refuse_errno(journal, ERROR_RUNTIME, error);
    json_auto_t *header = json_pack("{s:i, s:O}", "format", FORMAT, "search", identity);
    return resume || write_line(journal, header, error);
}

struct journal *journal_open(const char *path, json_t *identity, bool overwrite,
                             struct error *error)
{
    struct journal *journal = g_new0(struct journal, 1);
    journal->path = g_strdup(path);
    journal->offsets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    journal->synced_at = g_get_monotonic_time();
    journal->file = fopen(path, "a+e");
    if (load(journal, identity, overwrite, error))
        return journal;
    journal_close(journal, false);
    return NULL;
}

void journal_close(struct journal *journal, bool discard)
{
    if (!journal)
        return;
    if (discard)
        unlink(journal->path);
    if (journal->file)
        fclose(journal->file);
    g_hash_table_unref(journal->offsets);
    g_free(journal->path);
    g_free(journal);
}

bool journal_is_empty(const struct journal *journal)
{
    return g_hash_table_size(journal->offsets) == 0;
}

bool journal_has(const struct journal *journal, const char *name)
{
    return g_hash_table_contains(journal->offsets, name);
}

json_t *journal_get(const struct journal *journal, const char *name)
{
    const long offset = (long)g_hash_table_lookup(journal->offsets, name); /* 0 is the header's */
    if (!offset || fseek(journal->file, offset, SEEK_SET) != 0)
        return NULL;
    json_auto_t *entry = read_line(journal->file);
    return json_incref(json_array_get(entry, 1));
}

bool journal_put(struct journal *journal, const char *name, const json_t *value,
                 struct error *error)
{
    if (fseek(journal->file, 0, SEEK_END) != 0)
        return refuse_errno(journal, ERROR_RUNTIME, error);
    const long offset = ftell(journal->file);
    json_auto_t *entry = json_pack("[s, O]", name, value);
    if (!write_line(journal, entry, error))
        return false;
    g_hash_table_insert(journal->offsets, g_strdup(name), GSIZE_TO_POINTER(offset));
    return true;
}
