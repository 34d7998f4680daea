#include "core/random.h"

#include <string.h>

struct random random_fork(struct random parent, uint64_t index)
{
    /* The complement keeps these draws apart from the parent's own. */
    const struct random names = {~parent.seed, parent.stream};
    uint32_t word[RANDOM_GROUP];
    random_kernels_baseline.words(names, index, word);
    return (struct random){parent.seed, (uint64_t)word[0] << 32 | word[1]};
}

struct random random_stream(uint64_t seed, const char *purpose)
{
    struct random stream = {seed, 0};
    for (; *purpose; purpose++)
        stream = random_fork(stream, (unsigned char)*purpose);
    return stream;
}

static void draw(random_group_fn *fill, struct random stream, uint64_t first, size_t count,
                 char *out)
{
    const size_t item = sizeof(uint32_t);
    while (count > 0) {
        const size_t skip = first % RANDOM_GROUP;
        const size_t take = min_count(count, RANDOM_GROUP - skip);
        if (take == RANDOM_GROUP) {
            fill(stream, first / RANDOM_GROUP, out);
        } else {
            union {
                uint32_t words[RANDOM_GROUP];
                float reals[RANDOM_GROUP];
            } group;
            fill(stream, first / RANDOM_GROUP, &group);
            memcpy(out, group.words + skip, take * item);
        }
        first += take;
        count -= take;
        out += take * item;
    }
}

void random_words(struct random stream, uint64_t first, size_t count, uint32_t *out)
{
    draw(SIMD_PICK(random_kernels)->words, stream, first, count, (char *)out);
}

void random_uniform(struct random stream, uint64_t first, size_t count, float *out)
{
    draw(SIMD_PICK(random_kernels)->uniform, stream, first, count, (char *)out);
}

void random_normal(struct random stream, uint64_t first, size_t count, float *out)
{
    draw(SIMD_PICK(random_kernels)->normal, stream, first, count, (char *)out);
}
