/* A late prediction is an easier task, and a late recollection a different one. */
#pragma once

#include "config/config.h"

/* Whether the target is known to be the input at another time, so that a lag would change the task.
 * It may look at the head of a data file. */
bool must_answer_on_time(const struct config *config);
