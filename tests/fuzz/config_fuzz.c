/* The text up to the first form feed is a file, and the rest an override. */
#include <glib.h>

#include "config/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data, *feed = size ? memchr(text, '\f', size) : NULL;
    g_autofree char *override = feed ? g_strndup(feed + 1, text + size - feed - 1) : NULL;
    struct error error;
    struct config *config = config_parse(text, feed ? (size_t)(feed - text) : size, "/fuzz.yaml",
                                         (const char *[]){override, NULL}, &error);
    if (!config)
        return 0;
    g_autofree char *yaml = config_tree_to_yaml(config->resolved);
    struct config *again = config_parse(yaml, strlen(yaml), "/fuzz.yaml", NULL, &error);
    g_assert(again);
    config_unref(again);
    config_unref(config);
    return 0;
}
