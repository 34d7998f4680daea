/* The view of `reservoir watch`: a few lines that are redrawn in place. */
#pragma once

#include "tools/dashboard/news.h"

/* It starts as all zeros. */
struct terminal {
    json_t *metrics;
    json_t *trends; /* readout's name -> its latest scores */
    struct news news;
    double drawn_at, trend_at;
    char *drawn;
    unsigned rows; /* that the view takes up */
};

void terminal_take(struct terminal *terminal, const struct message *message);
/* Writes a few times a second at most, and only if something has changed. */
void terminal_draw(struct terminal *terminal, const struct subscriber_status *status, bool last);
void terminal_release(struct terminal *terminal);
