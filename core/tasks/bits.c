/* Functions of the latest bits of a random stream: delayed XOR, parity and header recognition. */
#include <string.h>

#include "core/tasks/kinds.h"

#define PAGE_FRAMES 256

struct bits_task {
    struct paged_task paged;
    struct random stream;
    float levels[2];
    size_t past; /* frames before its own that a target depends on */
    size_t taps;
    size_t ages[MAX_TASK_BITS]; /* of the bits that count */
    bool matches;               /* the target is whether they are `header`, and not their parity */
    uint64_t header;
    float *draws; /* from `past` frames before the page to its end; a positive one is a 1 */
};

static void bits_make(struct paged_task *paged, const struct page *page)
{
    const struct bits_task *bits = CONTAINER_OF(paged, struct bits_task, paged);
    page_draw_uniform(paged, bits->stream, bits->past, bits->draws);
    for (size_t row = 0; row < page->count; row++) {
        const float *now = bits->draws + bits->past + row;
        uint64_t word = 0;
        for (size_t tap = 0; tap < bits->taps; tap++)
            word = word << 1 | (*(now - bits->ages[tap]) > 0);
        page->inputs[row] = bits->levels[*now > 0];
        page->targets[row] =
            (float)(bits->matches ? word == bits->header : __builtin_parityll(word));
    }
}

static void choose_taps(struct bits_task *bits, enum task_kind kind,
                        const struct bits_settings *settings)
{
    bits->matches = kind == TASK_HEADER;
    bits->taps = bits->matches ? strlen(settings->header) : kind == TASK_XOR ? 2 : settings->bits;
    for (size_t tap = 0; tap < bits->taps; tap++) {
        const size_t later = bits->taps - 1 - tap;
        bits->ages[tap] = kind == TASK_XOR ? later * settings->delay : later + settings->delay;
        bits->header = bits->header << 1 | (bits->matches && settings->header[tap] == '1');
    }
    bits->past = bits->ages[0];
}

struct task *bits_task_new(const struct task_settings *settings, uint64_t seed)
{
    struct bits_task *bits = NEW_OWNER(struct bits_task);
    for (size_t i = 0; i < 2; i++)
        bits->levels[i] = (float)settings->bits.levels.values[i];
    choose_taps(bits, settings->kind, &settings->bits);
    bits->paged.task = (struct task){
        .inputs = 1,
        .targets = 1,
        .symbols = {2, {0, 1}},
        .target_kind = TARGETS_ESTIMATED,
        .period = settings->period,
        .input_min = fminf(bits->levels[0], bits->levels[1]),
        .input_max = fmaxf(bits->levels[0], bits->levels[1]),
    };
    bits->paged.make = bits_make;
    paged_task_init(&bits->paged, PAGE_FRAMES);
    bits->stream = random_stream(seed, "bits");
    bits->draws = OWNED_ARRAY(bits, float, (bits->paged.capacity + bits->past));
    return &bits->paged.task;
}
