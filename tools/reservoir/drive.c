/* reservoir drive: the waveform for a signal generator, and the tables that go with it. */
#include <errno.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "config/inputs.h"
#include "drivers/drivers.h"
#include "drivers/framed/drive_open.h"
#include "drivers/os/process.h"
#include "proto/json.h"
#include "proto/npy.h"
#include "tools/reservoir/command.h"

#define BATCH_SAMPLES 65536

enum drive_output {
    OUTPUT_WAVEFORM,
    OUTPUT_MARKER,
    OUTPUT_INPUTS,
    OUTPUT_TARGETS,
    OUTPUT_MASK,
    OUTPUTS,
};

static char *paths[OUTPUTS], *codes;
static char *volatile partials[OUTPUTS]; /* being written */
static gboolean loop;
static double memory = NAN;
static gint64 multiple = 1;

struct drive_file {
    struct task *task;
    struct drive *drive;
    bool seamless;
    uint64_t duration, samples; /* frames of time; and samples, with the padding */
    double low, high;           /* the codes for -1 and 1, or NAN */
};

/* One file of numbers, in the format that its name gives. */
struct number_writer {
    FILE *file;
    bool text;
    size_t columns;
    const char *type; /* as NumPy names it */
};

static bool named(const char *path, const char *suffix)
{
    g_autofree char *name = g_ascii_strdown(path, -1);
    return g_str_has_suffix(name, suffix);
}

static bool is_text(const char *path)
{
    return named(path, ".csv") || named(path, ".txt");
}

static bool is_raw(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    return !strchr(name, '.') || named(path, ".bin") || named(path, ".raw") ||
           named(path, ".dat") || named(path, ".f32");
}

static const char *sample_type(const struct drive_file *drive)
{
    const double least = fmin(drive->low, drive->high), most = fmax(drive->low, drive->high);
    return isnan(least)                              ? "<f4"
           : least >= INT16_MIN && most <= INT16_MAX ? "<i2"
           : least >= 0 && most <= UINT16_MAX        ? "<u2"
                                                     : "<i4";
}

static void write_numbers(const struct number_writer *writer, const float *values, size_t count)
{
    if (!writer->text && writer->type[1] == 'f') {
        fwrite(values, sizeof *values, count, writer->file);
        return;
    }
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (size_t i = 0; i < count; i++) {
        if (!writer->text) {
            const int32_t code = GINT32_TO_LE((int32_t)values[i]);
            fwrite_unlocked(&code, (size_t)(writer->type[2] - '0'), 1, writer->file);
            continue;
        }
        if (i == 0 || values[i] != values[i - 1]) /* a node's samples are all the same */
            g_ascii_formatd(text, sizeof text, "%.9g", values[i]);
        fputs_unlocked(text, writer->file);
        fputc_unlocked((i + 1) % writer->columns ? ',' : '\n', writer->file);
    }
}

static void write_samples(const struct number_writer *writer, const struct drive_file *drive,
                          float *samples, size_t count)
{
    for (size_t i = 0; !isnan(drive->low) && i < count; i++)
        samples[i] = (float)rint(drive->low + (samples[i] + 1.0) / 2 * (drive->high - drive->low));
    write_numbers(writer, samples, count);
}

/* The marker is 1 for the first half of each burst's first frame, and otherwise 0. */
static void write_signal(const struct number_writer *writer, const struct drive_file *drive,
                         bool marker)
{
    const size_t frame = drive_samples_per_frame(drive->drive);
    const size_t batch = min_count(1 + BATCH_SAMPLES / frame, MAX_BLOCK_FRAMES);
    const struct frame_shape shape = task_shape(drive->task, 0);
    struct block *block = block_new(&shape, batch, 0);
    float *samples = g_new(float, (batch * frame));
    const uint64_t period = drive_has_bursts(drive->drive) ? COUNT_UNSET : drive->task->period;
    for (uint64_t time = 0; time < drive->duration && !ferror(writer->file);) {
        const size_t frames =
            drive_play(drive->drive, drive->task, time, drive->duration - time, block, samples);
        const uint64_t within = time - drive_play_at(drive->drive, time).start;
        for (size_t i = 0; marker && i < frames * frame; i++)
            samples[i] = (within + i / frame) % period == 0 && 2 * (i % frame) < frame;
        write_samples(writer, drive, samples, frames * frame);
        time += frames;
    }
    for (uint64_t i = drive->duration * frame; i < drive->samples && !ferror(writer->file); i++)
        write_samples(writer, drive, &(float){marker ? 0 : drive->drive->offset}, 1);
    block_free(block);
    g_free(samples);
}

/* A row for each frame, however often it is played. A target that is not known is NaN. */
static void write_task(const struct number_writer *writer, const struct drive_file *drive,
                       bool targets)
{
    const struct frame_shape shape = task_shape(drive->task, 0);
    struct block *block = block_new(&shape, 256, 0);
    const uint64_t frames = drive->drive->frames;
    for (uint64_t first = 0; first < frames && !ferror(writer->file); first += block->capacity) {
        const size_t count = min_count(block->capacity, frames - first);
        task_fill(drive->task, first, count, block->inputs, block->targets, block->flags);
        for (size_t i = 0; i < count * shape.targets; i++)
            block->targets[i] =
                block->flags[i / shape.targets] & FRAME_TARGET_KNOWN ? block->targets[i] : NAN;
        write_numbers(writer, targets ? block->targets : block->inputs, count * writer->columns);
    }
    block_free(block);
}

/* As drive.mask_file takes it. */
static void write_mask(const struct number_writer *writer, const struct drive *drive)
{
    for (size_t node = 0; node < drive->nodes; node++) {
        float row[MAX_INPUTS];
        for (size_t input = 0; input < drive->inputs; input++)
            row[input] = drive->mask[input * drive->nodes + node];
        write_numbers(writer, row, drive->inputs);
    }
}

static bool write_file(const char *path, enum drive_output output, const struct drive_file *drive)
{
    const size_t columns = output <= OUTPUT_MARKER    ? 0
                           : output == OUTPUT_TARGETS ? drive->task->targets
                                                      : drive->task->inputs;
    const struct number_writer writer = {fopen(path, "wb"), is_text(paths[output]),
                                         max_count(columns, 1),
                                         output <= OUTPUT_MARKER ? sample_type(drive) : "<f4"};
    if (!writer.file)
        return false;
    if (named(paths[output], ".npy")) {
        char header[NPY_HEADER_SIZE];
        const uint64_t rows = output <= OUTPUT_MARKER ? drive->samples
                              : output == OUTPUT_MASK ? drive->drive->nodes
                                                      : drive->drive->frames;
        npy_header_write(header, writer.type, rows, columns);
        fwrite(header, sizeof header, 1, writer.file);
    }
    if (output <= OUTPUT_MARKER)
        write_signal(&writer, drive, output == OUTPUT_MARKER);
    else if (output == OUTPUT_MASK)
        write_mask(&writer, drive->drive);
    else
        write_task(&writer, drive, output == OUTPUT_TARGETS);
    const bool written = !ferror(writer.file);
    return fclose(writer.file) == 0 && written;
}

static void remove_partials(void)
{
    for (size_t i = 0; i < OUTPUTS; i++) {
        if (partials[i])
            unlink(partials[i]);
    }
}

static void end_on_signal(int number)
{
    remove_partials();
    signal(number, SIG_DFL);
    raise(number);
}

/* The files appear only once all are whole. A pipe, a device or a link is written in place. */
static bool save(const struct drive_file *drive, struct error *error)
{
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, 0}; *number; number++) {
        if (signal(*number, end_on_signal) == SIG_IGN)
            signal(*number, SIG_IGN);
    }
    bool ok = true;
    for (enum drive_output i = 0; ok && i < OUTPUTS; i++) {
        struct stat existing;
        if (!paths[i])
            continue;
        if (lstat(paths[i], &existing) != 0 || S_ISREG(existing.st_mode))
            partials[i] = g_strdup_printf("%s.%d.partial", paths[i], (int)getpid());
        ok = write_file(partials[i] ? partials[i] : paths[i], i, drive);
        if (!ok)
            error_set(error, partials[i] ? ERROR_RUNTIME : ERROR_INPUT, "%s: %s", paths[i],
                      g_strerror(errno));
    }
    for (size_t i = 0; ok && i < OUTPUTS; i++)
        ok = !partials[i] || rename(partials[i], paths[i]) == 0 ||
             error_runtime(error, "%s: %s", paths[i], g_strerror(errno));
    remove_partials();
    return ok;
}

static bool check_room(const char *path, double bytes, struct error *error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    struct stat existing;
    struct statvfs disk;
    if (lstat(path, &existing) == 0 && !S_ISREG(existing.st_mode))
        return true;
    if (statvfs(folder, &disk) != 0)
        return error_input(error, "%s: %s", folder, g_strerror(errno));
    return bytes <= (double)disk.f_bavail * (double)disk.f_frsize ||
           error_input(error, "%s: the disk has no room for %.3g bytes; write fewer frames", path,
                       bytes);
}

static bool check_outputs(const struct drive_file *drive, const struct config *config,
                          struct error *error)
{
    for (size_t i = 0; i < OUTPUTS; i++) {
        if (!paths[i])
            continue;
        if (!inputs_check_output(config, paths[i], error))
            return false;
        if (!named(paths[i], ".npy") && !is_text(paths[i]) && !is_raw(paths[i]))
            return error_input(error,
                               "%s: it cannot write that format; end the name in .npy, in .csv or "
                               ".txt for text, or in .bin for raw numbers",
                               paths[i]);
        g_autofree char *name = g_canonicalize_filename(paths[i], NULL);
        for (size_t earlier = 0; earlier < i; earlier++) {
            g_autofree char *other =
                paths[earlier] ? g_canonicalize_filename(paths[earlier], NULL) : NULL;
            if (g_strcmp0(name, other) == 0)
                return error_input(error, "%s: it is named twice; give each table its own",
                                   paths[i]);
        }
        if (!check_room(paths[i], i <= OUTPUT_MARKER ? 4 * (double)drive->samples : 0, error))
            return false;
    }
    return true;
}

/* The framer must know the loop's length too, so only the configuration may set it. */
static bool choose_loop(struct drive_file *file, struct error *error)
{
    struct drive *drive = file->drive;
    const uint64_t period = file->task->period;
    const size_t frame_samples = drive_samples_per_frame(drive);
    const double fitting = floor(memory / (double)frame_samples) - (double)drive->sync_frames;
    drive->frames = period;
    if (!drive_has_bursts(drive))
        drive->repeats = 1; /* the loop plays them */
    if (fitting < 1)
        return error_input(error, "--memory: one frame%s alone has %zu samples",
                           drive->sync_frames ? " with the sync pattern" : "",
                           frame_samples * (1 + drive->sync_frames));
    if (period == COUNT_UNSET && isnan(memory))
        return error_input(error, "task.period: a loop needs it; add its length in frames to the "
                                  "configuration, or give --memory to learn what fits");
    if (period == COUNT_UNSET || (double)period > fitting)
        return error_input(error,
                           "task.period: %.0f samples hold a loop of up to %.0f frames; put "
                           "\"period: %.0f\" under task in the configuration, so that the "
                           "experiment expects the same loop, and run this again",
                           memory, fitting, fitting);
    if (drive_has_bursts(drive) && burst_holding(&drive->bursts, period).first != period)
        return error_input(error,
                           "drive.burst: a loop needs a whole number of them in task.period");
    return !((double)drive_duration(drive) * (double)frame_samples > memory) ||
           error_input(error, "--memory: the bursts do not fit with their rests, patterns and "
                              "repeats; lower task.period");
}

static bool choose_length(struct drive_file *file, struct error *error)
{
    struct drive *drive = file->drive;
    const bool looped = loop || !isnan(memory);
    if (looped && !choose_loop(file, error))
        return false;
    if (drive->frames == COUNT_UNSET)
        drive->frames = file->task->period;
    if (drive->frames == COUNT_UNSET)
        return error_input(error, "run.frames: say how many frames to write, as with "
                                  "--set run.frames=100000, or make a loop with --memory SAMPLES");
    if (multiple < 1 || multiple > 1000000000)
        return error_input(error, "--multiple: give a number from 1 to 10^9");
    file->duration = drive_duration(drive);
    if ((double)file->duration * (double)drive_samples_per_frame(drive) > 1e18)
        return error_input(error, "run.frames: no disk has room for so many; write fewer frames");
    const uint64_t played = file->duration * drive_samples_per_frame(drive);
    file->samples = round_up(played, (size_t)multiple);
    file->seamless = drive->frames % file->task->period == 0 && file->samples == played;
    uint64_t step = 1;
    while (looped && step * drive_samples_per_frame(drive) % (uint64_t)multiple != 0)
        step++;
    return !looped || file->seamless ||
           error_input(error,
                       "task.period: a loop cannot be padded to --multiple, and this one lasts "
                       "%" PRIu64 " frames; make that a multiple of %" PRIu64,
                       file->duration, step);
}

static bool parse_codes(struct drive_file *drive, struct error *error)
{
    drive->low = drive->high = NAN;
    if (!codes)
        return true;
    g_auto(GStrv) parts = g_strsplit(codes, ",", 0);
    const gint64 exact = 1 << 24; /* as single precision is */
    gint64 low, high;
    if (g_strv_length(parts) != 2 ||
        !g_ascii_string_to_signed(parts[0], 10, -exact, exact, &low, NULL) ||
        !g_ascii_string_to_signed(parts[1], 10, -exact, exact, &high, NULL) || low == high)
        return error_input(error, "--codes: give the whole numbers for -1 and for 1, of up to 24 "
                                  "bits, as in --codes=-8191,8191 or --codes=0,4095");
    drive->low = (double)low;
    drive->high = (double)high;
    return true;
}

/* One length, or for trials a list of all. */
static json_t *burst_samples(const struct drive_file *file)
{
    const struct drive *drive = file->drive;
    const uint64_t frame = drive_samples_per_frame(drive);
    if (!drive->bursts.trials)
        return json_count(drive_has_bursts(drive) ? drive_play_at(drive, 0).duration * frame
                                                  : COUNT_UNSET);
    json_t *lengths = json_array();
    for (uint64_t time = 0, duration; time < file->duration; time += duration) {
        duration = drive_play_at(drive, time).duration;
        json_array_append_new(lengths, json_count(duration * frame));
    }
    return lengths;
}

static void report(const struct drive_file *file, const struct invocation *invocation)
{
    const struct drive *drive = file->drive;
    const char *path = paths[OUTPUT_WAVEFORM], *type = sample_type(file);
    const double samples = (double)file->samples;
    if (file->task->period != COUNT_UNSET && !file->seamless)
        fprintf(stderr, "This file is not a whole number of periods: play it once, or write a "
                        "seamless one with --loop.\n");
    for (const char *const *item = invocation->overrides; item && *item; item++) {
        if (g_str_has_prefix(*item, "task.period=") || g_str_has_prefix(*item, "drive."))
            fprintf(stderr, "Run the experiment with --set %s too.\n", *item);
    }
    if (invocation->json) {
        json_t *result =
            json_pack("{sIsIsosfsfsfsbss}", "frames", (json_int_t)drive->frames, "samples",
                      (json_int_t)file->samples, "burst_samples", burst_samples(file), "rate",
                      drive->rate, "seconds", samples / drive->rate, "scale", drive->scale, "loop",
                      file->seamless, "dtype", type);
        process_print_json(result);
        json_decref(result);
        return;
    }
    const char *raw = type[1] == 'f'   ? " of raw float32"
                      : type[1] == 'u' ? " of raw uint16"
                      : type[2] == '2' ? " of raw int16"
                                       : " of raw int32";
    fprintf(stderr, "%s: %" PRIu64 " frames in %.0f samples%s; play it at %.10g samples/s (%g s)\n",
            path, drive->frames, samples, is_raw(path) ? raw : "", drive->rate,
            samples / drive->rate);
    if (drive->bursts.trials)
        fprintf(stderr, "Each trial is a burst. --marker shows where they begin, and --json lists "
                        "their lengths.\n");
    else if (drive_has_bursts(drive))
        fprintf(stderr, "A burst begins every %" PRIu64 " samples.\n",
                drive_play_at(drive, 0).duration * drive_samples_per_frame(drive));
}

static bool run(const struct invocation *invocation, struct error *error)
{
    const struct config *config = invocation->config;
    if (!paths[OUTPUT_WAVEFORM])
        return error_input(error, "say where to write the waveform, with -o FILE");
    if (!config->drive.given && !source_traits(config).raw)
        return error_input(error,
                           "%s has no drive section; add one such as \"drive: {nodes: 50, "
                           "rate: 1e6, samples_per_node: 4}\"",
                           config->path);
    struct drive_file file = {.task = task_open(config, error)};
    file.drive = file.task ? drive_open(config, file.task, error) : NULL;
    const bool ok = file.drive && parse_codes(&file, error) && choose_length(&file, error) &&
                    check_outputs(&file, config, error) && save(&file, error);
    if (ok)
        report(&file, invocation);
    else
        config_locate(config, error);
    drive_free(file.drive);
    task_free(file.task);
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
            {"output", 'o', 0, G_OPTION_ARG_FILENAME, paths + OUTPUT_WAVEFORM,
             "Where to write it: .npy, text (.csv, .txt) or raw (.bin)", "FILE"},
            {"marker", 0, 0, G_OPTION_ARG_FILENAME, paths + OUTPUT_MARKER,
             "Also write a second channel, which rises where each burst starts", "FILE"},
            {"inputs", 0, 0, G_OPTION_ARG_FILENAME, paths + OUTPUT_INPUTS,
             "Also write the task's inputs, a row for each frame", "FILE"},
            {"targets", 0, 0, G_OPTION_ARG_FILENAME, paths + OUTPUT_TARGETS,
             "Also write its targets", "FILE"},
            {"mask", 0, 0, G_OPTION_ARG_FILENAME, paths + OUTPUT_MASK,
             "Also write the mask, a row for each node", "FILE"},
            {"codes", 0, 0, G_OPTION_ARG_STRING, &codes,
             "Write whole numbers: these for -1 and for 1", "LOW,HIGH"},
            {"multiple", 0, 0, G_OPTION_ARG_INT64, &multiple,
             "Pad it with a rest, to a multiple of so many samples", "N"},
            {"loop", 0, 0, G_OPTION_ARG_NONE, &loop,
             "Write task.period frames, which repeat without a seam", NULL},
            {"memory", 0, 0, G_OPTION_ARG_DOUBLE, &memory,
             "The same, if that fits in so many samples; if not, say what does", "SAMPLES"},
            {0},
        },
    .run = run,
};
