/* What dma.c, inside the program under test, shares with the stand-in: a file for each converter.
 */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

struct dma_state {
    _Atomic uint64_t block_bytes; /* that a block of the ADC moves; 0 without DMA */
    _Atomic uint64_t submitted;   /* blocks that the ADC was given to fill */
    _Atomic uint64_t played;      /* bytes of the DAC, ever */
    _Atomic bool discarding;      /* until the stand-in has dropped what the DAC has not played */
};

static inline struct dma_state *dma_state_of(const char *device)
{
    char path[128];
    snprintf(path, sizeof path, "/sys/bus/dma_%s", device);
    const int file = open(path, O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, sizeof(struct dma_state)) != 0)
        return NULL;
    void *state = mmap(NULL, sizeof(struct dma_state), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return state;
}
