/* Channel equalisation: recover the symbols d(n), each -3, -1, 1 or 3, from
 *
 *   u(n) = linear_gain q(n) + 0.036 q(n)^2 - 0.011 q(n)^3 + noise
 *
 * where q(n) mixes ten neighbouring symbols. */
#include <math.h>
#include <string.h>

#include "core/tasks/channel_simd.h"
#include "core/tasks/kinds.h"

/* Of u(n) with no noise and a linear gain of 1, over all 4^10 runs of symbols. */
#define CLEAN_VARIANCE 4.3269
/* random_normal() never goes further, in deviations. */
#define NORMAL_REACH 6.7F

struct channel {
    struct paged_task paged;
    const struct channel_kernels *kernels;
    struct channel_settings settings;
    struct random symbol_stream, noise_stream;
    bool gaussian;
    float noise_scale;
    float *symbols, *gains; /* for one page */
};

/* Writes d(frame + offset) and those that follow. */
static void draw_symbols(const struct channel *channel, uint64_t frame, int64_t offset,
                         size_t count, float *symbols)
{
    const uint64_t period = channel->paged.task.period;
    for (size_t done = 0; done < count;) {
        const uint64_t at = frame_shifted(frame + done, offset, period);
        uint32_t words[RANDOM_GROUP];
        float group[SYMBOL_GROUP];
        random_words(channel->symbol_stream, at / SYMBOL_GROUP * RANDOM_GROUP, RANDOM_GROUP, words);
        channel->kernels->unpack(words, group);
        size_t take = min_count(count - done, SYMBOL_GROUP - at % SYMBOL_GROUP);
        if (period != COUNT_UNSET)
            take = min_count(take, period - at);
        memcpy(symbols + done, group + at % SYMBOL_GROUP, take * sizeof *symbols);
        done += take;
    }
}

static void schedule_gains(const struct channel *channel, const struct page *page)
{
    const struct channel_settings *settings = &channel->settings;
    const uint64_t every = settings->switch_every;
    for (size_t row = 0; row < page->count;) {
        const uint64_t frame = page->first + row;
        const float gain =
            (float)settings->linear_gain.values[frame / every % settings->linear_gain.count];
        const size_t end = row + min_count(page->count - row, every - frame % every);
        for (; row < end; row++)
            channel->gains[row] = gain;
    }
    if (settings->drift != 0) {
        const double step = 2 * M_PI / (double)settings->drift_period;
        const double phase = step * (double)(page->first % settings->drift_period);
        channel->kernels->drift(channel->gains, page->count, (float)settings->drift, (float)phase,
                                (float)step);
    }
}

static void channel_make(struct paged_task *paged, const struct page *page)
{
    const struct channel *channel = CONTAINER_OF(paged, struct channel, paged);
    draw_symbols(channel, page->first, -(int64_t)channel->settings.delay, page->count,
                 page->targets);
    draw_symbols(channel, page->first, -CHANNEL_PAST, CHANNEL_PAST + page->count + CHANNEL_AHEAD,
                 channel->symbols);
    schedule_gains(channel, page);
    if (channel->gaussian)
        random_normal(channel->noise_stream, page->first, page->count, page->inputs);
    else if (channel->noise_scale != 0)
        random_uniform(channel->noise_stream, page->first, page->count, page->inputs);
    channel->kernels->transmit(channel->symbols, channel->gains, channel->noise_scale, page->count,
                               page->inputs);
}

/* At a low gain the distortion turns back before the largest q, so all of q's range is searched. */
static void find_input_range(struct channel *channel)
{
    const int steps = 100;
    const struct channel_settings *settings = &channel->settings;
    float reach = 0, low = 0, high = 0;
    for (size_t tap = 0; tap < LENGTH_OF(channel_taps); tap++)
        reach += 3 * fabsf(channel_taps[tap]);
    for (size_t i = 0; i < settings->linear_gain.count; i++) {
        for (int step = -steps; step <= steps; step++) {
            const float mixed = reach * (float)step / (float)steps;
            const float clean = CHANNEL_DISTORT(mixed, (float)settings->linear_gain.values[i]);
            const float swing = fabsf(mixed * (float)settings->drift);
            low = fminf(low, clean - swing);
            high = fmaxf(high, clean + swing);
        }
    }
    const float noise = channel->noise_scale * (channel->gaussian ? NORMAL_REACH : 1);
    channel->paged.task.input_min = low - noise - 1e-3F;
    channel->paged.task.input_max = high + noise + 1e-3F;
}

static void copy_settings(struct channel *channel, const struct channel_settings *settings)
{
    static const double unity = 1;
    const struct reals gains =
        settings->linear_gain.count ? settings->linear_gain : (struct reals){1, &unity};
    channel->settings = *settings;
    double *copy = OWNED_ARRAY(channel, double, gains.count);
    channel->settings.linear_gain =
        (struct reals){gains.count, memcpy(copy, gains.values, gains.count * sizeof *copy)};
    if (gains.count == 1)
        channel->settings.switch_every = COUNT_UNSET;
    if (!isnan(settings->noise_amplitude)) {
        channel->noise_scale = (float)settings->noise_amplitude;
    } else if (!isnan(settings->snr_db)) {
        channel->gaussian = true;
        channel->noise_scale = (float)sqrt(CLEAN_VARIANCE * pow(10, -settings->snr_db / 10));
    }
}

struct task *channel_task_new(const struct task_settings *settings, uint64_t seed)
{
    struct channel *channel = NEW_OWNER(struct channel);
    channel->paged.task = (struct task){.inputs = 1,
                                        .targets = 1,
                                        .symbols = CHANNEL_ALPHABET,
                                        .target_kind = TARGETS_ESTIMATED,
                                        .period = settings->period};
    channel->paged.make = channel_make;
    paged_task_init(&channel->paged, SYMBOL_GROUP);
    channel->kernels = SIMD_PICK(channel_kernels);
    channel->symbol_stream = random_stream(seed, "symbols");
    channel->noise_stream = random_stream(seed, "noise");
    channel->symbols =
        OWNED_ARRAY(channel, float, (channel->paged.capacity + LENGTH_OF(channel_taps)));
    channel->gains = OWNED_ARRAY(channel, float, channel->paged.capacity);
    copy_settings(channel, &settings->channel);
    find_input_range(channel);
    return &channel->paged.task;
}
