#include "drivers/framed/drive_file.h"

#include <glib.h>
#include <math.h>
#include <stdio.h>

#include "proto/npy.h"

#define BATCH_SAMPLES 65536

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

enum number_format drive_file_format(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    if (named(name, ".npy"))
        return FORMAT_NPY;
    if (named(name, ".csv") || named(name, ".txt"))
        return FORMAT_TEXT;
    const bool raw = !strchr(name, '.') || named(name, ".bin") || named(name, ".raw") ||
                     named(name, ".dat") || named(name, ".f32");
    return raw ? FORMAT_RAW : FORMAT_UNKNOWN;
}

const char *drive_file_type(const struct drive_file *drive)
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

bool drive_file_write(const struct drive_file *drive, enum drive_output output,
                      enum number_format format, const char *path)
{
    const size_t columns = output <= OUTPUT_MARKER    ? 0
                           : output == OUTPUT_TARGETS ? drive->task->targets
                                                      : drive->task->inputs;
    const struct number_writer writer = {fopen(path, "wb"), format == FORMAT_TEXT,
                                         max_count(columns, 1),
                                         output <= OUTPUT_MARKER ? drive_file_type(drive) : "<f4"};
    if (!writer.file)
        return false;
    if (format == FORMAT_NPY) {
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
