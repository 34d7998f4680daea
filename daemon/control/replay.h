/* Exact replay. A recording's events carry a recipe for the readouts at the start and at each
 * reload, and every command; a replay does the same things at the same frames. */
#pragma once

#include "daemon/control/session.h"

struct replay;

/* If the source is a recording, sets `opened`, even if it fails, and replaces `config` by one with
 * the recorded readouts and schedule where it has none of its own. The other functions do nothing
 * without a replay. */
bool replay_open(struct replay **opened, struct session *session, struct config **config,
                 struct error *error);
/* Once the experiment is built, before the pipeline starts. */
bool replay_start(struct replay *replay, struct error *error);
bool replay_is_due(const struct replay *replay);
void replay_advance(struct replay *replay);
/* Notes in the summary, if there is one, whether the replay was exact, and frees it. False if an
 * event could not be repeated. */
bool replay_close(struct replay *replay, json_t *summary, struct error *error);
