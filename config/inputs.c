#include "config/inputs.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glib.h>
#include <glob.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>
#if defined __x86_64__ && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h> /* AVX2 or AVX-512, where the processor has them */
#endif

#include "config/file_view.h"
#include "core/memory.h"

#define CHUNK_BYTES (32 << 10)
#define VIEWED_BYTES (2 << 20)
/* File times are as coarse as this (on FAT), so a younger file could change and keep its own. */
#define SETTLED_SECONDS 2

static json_t *hash_text(XXH128_hash_t hash)
{
    return json_sprintf("%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

json_t *inputs_hash(const void *bytes, size_t size)
{
    return hash_text(XXH3_128bits(bytes, size));
}

static bool hash_view(struct file_view *view, XXH3_state_t *state)
{
    size_t size = VIEWED_BYTES;
    for (uint64_t offset = 0; size; offset += size) {
        const char *bytes = file_view_at(view, offset, &size);
        if (!bytes)
            return false;
        XXH3_128bits_update(state, bytes, size);
    }
    return file_view_held(view);
}

static bool hash_reads(int file, XXH3_state_t *state)
{
    _Alignas(CACHE_LINE) char chunk[CHUNK_BYTES];
    ssize_t size;
    while ((size = TEMP_FAILURE_RETRY(read(file, chunk, sizeof chunk))) > 0)
        XXH3_128bits_update(state, chunk, (size_t)size);
    return size == 0;
}

static json_t *read_and_hash(const char *path)
{
    const int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return NULL;
    struct file_view *view = file_view_new(file);
    XXH3_state_t *state = XXH3_createState();
    XXH3_128bits_reset(state);
    const bool whole = view ? hash_view(view, state) : hash_reads(file, state);
    const XXH128_hash_t hash = XXH3_128bits_digest(state);
    XXH3_freeState(state);
    file_view_free(view);
    close(file);
    return whole ? hash_text(hash) : NULL;
}

/* The lock is held while reading, so that the workers of a search do not each read the file. */
static json_t *hash_file(const char *path)
{
    struct stat file;
    if (g_str_equal(path, "-") || stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return NULL;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static json_t *known;
    g_autofree char *version =
        g_strdup_printf("%ju %ju %jd %jd.%ld %jd.%ld", (uintmax_t)file.st_dev,
                        (uintmax_t)file.st_ino, (intmax_t)file.st_size, (intmax_t)file.st_mtime,
                        file.st_mtim.tv_nsec, (intmax_t)file.st_ctime, file.st_ctim.tv_nsec);
    const bool settled = imaxabs(time(NULL) - file.st_ctime) > SETTLED_SECONDS;
    pthread_mutex_lock(&lock);
    known = known ?: json_object();
    json_t *hash = json_copy(json_object_get(known, version)) ?: read_and_hash(path);
    if (settled)
        json_object_set_new(known, version, json_copy(hash));
    pthread_mutex_unlock(&lock);
    return hash;
}

/* The folders above the first wildcard exist, so their names are taken literally. */
static char *as_pattern(const char *path)
{
    g_autofree char *folder = g_strdup(path);
    for (char *slash; access(folder, F_OK) != 0 && (slash = strrchr(folder, '/'));)
        *slash = '\0';
    g_autofree char *real = realpath(folder, NULL);
    GString *pattern = g_string_new("");
    for (const char *c = real ?: folder; *c; c++)
        g_string_append_printf(pattern, strchr("*?[\\", *c) ? "\\%c" : "%c", *c);
    g_string_append(pattern, g_file_test(path, G_FILE_TEST_IS_DIR) ? "/*" : path + strlen(folder));
    return g_string_free(pattern, false);
}

static int in_natural_order(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static void expand(GPtrArray *files, const char *path)
{
    const size_t before = files->len;
    if (access(path, F_OK) != 0 || g_file_test(path, G_FILE_TEST_IS_DIR)) {
        g_autofree char *pattern = as_pattern(path);
        glob_t found = {0};
        if (glob(pattern, GLOB_NOSORT, NULL, &found) == 0)
            qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, in_natural_order);
        for (size_t i = 0; i < found.gl_pathc; i++)
            if (!g_file_test(found.gl_pathv[i], G_FILE_TEST_IS_DIR))
                g_ptr_array_add(files, g_strdup(found.gl_pathv[i]));
        globfree(&found);
    }
    if (files->len == before)
        g_ptr_array_add(files, g_strdup(path));
}

char **inputs_expand(struct texts paths)
{
    GPtrArray *files = g_ptr_array_new_null_terminated(1, NULL, true);
    for (size_t i = 0; i < paths.count; i++)
        expand(files, paths.values[i]);
    return (char **)g_ptr_array_free(files, false);
}

/* The end of the path that `form`, a file_name, takes its columns from. */
static const char *named_part(const char *path, const char *form)
{
    const char *part = path + strlen(path);
    for (const char *slash = form; slash && part > path; slash = strchr(slash + 1, '/'))
        for (part--; part > path && part[-1] != '/';)
            part--;
    return part;
}

static json_t *hash_files(struct texts paths, const char *form)
{
    g_auto(GStrv) files = inputs_expand(paths);
    g_autoptr(GString) lines = g_string_new("");
    for (char **file = files; *file; file++) {
        json_auto_t *hash = hash_file(*file);
        if (!hash || (!files[1] && !form))
            return json_incref(hash);
        g_string_append_printf(lines, "%s%s\n", json_string_value(hash), named_part(*file, form));
    }
    return inputs_hash(lines->str, lines->len);
}

json_t *inputs_json(const struct config *config)
{
    json_t *inputs = json_object();
    for (const char *const *key = config_keys(config); *key; key++) {
        const struct texts paths = config_paths(config, *key);
        const char *form = !g_str_has_suffix(*key, "path")   ? NULL
                           : g_str_has_prefix(*key, "task.") ? config->task.columns.file_name
                           : g_str_has_prefix(*key, "source.")
                               ? config->source.file.columns.file_name
                               : NULL;
        if (paths.count && !config_is_operational(config, *key))
            json_object_set_new(inputs, *key,
                                json_pack("{so so?}", "path",
                                          json_deep_copy(config_lookup(config, *key)), "xxh128",
                                          hash_files(paths, form)));
    }
    return inputs;
}

/* Only stored data can be lost: a terminal or /dev/null may well be both read and written. */
static bool are_same(const char *a, const char *b)
{
    struct stat one, other;
    return stat(a, &one) == 0 && stat(b, &other) == 0 && !S_ISCHR(one.st_mode) &&
           one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

/* A new file in a folder of data, or one that a pattern matches, would be taken for more data. */
static bool would_join(const char *path, const char *input)
{
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *real = realpath(folder, NULL), *pattern = as_pattern(input);
    g_autofree char *whole = g_build_filename(real ?: folder, name, NULL);
    return fnmatch(pattern, whole, FNM_PATHNAME | FNM_PERIOD) == 0;
}

static bool is_among(const char *path, struct texts inputs, bool data)
{
    bool found = false;
    for (size_t i = 0; i < inputs.count; i++)
        found = found || are_same(path, inputs.values[i]) ||
                (data && would_join(path, inputs.values[i]));
    g_auto(GStrv) files = inputs_expand(data ? inputs : (struct texts){0});
    for (char **file = files; *file; file++)
        found = found || are_same(path, *file);
    return found;
}

bool inputs_check_output(const struct config *config, const char *path, struct error *error)
{
    const char *role = are_same(path, config->path)   ? "its configuration"
                       : are_same(path, "/dev/stdin") ? "standard input"
                                                      : NULL;
    for (const char *const *key = config_keys(config); *key && !role; key++)
        if (is_among(path, config_paths(config, *key), !config_is_operational(config, *key)))
            role = *key;
    return !role ||
           error_input(error, "%s: is an input of this command, as %s; write somewhere else", path,
                       role);
}
