/* A publishing socket that knows what is subscribed to, so that nothing else gets encoded. */
#pragma once

#include <glib.h>

#include "config/config.h"

struct publisher {
    void *socket; /* readable when subscriptions change; NULL without an endpoint */
    GHashTable *prefixes;
    bool overwhelmed; /* by subscriptions, so everything counts as wanted */
};

/* With no endpoint, it is a publisher that nobody ever subscribes to. `backlog` is how many
 * messages may wait for each slow subscriber. */
struct publisher *publisher_open(void *context, const struct config *config, const char *endpoint,
                                 int backlog, struct error *error);
void publisher_close(struct publisher *publisher);

/* Takes in the changes. Whether anyone subscribed, even to a topic that was already wanted. */
bool publisher_update(struct publisher *publisher);
bool publisher_wants(const struct publisher *publisher, const char *topic);

/* Sends [topic][header][body], less those of the first two that are NULL. Never waits. False if
 * there was no subscriber with room for it. */
bool publisher_send(struct publisher *publisher, const char *topic, const void *header,
                    size_t header_size, const void *body, size_t body_size);
