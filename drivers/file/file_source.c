#include "drivers/drivers.h"
#include "drivers/file/table_source.h"

struct source *file_source_open(const struct source_request *request, struct error *error)
{
    const struct file_config *file = &request->config->source.file;
    return table_source_open_path(file->path, &file->columns, request, error);
}
