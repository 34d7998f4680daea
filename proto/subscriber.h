/* The listening end of the two publishers. It finds them, waits for a daemon that is not there yet,
 * and follows one that restarts. */
#pragma once

#include "proto/arrays.h"
#include "proto/control_client.h"

struct subscriber_settings {
    struct control_address control; /* whom to ask where the publishers are */
    const char *telemetry, *stream; /* or NULL, to ask */
    const char *const *topics;      /* of the telemetry; ends with NULL */
    bool with_stream;               /* needs the topic "metrics" */
};

/* Valid until the next call on the subscriber. */
struct message {
    const char *topic;
    json_t *body; /* NULL for the stream, which has the rest instead */
    struct stream_header header;
    const void *rows; /* not aligned */
    size_t size;
};

enum link_state {
    LINK_WAITING, /* for a daemon, or for its first metrics */
    LINK_STALE,   /* its metrics are overdue */
    LINK_LIVE,
};

struct subscriber_status {
    enum link_state state;
    const char *problem; /* why no daemon is connected, or NULL */
    double silence;      /* seconds since the latest metrics; NAN before the first */
    bool has_stream;
};

/* The settings' texts must outlive it. */
struct subscriber *subscriber_open(const struct subscriber_settings *settings, struct error *error);
void subscriber_close(struct subscriber *subscriber);

/* Replaces the stream's topics, which are none at first. */
void subscriber_follow(struct subscriber *subscriber, const char *const *topics);
/* Waits a tenth of a second at most, except for a control socket that is slow to answer. A new
 * daemon's stream never comes before its first metrics. */
bool subscriber_next(struct subscriber *subscriber, struct message *message);
struct subscriber_status subscriber_status(const struct subscriber *subscriber);

/* What to connect to, to reach a socket that was bound as `bound` by the daemon whose control
 * socket is at `control`. NULL if that cannot be done. Release it with g_free. */
char *publishers_reach(const char *bound, const char *control);
