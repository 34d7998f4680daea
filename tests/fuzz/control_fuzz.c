#include <glib.h>

#include "daemon/control/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct request request;
    struct error error;
    if (request_parse((const char *)data, size, &request, &error))
        g_assert(request.verb < VERB_COUNT && !strchr(request.name, '/') && *request.name != '.');
    request_clear(&request);
    return 0;
}
