/* stand_in FOLDER: the kernel's side of one ADC and one DAC, in namespaces of its own, as
 * FOLDER/settings says. It runs until its standard input ends, and answers each letter there with a
 * line:
 *
 *   s  the ADC falls silent      r  it resumes
 *   d  it drops 37 scans         u  how often the DAC has run dry
 *
 * Codes that the DAC played go to FOLDER/played, an ADALM2000's volts to FOLDER/volts, and
 * latencies to FOLDER/latencies. */
#include <errno.h>
#include <glib.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "adalm2000.h"
#include "dma.h"
#include "isolate.h"
#include "physics.h"

#define SKIPPED 77
#define TICK_SECONDS 0.001
#define BATCH_BYTES (1 << 16)

enum pace {
    PACE_CLOCK,    /* each converter has a clock; the ADC overflows and the DAC runs dry */
    PACE_LOCKSTEP, /* one scan for each sample that the DAC gets */
    PACE_FREE,     /* scans are made as fast as they are read */
    PACE_FLOOD,    /* the same, but the table is encoded only once, so that it costs only a copy */
    PACE_PROBE,    /* as by the clock, and times the DAC's answer to each scan */
};

struct stand_in {
    enum pace pace;
    double ppm;
    struct physics physics;
    struct converter adc, dac;
    FILE *played, *volts, *latencies;
    bool adalm2000, mainline, powered;
    struct analogue_output output;
    struct dma_state *adc_dma, *dac_dma;
    uint64_t captured; /* bytes, since the ADC was started */

    bool silent;
    uint64_t to_drop, adc_tick;
    double adc_due; /* when the next tick is; 0 until the first capture */
    size_t room;    /* scans that the kernel's queue can still take */
    GByteArray *out;
    size_t sent;
    double asked_at;

    bool dac_open, playing, starved;
    double dac_due;
    uint64_t underruns;
    uint8_t in[BATCH_BYTES];
    size_t in_size, in_at;
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Like the kernel's, a full queue drops the new scan. */
static void convert(struct stand_in *rig, double time)
{
    const struct converter *adc = &rig->adc;
    int64_t codes[MOST_VALUES];
    physics_sample(&rig->physics, rig->adc_tick, adc->voltages, codes);
    for (size_t i = adc->voltages; i < adc->count; i++)
        codes[i] = adc->values[i].kind == VALUE_COUNT ? (int64_t)rig->adc_tick : llrint(1e9 * time);
    rig->adc_tick++;
    if (rig->to_drop > 0) {
        rig->to_drop--;
    } else if (adc->pipe >= 0 && !rig->silent && rig->powered && rig->room > 0) {
        rig->room--;
        rig->captured += adc->step;
        g_byte_array_set_size(rig->out, rig->out->len + adc->step);
        converter_encode(adc, codes, rig->out->data + rig->out->len - adc->step);
    }
}

static void measure_room(struct stand_in *rig)
{
    int queued = 0;
    rig->room = 0;
    if (rig->adc.pipe < 0 || ioctl(rig->adc.pipe, FIONREAD, &queued) != 0)
        return;
    const size_t held = ((size_t)queued + rig->out->len) / rig->adc.step;
    const uint64_t offered = rig->adc_dma->submitted * rig->adc_dma->block_bytes;
    if (rig->adc_dma->block_bytes)
        rig->room = (offered - MIN(rig->captured, offered)) / rig->adc.step;
    else
        rig->room = rig->adc.length - MIN(held, rig->adc.length);
}

/* DMA hands over only whole blocks. */
static size_t bytes_ready(const struct stand_in *rig)
{
    const uint64_t block = MAX(rig->adc_dma->block_bytes, 1);
    return rig->out->len - MIN(rig->captured % block, rig->out->len);
}

static void flush(struct stand_in *rig)
{
    const size_t ready = bytes_ready(rig);
    const ssize_t size = ready ? write(rig->adc.pipe, rig->out->data, ready) : 0;
    if (size > 0)
        g_byte_array_remove_range(rig->out, 0, size);
}

static bool attach_adc(struct stand_in *rig)
{
    if (rig->adc.pipe >= 0 || !adc_attach(&rig->adc))
        return false;
    const size_t align = (size_t)sysfs_number(rig->adc.id, "buffer/length_align_bytes", "");
    if (rig->mainline && align) {
        rig->adc_dma->block_bytes = (rig->adc.length * rig->adc.step + 1) / 2 / align * align;
        rig->adc_dma->submitted = 2;
    }
    rig->captured = 0;
    rig->powered = !rig->adalm2000 || adalm2000_captures();
    rig->physics.full_scale = ldexp(30000, (int)MIN(rig->adc.values->bits, 16) - 16);
    return true;
}

static bool dac_has_sample(struct stand_in *rig)
{
    if (rig->in_size - rig->in_at >= MAX(rig->dac.step, 1))
        return true;
    if (rig->adalm2000 && !adalm2000_plays(rig->dac.id))
        return false;
    rig->in_size -= rig->in_at;
    memmove(rig->in, rig->in + rig->in_at, rig->in_size);
    rig->in_at = 0;
    const ssize_t size = read(rig->dac.pipe, rig->in + rig->in_size, BATCH_BYTES - rig->in_size);
    if (size != 0 && (!rig->dac_open || rig->dac.step == 0))
        converter_lay_out(&rig->dac);
    if (size > 0 && rig->adalm2000)
        rig->output = adalm2000_output(rig->dac.id);
    rig->in_size += MAX(size, 0);
    rig->dac_open = size > 0 || (size < 0 && rig->dac_open);
    rig->starved &= size != 0;
    return rig->dac.step > 0 && rig->in_size >= rig->dac.step;
}

static void play(struct stand_in *rig)
{
    int64_t codes[MOST_VALUES];
    const struct value *first = rig->dac.values;
    converter_decode(&rig->dac, rig->in + rig->in_at, codes);
    rig->in_at += rig->dac.step;
    fwrite(codes, sizeof *codes, rig->dac.count, rig->played);
    rig->physics.level = ldexp((double)codes[0], 1 - (int)first->bits) - (first->sign == 'u');
    rig->physics.weight = ldexp((double)codes[rig->dac.count - 1], 1 - (int)first->bits);
    rig->dac_dma->played += rig->dac.step;
    if (!rig->adalm2000)
        return;
    const struct analogue_output *output = &rig->output;
    const float volts = (float)(output->gain * ((double)(codes[0] >> 4) + 0.5) + output->offset);
    rig->physics.level = output->on ? volts : 0;
    if (output->on)
        fwrite(&volts, sizeof volts, 1, rig->volts);
}

static void tick_dac(struct stand_in *rig)
{
    if (rig->playing && dac_has_sample(rig)) {
        play(rig);
    } else if (rig->playing) {
        rig->playing = false;
        rig->starved = rig->dac_open;
    }
    physics_drive(&rig->physics);
    rig->dac_due += 1 / rig->dac.rate;
}

/* Catches up with the clocks, tick by tick. */
static void run_clocks(struct stand_in *rig)
{
    const double time = now();
    for (;;) {
        const double adc = rig->adc_due ?: INFINITY, dac = rig->dac_due ?: INFINITY;
        if (fmin(adc, dac) > time)
            break;
        if (dac < adc) {
            tick_dac(rig);
        } else {
            convert(rig, adc);
            rig->adc_due += 1 / (rig->adc.rate * (1 + 1e-6 * rig->ppm));
        }
    }
    if (rig->pace == PACE_CLOCK && !rig->playing && dac_has_sample(rig)) {
        rig->playing = true;
        rig->underruns += rig->starved;
        rig->starved = false;
        rig->dac_due = rig->dac_due ?: time;
    }
}

static void run_in_lockstep(struct stand_in *rig)
{
    while (dac_has_sample(rig)) {
        /* Before this sample was written, but perhaps after we last looked, the ADC was started or
         * read. */
        if (attach_adc(rig) || rig->room == 0)
            measure_room(rig);
        play(rig);
        physics_drive(&rig->physics);
        if (rig->adc.count)
            convert(rig, now());
    }
}

static void run_freely(struct stand_in *rig)
{
    rig->room = SIZE_MAX;
    while (rig->out->len < BATCH_BYTES)
        convert(rig, 0);
    flush(rig);
    convert(rig, 0); /* so that await() has something to write */
}

static void flood(struct stand_in *rig)
{
    rig->room = SIZE_MAX;
    while (rig->out->len < rig->physics.table_size / rig->adc.voltages * rig->adc.step)
        convert(rig, 0);
    const ssize_t size =
        write(rig->adc.pipe, rig->out->data + rig->sent, rig->out->len - rig->sent);
    rig->sent += MAX(size, 0);
    if (rig->sent == rig->out->len)
        rig->sent = 0;
}

static void probe(struct stand_in *rig)
{
    if (dac_has_sample(rig) && rig->asked_at > 0) {
        const double latency = now() - rig->asked_at;
        fwrite(&latency, sizeof latency, 1, rig->latencies);
        rig->asked_at = 0;
    }
    rig->in_at = rig->in_size;
    run_clocks(rig);
    if (rig->out->len > 0)
        rig->asked_at = now();
}

static void discard(struct stand_in *rig)
{
    while (read(rig->dac.pipe, rig->in, BATCH_BYTES) > 0)
        continue;
    rig->in_at = rig->in_size = 0;
    rig->playing = rig->starved = rig->dac_open = false;
    rig->dac_dma->discarding = false;
}

static void step(struct stand_in *rig)
{
    if (rig->dac_dma->discarding)
        discard(rig);
    if (attach_adc(rig) && rig->adc_due == 0)
        rig->adc_due = now();
    measure_room(rig);
    if (rig->pace == PACE_CLOCK)
        run_clocks(rig);
    else if (rig->pace == PACE_LOCKSTEP)
        run_in_lockstep(rig);
    else if (rig->pace == PACE_PROBE)
        probe(rig);
    if (rig->adc.pipe >= 0 && rig->pace == PACE_FREE)
        run_freely(rig);
    else if (rig->adc.pipe >= 0 && rig->pace == PACE_FLOOD)
        flood(rig);
    else
        flush(rig);
}

static bool obey(struct stand_in *rig)
{
    char letter;
    if (read(STDIN_FILENO, &letter, 1) != 1)
        return false;
    step(rig);
    rig->silent = letter == 's' || (rig->silent && letter != 'r');
    rig->to_drop += letter == 'd' ? 37 : 0;
    fflush(NULL);
    printf("%" G_GUINT64_FORMAT "\n", rig->underruns);
    return true;
}

static bool await(struct stand_in *rig)
{
    const bool prompt = rig->pace == PACE_LOCKSTEP || rig->pace == PACE_PROBE;
    const bool clocked = rig->pace == PACE_CLOCK;
    struct pollfd watched[] = {
        {STDIN_FILENO, POLLIN},
        {rig->adc.pipe, (clocked ? bytes_ready(rig) : rig->out->len) > 0 ? POLLOUT : 0},
        {prompt && rig->dac_open ? rig->dac.pipe : -1, POLLIN},
    };
    const bool punctual = rig->pace == PACE_PROBE && rig->adc.pipe >= 0;
    const double wait = punctual ? CLAMP(rig->adc_due - now(), 0, 0.1) : TICK_SECONDS;
    ppoll(watched, G_N_ELEMENTS(watched), &(struct timespec){0, (long)(1e9 * wait)}, NULL);
    if (watched[1].revents & POLLERR) {
        close(rig->adc.pipe);
        rig->adc.pipe = -1;
        rig->sent = 0;
        g_byte_array_set_size(rig->out, 0);
    }
    return !watched[0].revents || obey(rig);
}

static unsigned choose(const char *word, const char *const *words)
{
    for (unsigned i = 0; words[i]; i++) {
        if (g_str_equal(word, words[i]))
            return i;
    }
    g_error("unknown choice: %s", word);
}

int main(int count, char **arguments)
{
    GKeyFile *settings = g_key_file_new();
    if (count != 2 || chdir(arguments[1]) != 0 ||
        !g_key_file_load_from_file(settings, "settings", 0, NULL))
        g_error("usage: stand_in FOLDER");
#define SETTING(type, key) g_key_file_get_##type(settings, "rig", key, NULL)
    static struct stand_in rig;
    rig.adalm2000 = SETTING(boolean, "adalm2000");
    rig.mainline = g_str_equal(SETTING(string, "kernel"), "mainline");
    rig.adc = (struct converter){SETTING(string, "adc"), -1, rig.adalm2000,
                                 SETTING(boolean, "multiplexed")};
    rig.dac.id = SETTING(string, "dac");
    rig.physics.kind = choose(SETTING(string, "physics"),
                              (const char *[]){"table", "ring", "optical", "layer", NULL});
    rig.physics.delay = SETTING(uint64, "delay");
    rig.pace = choose(SETTING(string, "pace"),
                      (const char *[]){"clock", "lockstep", "free", "flood", "probe", NULL});
    rig.ppm = SETTING(double, "ppm");
    rig.out = g_byte_array_new();
    rig.played = fopen("played", "wb");
    rig.volts = fopen("volts", "wb");
    rig.latencies = fopen("latencies", "wb");
    g_file_get_contents("table", (char **)&rig.physics.table, &rig.physics.table_size, NULL);
    rig.physics.table_size /= sizeof *rig.physics.table;
    if (!isolate(arguments[1])) {
        puts(g_strerror(errno));
        return SKIPPED;
    }
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_TIMERSLACK, 1);
    setlinebuf(stdout);
    rig.adc_dma = dma_state_of(rig.adc.id);
    rig.dac_dma = dma_state_of(rig.dac.id);
    dac_attach(&rig.dac);
    puts("ready");
    while (await(&rig))
        step(&rig);
    return 0;
}
