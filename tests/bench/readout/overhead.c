/* What a readout adds to the cost of its rule: scores, guards, and the schedule. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"
#include "core/random.h"
#include "core/readout/readout.h"
#include "tests/bench/bench.h"

#define FRAMES 512
#define BLOCKS 200

struct subject {
    struct block *block;
    struct readout *readout;
    struct rule *rule;
    float *outputs;
};

static void run_readout(void *context)
{
    struct subject *subject = context;
    for (int i = 0; i < BLOCKS; i++, subject->block->first += FRAMES)
        readout_step(subject->readout, subject->block);
}

static void run_rule(void *context)
{
    struct subject *subject = context;
    const struct batch batch = {0, FRAMES, subject->block->states, subject->block->targets,
                                subject->outputs};
    for (int i = 0; i < BLOCKS; i++)
        subject->rule->ops->learn(subject->rule, &batch);
}

static struct block *random_block(const struct frame_shape *shape)
{
    struct block *block = block_new(shape, FRAMES, 0);
    block->count = FRAMES;
    memset(block->flags, FRAME_TARGET_KNOWN, FRAMES);
    random_uniform(random_stream(1, "targets"), 0, FRAMES * shape->targets, block->targets);
    for (size_t row = 0; row < FRAMES; row++)
        random_uniform(random_stream(1, "states"), row * shape->nodes, shape->nodes,
                       block->states + row * block->stride);
    return block;
}

static void compare(size_t nodes, size_t targets)
{
    const struct frame_shape shape = {nodes, 1, targets};
    const struct host host = {0};
    struct readout_settings settings = {rule_defaults(RULE_LMS)};
    settings.rule.standardise = false;
    settings.rule.step = 1e-3;
    struct error error;
    struct subject subject = {
        random_block(&shape),
        readout_new(&settings, &shape, &(struct schedule){0, COUNT_UNSET, 1000}, FRAMES, &host,
                    &error),
        rule_new(&settings.rule, nodes, targets, &host, &error),
        NEW_ARRAY(float, (FRAMES * targets)),
    };
    char title[80];
    snprintf(title, sizeof title, "LMS readout, %zu nodes, %zu targets", nodes, targets);
    const struct contender contenders[] = {{"whole readout", run_readout, &subject},
                                           {"its rule alone", run_rule, &subject}};
    bench_compare(title, FRAMES * BLOCKS, 0.7, contenders, LENGTH_OF(contenders));
    readout_free(subject.readout);
    subject.rule->ops->free(subject.rule);
    block_free(subject.block);
    free(subject.outputs);
}

int main(void)
{
    bench_start();
    compare(50, 1);
    compare(50, 30);
    return 0;
}
