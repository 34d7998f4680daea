/* Preloaded into iiod, this is the kernel's DMA queue, for each device with length_align_bytes.
 * RIG_KERNEL says whose:
 *
 *   adi       blocks are mapped and exchanged by ioctl, 64 at most
 *   mainline  the buffer is split in two, and a half moves by read or write only when it is full
 *
 * Both round each block down to length_align_bytes. Stopping discards what is queued. */
#include "dma.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define MOST_BLOCKS 64
#define MOST_FILES 1024
#define FIRST_REQUEST 0xa0

enum block_request {
    BLOCK_ALLOCATE,
    BLOCK_FREE,
    BLOCK_QUERY,
    BLOCK_ENQUEUE,
    BLOCK_DEQUEUE
};

struct kernel_allocation {
    uint32_t type, size, count, id;
};

struct kernel_block {
    uint32_t id, size, bytes_used, type, flags, offset;
    uint64_t timestamp;
};

struct dma_queue {
    char device[64];
    struct dma_state *state;
    bool output;
    size_t align, size, count, at; /* `at` is how far the present half has been read or written */
    uint8_t *memory;
    uint64_t enqueued, dequeued, written;
    uint64_t ends[MOST_BLOCKS]; /* each block of the DAC is done once so much has been played */
};

static struct dma_queue *queues[MOST_FILES];

static struct dma_queue *queue_of(int file)
{
    return file >= 0 && file < MOST_FILES ? queues[file] : NULL;
}

static size_t read_number(const char *device, const char *name)
{
    char path[160], text[32] = "";
    snprintf(path, sizeof path, "/sys/bus/iio/devices/%s/%s", device, name);
    FILE *file = fopen(path, "r");
    if (file && fgets(text, sizeof text, file) == NULL)
        *text = '\0';
    if (file)
        fclose(file);
    return strtoul(text, NULL, 10);
}

static void discard(struct dma_queue *queue)
{
    for (queue->state->discarding = queue->output; queue->state->discarding;)
        usleep(1000);
}

/* As libiio calls them: without the suffix for large files. */
int rig_open(const char *path, int flags, ...) __asm__("open");
void *rig_mmap(void *address, size_t size, int access, int flags, int file,
               long offset) __asm__("mmap");
FILE *rig_fopen(const char *path, const char *mode) __asm__("fopen");

int rig_open(const char *path, int flags, ...)
{
    const int file = openat(AT_FDCWD, path, flags, 0600);
    const size_t align =
        strncmp(path, "/dev/iio:", 9) ? 0 : read_number(path + 5, "buffer/length_align_bytes");
    if (file >= 0 && file < MOST_FILES && align) {
        struct dma_queue *queue = queues[file] = calloc(1, sizeof *queue);
        snprintf(queue->device, sizeof queue->device, "%s", path + 5);
        queue->state = dma_state_of(queue->device);
        queue->state->submitted = 0;
        queue->align = align;
        queue->output = strcmp(queue->device, getenv("RIG_DAC") ?: "") == 0;
        discard(queue); /* what a program that was killed has left */
    }
    return file;
}

int close(int file)
{
    struct dma_queue *queue = queue_of(file);
    if (queue) {
        queues[file] = NULL;
        queue->state->block_bytes = 0;
        discard(queue);
        free(queue->memory);
        free(queue);
    }
    return REAL(close)(file);
}

/* The context's attributes come from the rig's folder, and writes to registers are all kept. */
FILE *rig_fopen(const char *path, const char *mode)
{
    return fopen(strcmp(path, "/etc/libiio.ini") ? path : "/sys/bus/libiio.ini",
                 strstr(path, "direct_reg_access") && *mode == 'w' ? "a" : mode);
}

static void allocate(struct dma_queue *queue, size_t size, size_t count)
{
    queue->size = size;
    queue->count = count;
    queue->memory = calloc(count, size);
    queue->written = queue->state->played;
    queue->state->block_bytes = size - size % queue->align;
}

static void enqueue(struct dma_queue *queue, int file, size_t bytes)
{
    const size_t id = queue->enqueued++ % queue->count;
    queue->state->submitted++;
    bytes = queue->output ? bytes - bytes % queue->align : 0;
    queue->ends[id] = queue->written += bytes;
    for (size_t sent = 0; sent < bytes;) {
        const ssize_t size =
            REAL(write)(file, queue->memory + id * queue->size + sent, bytes - sent);
        sent += size > 0 ? (size_t)size : (size_t)usleep(1000);
    }
}

static bool is_played(const struct dma_queue *queue, uint64_t block)
{
    return queue->state->played >= queue->ends[block % queue->count];
}

static int try_again(void)
{
    usleep(1000);
    errno = EAGAIN;
    return -1;
}

static int dequeue(struct dma_queue *queue, int file, struct kernel_block *block)
{
    const size_t id = queue->dequeued % queue->count, bytes = queue->state->block_bytes;
    while (!queue->output && queue->at < bytes) {
        const ssize_t size =
            REAL(read)(file, queue->memory + id * queue->size + queue->at, bytes - queue->at);
        if (size <= 0)
            return try_again();
        queue->at += (size_t)size;
    }
    if (queue->output && !is_played(queue, id))
        return try_again();
    *block = (struct kernel_block){id, queue->size, queue->output ? queue->size : bytes};
    queue->at = 0;
    queue->dequeued++;
    return 0;
}

int ioctl(int file, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    struct dma_queue *queue = queue_of(file);
    if (!queue || strcmp(getenv("RIG_KERNEL") ?: "", "adi") != 0)
        return REAL(ioctl)(file, request, argument);
    struct kernel_allocation *allocation = argument;
    struct kernel_block *block = argument;
    switch (_IOC_NR(request) - FIRST_REQUEST) {
    case BLOCK_ALLOCATE:
        allocation->count = allocation->count < MOST_BLOCKS ? allocation->count : MOST_BLOCKS;
        allocate(queue, allocation->size, allocation->count);
        return 0;
    case BLOCK_QUERY:
        *block = (struct kernel_block){block->id, queue->size, .offset = block->id * queue->size};
        return 0;
    case BLOCK_ENQUEUE:
        enqueue(queue, file, block->bytes_used);
        return 0;
    case BLOCK_DEQUEUE:
        return dequeue(queue, file, block);
    default:
        return 0;
    }
}

void *rig_mmap(void *address, size_t size, int access, int flags, int file, long offset)
{
    return queue_of(file) ? queue_of(file)->memory + offset
                          : mmap(address, size, access, flags, file, offset);
}

int munmap(void *address, size_t size)
{
    (void)address, (void)size; /* the blocks are freed with their queue */
    return 0;
}

/* The stand-in works out a scan's size when the buffer is enabled, and sets up the ADC's halves. */
ssize_t read(int file, void *bytes, size_t size)
{
    struct dma_queue *queue = queue_of(file);
    const ssize_t got = REAL(read)(file, bytes, size);
    if (queue && got > 0 && queue->state->block_bytes) {
        queue->at += (size_t)got;
        queue->state->submitted = 2 + queue->at / queue->state->block_bytes;
    }
    return got;
}

/* The rig's DACs with DMA have samples of two bytes. */
static size_t scan_bytes(const struct dma_queue *queue)
{
    return 2 * (read_number(queue->device, "scan_elements/out_voltage0_en") +
                read_number(queue->device, "scan_elements/out_voltage1_en"));
}

ssize_t write(int file, const void *bytes, size_t size)
{
    struct dma_queue *queue = queue_of(file);
    if (!queue)
        return REAL(write)(file, bytes, size);
    if (!queue->memory)
        allocate(queue, (read_number(queue->device, "buffer/length") * scan_bytes(queue) + 1) / 2,
                 2);
    if (!is_played(queue, queue->enqueued))
        return try_again();
    size = size < queue->size - queue->at ? size : queue->size - queue->at;
    memcpy(queue->memory + queue->enqueued % 2 * queue->size + queue->at, bytes, size);
    queue->at = (queue->at + size) % queue->size;
    if (queue->at == 0)
        enqueue(queue, file, queue->size);
    return (ssize_t)size;
}
