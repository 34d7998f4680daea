/* The view of `reservoir watch`: a few lines that are redrawn in place. */
#pragma once

#include "proto/subscriber.h"

struct terminal *terminal_new(void);
void terminal_free(struct terminal *terminal);

void terminal_take(struct terminal *terminal, const struct message *message);
/* Writes a few times a second at most, and only if something has changed. */
void terminal_draw(struct terminal *terminal, const struct subscriber_status *status, bool last);
