/* An object whose arrays are freed with it, as in talloc. All of it is as from memory_new(). */
#pragma once

#include "core/memory.h"

void *owner_new(size_t size);
void *owned_new(void *owner, size_t count, size_t size);
/* NULL is left alone. */
void owner_free(void *owner);

#define NEW_OWNER(type) ((type *)owner_new(sizeof(type)))
#define OWNED_ARRAY(owner, type, count) ((type *)owned_new(owner, (count), sizeof(type)))
