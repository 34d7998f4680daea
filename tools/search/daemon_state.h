/* Leaves a running daemon as a search found it. The record is kept in the journal, so that a search
 * that crashed restores the daemon when it is resumed. */
#pragma once

#include "proto/control_client.h"
#include "tools/search/journal.h"

/* Sends "set" with a candidate's keys, and gives the reply. */
json_t *daemon_set(const struct control_address *address, json_t *candidate, struct error *error);
/* Sends a command that has no fields, and gives the reply. */
json_t *daemon_ask(const struct control_address *address, const char *command, struct error *error);

/* Notes the sections that `candidate` touches, and saves the weights if the daemon can. */
bool daemon_state_keep(const struct control_address *address, json_t *candidate,
                       struct journal *journal, struct error *error);
bool daemon_state_restore(const struct control_address *address, struct journal *journal,
                          struct error *error);
