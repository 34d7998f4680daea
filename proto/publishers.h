/* Asking a daemon where it publishes. */
#pragma once

#include "proto/control_client.h"

struct publishers {
    char *telemetry, *stream; /* as seen from here; NULL if off or out of reach */
    bool encrypted;
    double interval; /* seconds between metrics */
};

bool publishers_ask(const struct control_address *address, struct publishers *publishers,
                    struct error *error);
void publishers_clear(struct publishers *publishers);

/* What to connect to, to reach a socket that was bound as `bound` by the daemon whose control
 * socket is at `control`. NULL if that cannot be done. Release it with g_free. */
char *publishers_reach(const char *bound, const char *control);
