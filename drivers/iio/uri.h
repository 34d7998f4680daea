/* Given an empty or unknown host, libiio searches the network and takes whichever instrument
 * answers. So it is only ever given a URI that has passed through here. */
#pragma once

#include "core/error.h"

/* Looks at the text alone. */
bool uri_check(const char *uri, struct error *error);
/* The same URI with its host as a number, which may take long. Release it with g_free. */
char *uri_resolve(const char *uri, struct error *error);
