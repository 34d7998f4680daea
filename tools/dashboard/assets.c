#include "tools/dashboard/assets.h"

#include "tools/dashboard/page_files.h"

#define DYGRAPHS "/usr/share/javascript/dygraphs/dygraph.min.js"

#define DECLARE(path, name) \
    extern unsigned char(name)[]; \
    extern unsigned int name##_len;
PAGE_FILES(DECLARE)

GHashTable *assets_load(struct error *error)
{
    char *dygraphs;
    size_t size;
    g_autoptr(GError) problem = NULL;
    if (!g_file_get_contents(DYGRAPHS, &dygraphs, &size, &problem)) {
        error_runtime(error, "%s; install the package libjs-dygraphs", problem->message);
        return NULL;
    }
    GHashTable *assets =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_bytes_unref);
    g_hash_table_insert(assets, "/dygraph.js", g_bytes_new_take(dygraphs, size));
#define INSERT(path, name) g_hash_table_insert(assets, path, g_bytes_new_static(name, name##_len));
    PAGE_FILES(INSERT)
    return assets;
}

const char *asset_type(const char *path)
{
    return g_str_has_suffix(path, ".js")    ? "text/javascript; charset=utf-8"
           : g_str_has_suffix(path, ".css") ? "text/css; charset=utf-8"
           : g_str_has_suffix(path, ".svg") ? "image/svg+xml"
                                            : "text/html; charset=utf-8";
}
