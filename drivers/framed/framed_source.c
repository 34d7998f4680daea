#include "drivers/drivers.h"

struct source *framed_source_open(struct source *raw, const struct source_request *request,
                                  struct error *error)
{
    (void)request;
    source_close(raw);
    error_input(error, "drive: not built yet");
    return NULL;
}
