/* The dashboard's HTTP side, on a thread of its own. It only ever reads the history. */
#pragma once

#include <pthread.h>

#include "tools/dashboard/history.h"

struct server_settings {
    const char *address;      /* numeric */
    int port;                 /* 0: any that is free */
    const char *const *hosts; /* more names that it answers to, or NULL */
    const struct history *history;
    pthread_mutex_t *lock; /* over the history */
};

/* What the settings point to must outlive it. */
struct server *server_open(const struct server_settings *settings, struct error *error);
void server_close(struct server *server);

/* Release it with g_free. */
char *server_url(const struct server *server);
