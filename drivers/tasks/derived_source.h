/* Memory and prediction on measured data: the targets are the source's own inputs, shifted. */
#pragma once

#include "drivers/source.h"

/* `measured` yields states and inputs. The result owns it, even if it fails. A prediction holds
 * each frame back until its target has arrived. */
struct source *derived_source_open(struct source *measured, const struct source_request *request,
                                   struct error *error);

/* The source inside, or `source` itself if it is not derived. NULL gives NULL. */
const struct source *derived_source_unwrap(const struct source *source);

/* A task section with nothing but a period only says that the measured input loops. */
bool asks_for_task(const struct config *config);
