/* Exact replay. A recording's events carry a recipe for the readouts at the start and at each
 * reload, and every command; a replay does the same things at the same frames. */
#pragma once

#include "daemon/control/session.h"

struct replay;

/* If the source is a recording, and the configuration's readouts and schedule are left out or are
 * the recorded ones, sets `replay` and replaces `config` by one with the recorded readouts. The
 * other functions do nothing without a replay. */
bool replay_open(struct replay **replay, struct session *session, struct config **config,
                 struct error *error);
/* Once the experiment is built, before the pipeline starts. */
bool replay_start(struct replay *replay, struct error *error);
bool replay_is_due(const struct replay *replay);
void replay_advance(struct replay *replay);
/* Whether all went as recorded. Frees the replay. */
bool replay_close(struct replay *replay, struct error *error);
