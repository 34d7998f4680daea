/* The waveform for a signal generator, and the tables that go with it, as files. */
#pragma once

#include "core/framing/drive.h"

enum drive_output {
    OUTPUT_WAVEFORM,
    OUTPUT_MARKER,
    OUTPUT_INPUTS,
    OUTPUT_TARGETS,
    OUTPUT_MASK,
    OUTPUTS,
};

struct drive_file {
    struct task *task;
    struct drive *drive;
    bool seamless;
    uint64_t duration, samples; /* frames of time; and samples, with the padding */
    double low, high;           /* the codes for -1 and 1, or NAN */
};

enum number_format {
    FORMAT_UNKNOWN,
    FORMAT_NPY,
    FORMAT_TEXT,
    FORMAT_RAW,
};

/* As the file's name gives it. */
enum number_format drive_file_format(const char *path);
/* Of the waveform's samples, as NumPy names it. */
const char *drive_file_type(const struct drive_file *drive);
/* After false, errno says why. */
bool drive_file_write(const struct drive_file *drive, enum drive_output output,
                      enum number_format format, const char *path);
