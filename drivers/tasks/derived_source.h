/* Memory, prediction and NARMA on measured data: the targets come from the source's own inputs. */
#pragma once

#include "drivers/source.h"

/* `measured` yields states and inputs. The result owns it, even if it fails. A prediction holds
 * each frame back until its target has arrived. */
struct source *derived_source_open(struct source *measured, const struct source_request *request,
                                   struct error *error);

/* The same for an input whose [low, high] is known, as NARMA needs. */
struct source *derived_source_open_within(struct source *measured, struct reals range,
                                          const struct source_request *request,
                                          struct error *error);

/* The source inside, or `source` itself if it is not derived. NULL gives NULL. */
const struct source *derived_source_unwrap(const struct source *source);

/* A task section with nothing but a period only says that the measured input loops. */
bool asks_for_task(const struct config *config);
