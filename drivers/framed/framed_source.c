#include "drivers/framed/framed_source.h"

#include "drivers/drivers.h"

struct source *framed_source_open(struct source *raw, const struct source_request *request,
                                  struct error *error)
{
    (void)request;
    source_close(raw);
    error_input(error, "drive: not built yet");
    return NULL;
}

bool framed_check_rate(const struct drive *drive, double sample_rate, struct error *error)
{
    return sample_rate >= drive_node_rate(drive) || error_input(error, "source.rate: too low");
}
