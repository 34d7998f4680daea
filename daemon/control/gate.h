/* Decides which CURVE clients may connect. Without this, libzmq lets in any key. */
#pragma once

#include "core/error.h"

/* Open it before binding anything. It ends when the context is shut down. */
struct gate *gate_open(void *context, const char *allowed_keys_path, struct error *error);
void gate_join(struct gate *gate);
