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
#include "drivers/framed/drive_file.h"
#include "drivers/framed/drive_open.h"
#include "drivers/os/process.h"
#include "proto/json.h"
#include "tools/reservoir/command.h"

static char *paths[OUTPUTS], *codes;
static char *volatile partials[OUTPUTS]; /* being written */
static gboolean loop;
static double memory = NAN;
static gint64 multiple = 1;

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
        ok = drive_file_write(drive, i, drive_file_format(paths[i]), partials[i] ?: paths[i]);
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
        if (drive_file_format(paths[i]) == FORMAT_UNKNOWN)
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
    const char *path = paths[OUTPUT_WAVEFORM], *type = drive_file_type(file);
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
            path, drive->frames, samples, drive_file_format(path) == FORMAT_RAW ? raw : "",
            drive->rate, samples / drive->rate);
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
