#include "drivers/drivers.h"

struct source *file_source_open(const struct source_request *request, struct error *error)
{
    (void)request;
    error_input(error, "source.kind: not built yet");
    return NULL;
}
