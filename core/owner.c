#include "core/owner.h"

#include <stdlib.h>

/* The head of the list lies in the cache line before the owner. */
struct owned {
    void *memory;
    struct owned *next;
};

static struct owned *head_of(void *owner)
{
    return (struct owned *)((char *)owner - CACHE_LINE);
}

void *owner_new(size_t size)
{
    return (char *)memory_new(1, CACHE_LINE + size) + CACHE_LINE;
}

void *owned_new(void *owner, size_t count, size_t size)
{
    struct owned *head = head_of(owner);
    *head = (struct owned){memory_new(count, size), memory_copy(head, 1, sizeof *head)};
    return head->memory;
}

void owner_free(void *owner)
{
    for (struct owned *item = owner ? head_of(owner) : NULL, *next; item; item = next) {
        next = item->next;
        free(item->memory);
        free(item);
    }
}
