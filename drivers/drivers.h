/* What source_open() chooses from. An error starts with the full key at fault. */
#pragma once

#include "drivers/source.h"

struct source *ring_source_open(const struct source_request *request, struct error *error);
struct source *esn_source_open(const struct source_request *request, struct error *error);
struct source *ddn_source_open(const struct source_request *request, struct error *error);
struct source *optoelectronic_source_open(const struct source_request *request,
                                          struct error *error);
struct source *iio_source_open(const struct source_request *request, struct error *error);
struct source *file_source_open(const struct source_request *request, struct error *error);
struct source *stream_source_open(const struct source_request *request, struct error *error);
struct source *bench_source_open(const struct source_request *request, struct error *error);

/* Puts the framer behind a source that has `read_samples`. It owns `raw` even if it fails. */
struct source *framed_source_open(struct source *raw, const struct source_request *request,
                                  struct error *error);

/* A source that runs `reservoir` on `task`, and owns both. */
struct source *simulated_source_new(struct task *task, struct reservoir *reservoir);

/* The configured task, with any file that it names. */
struct task *task_open(const struct config *config, struct error *error);
