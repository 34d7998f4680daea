#include <glib.h>

#include "drivers/drivers.h"
#include "drivers/file/table_source.h"

struct source *file_source_open(const struct source_request *request, struct error *error)
{
    const struct file_config *file = &request->config->source.file;
    if (g_file_test(request->config->source.file.path, G_FILE_TEST_IS_DIR)) {
        error_input(error,
                    "source.path: %s is a folder, but no recording; name a file, or the folder of "
                    "one run inside record.path",
                    request->config->source.file.path);
        return NULL;
    }
    return table_source_open_path(file->path, &file->columns, request, error);
}
