/* reservoir drive: the waveform for a signal generator. */
#include <errno.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "drivers/drivers.h"
#include "drivers/framed/drive_open.h"
#include "drivers/os/process.h"
#include "proto/npy.h"
#include "tools/reservoir/command.h"

#define BATCH_SAMPLES 65536

static char *output;
static gboolean loop;
static double memory = NAN;

struct drive_file {
    struct task *task;
    struct drive *drive;
    uint64_t frames;
};

static uint64_t sample_count(const struct drive_file *waveform)
{
    return waveform->frames * drive_samples_per_frame(waveform->drive);
}

/* The framer must know the loop's length too, so only the configuration may set it. */
static bool choose_loop(struct drive_file *waveform, struct error *error)
{
    const uint64_t period = waveform->task->period;
    const size_t frame_samples = drive_samples_per_frame(waveform->drive);
    const double fitting = floor(memory / (double)frame_samples);
    waveform->frames = period;
    if (fitting < 1)
        return error_input(error, "--memory: one frame alone has %zu samples", frame_samples);
    if (period == COUNT_UNSET && isnan(memory))
        return error_input(error, "task.period: a loop needs it; add its length in frames to the "
                                  "configuration, or give --memory to learn what fits");
    if (period == COUNT_UNSET || (double)period > fitting)
        return error_input(error,
                           "task.period: %.0f samples hold a loop of up to %.0f frames; put "
                           "\"period: %.0f\" under task in the configuration, so that the "
                           "experiment expects the same loop, and run this again",
                           memory, fitting, fitting);
    return true;
}

static bool choose_length(struct drive_file *waveform, const struct config *config,
                          struct error *error)
{
    const struct task *task = waveform->task;
    if (loop || !isnan(memory))
        return choose_loop(waveform, error);
    waveform->frames = min_count(config->run.frames, task->length);
    if (waveform->frames == COUNT_UNSET)
        waveform->frames = task->period;
    return waveform->frames != COUNT_UNSET ||
           error_input(error, "run.frames: say how many frames to write, as with "
                              "--set run.frames=100000, or make a loop with --memory SAMPLES");
}

/* A node's samples are all the same line. */
static void write_text(FILE *file, const float *samples, size_t count, size_t hold)
{
    for (size_t i = 0; i < count; i += hold) {
        char line[G_ASCII_DTOSTR_BUF_SIZE + 1];
        size_t length = strlen(g_ascii_formatd(line, sizeof line - 1, "%.9g", samples[i]));
        line[length++] = '\n';
        for (size_t copy = 0; copy < hold; copy++)
            fwrite_unlocked(line, 1, length, file);
    }
}

static bool output_is(const char *suffix)
{
    g_autofree char *name = g_ascii_strdown(output, -1);
    return g_str_has_suffix(name, suffix);
}

static bool output_is_text(void)
{
    return output_is(".csv") || output_is(".txt");
}

static bool write_waveform(FILE *file, const struct drive_file *waveform)
{
    if (output_is(".npy")) {
        char header[NPY_HEADER_SIZE];
        npy_header_write(header, "<f4", sample_count(waveform), 0);
        fwrite(header, sizeof header, 1, file);
    }
    const bool text = output_is_text();
    struct task *task = waveform->task;
    const size_t frame_samples = drive_samples_per_frame(waveform->drive);
    const size_t batch = min_count(1 + BATCH_SAMPLES / frame_samples, MAX_BLOCK_FRAMES);
    struct block *block =
        block_new(&(struct frame_shape){0, task->inputs, task->targets}, batch, 0);
    float *samples = g_new(float, (batch * frame_samples));
    for (uint64_t first = 0; first < waveform->frames && !ferror(file); first += batch) {
        const size_t frames = min_count(batch, waveform->frames - first);
        task_fill(task, first, frames, block->inputs, block->targets, block->flags);
        drive_samples(waveform->drive, block->inputs, frames, samples);
        if (text)
            write_text(file, samples, frames * frame_samples, waveform->drive->samples_per_node);
        else
            fwrite(samples, sizeof *samples, frames * frame_samples, file);
    }
    block_free(block);
    g_free(samples);
    return !ferror(file);
}

static bool write_file(const char *path, const struct drive_file *waveform)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        return false;
    const bool written = write_waveform(file, waveform);
    return fclose(file) == 0 && written;
}

static bool check_room(const struct drive_file *waveform, struct error *error)
{
    g_autofree char *folder = g_path_get_dirname(output);
    struct statvfs disk;
    if (statvfs(folder, &disk) != 0)
        return error_input(error, "%s: %s", folder, g_strerror(errno));
    const double bytes = (double)waveform->frames *
                         (double)(drive_samples_per_frame(waveform->drive) * sizeof(float));
    return bytes <= (double)disk.f_bavail * (double)disk.f_frsize ||
           error_input(error, "%s: the disk has no room for %.3g bytes; write fewer frames", output,
                       bytes);
}

/* A file appears only once it is whole. A pipe, a device or a link is written in place. */
static bool save(const struct drive_file *waveform, struct error *error)
{
    struct stat existing;
    if (lstat(output, &existing) == 0 && !S_ISREG(existing.st_mode))
        return write_file(output, waveform) ||
               error_input(error, "%s: %s", output, g_strerror(errno));
    if (!check_room(waveform, error))
        return false;
    g_autofree char *partial = g_strdup_printf("%s.%d.partial", output, (int)getpid());
    if (write_file(partial, waveform) && rename(partial, output) == 0)
        return true;
    error_runtime(error, "%s: %s", output, g_strerror(errno));
    g_unlink(partial);
    return false;
}

static void explain_loop(const struct drive_file *waveform, const struct invocation *invocation)
{
    const uint64_t period = waveform->task->period;
    if (period == COUNT_UNSET)
        return;
    fprintf(stderr,
            "The drive repeats every %" PRIu64 " frames. Past those, a test replays the training "
            "data, and its scores are too good.\n",
            period);
    if (waveform->frames % period != 0)
        fprintf(stderr, "This file is not a whole number of periods: play it once, or write a "
                        "seamless one with --loop.\n");
    for (const char *const *item = invocation->overrides; item && *item; item++) {
        if (g_str_has_prefix(*item, "task.period="))
            fprintf(stderr, "Run the experiment with --set %s too.\n", *item);
    }
}

static void report(const struct drive_file *waveform, const struct invocation *invocation)
{
    const double rate = waveform->drive->rate, samples = (double)sample_count(waveform);
    const bool seamless = waveform->frames % waveform->task->period == 0;
    explain_loop(waveform, invocation);
    if (!invocation->json) {
        fprintf(
            stderr, "%s: %" PRIu64 " frames in %.0f samples%s; play it at %.10g samples/s (%g s)\n",
            output, waveform->frames, samples,
            output_is(".npy") || output_is_text() ? "" : " of raw float32", rate, samples / rate);
        return;
    }
    json_t *result = json_pack("{sIsIsfsfsfsb}", "frames", (json_int_t)waveform->frames, "samples",
                               (json_int_t)samples, "rate", rate, "seconds", samples / rate,
                               "scale", waveform->drive->scale, "loop", seamless);
    process_print_json(result);
    json_decref(result);
}

static bool run(const struct invocation *invocation, struct error *error)
{
    const struct config *config = invocation->config;
    if (!output)
        return error_input(error, "say where to write the waveform, with -o FILE");
    if (!config->drive.given && !source_traits(config).raw)
        return error_input(error,
                           "%s has no drive section; add one such as \"drive: {nodes: 50, "
                           "rate: 1e6, samples_per_node: 4}\"",
                           config->path);
    struct drive_file waveform = {.task = task_open(config, error)};
    waveform.drive = waveform.task ? drive_open(config, waveform.task, error) : NULL;
    const bool ok =
        waveform.drive && choose_length(&waveform, config, error) && save(&waveform, error);
    if (ok)
        report(&waveform, invocation);
    else
        config_locate(config, error);
    drive_free(waveform.drive);
    task_free(waveform.task);
    return ok;
}

const struct command drive_command = {
    .name = "drive",
    .operands = "CONFIG",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Write the waveform of run.frames frames for a signal generator",
    .traits = TAKES_CONFIG | TAKES_JSON,
    .options =
        (const GOptionEntry[]){
            {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
             "Where to write it: .npy, .csv or .txt; any other name gives raw float32", "FILE"},
            {"loop", 0, 0, G_OPTION_ARG_NONE, &loop,
             "Write task.period frames, which repeat without a seam", NULL},
            {"memory", 0, 0, G_OPTION_ARG_DOUBLE, &memory,
             "The same, if that fits in so many samples; if not, say what does", "SAMPLES"},
            {0},
        },
    .run = run,
};
