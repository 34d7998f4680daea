/* How both programs begin and end, and how they start threads. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <pthread.h>

#include "core/basics.h"
#include "core/error.h"

bool process_start(const char *name, struct error *error);
/* Leaves the program's name and its operands in `arguments`. */
bool process_parse_arguments(GOptionContext *context, char ***arguments, const char *operands,
                             size_t min_operands, size_t max_operands, struct error *error);
/* One line on standard output. */
void process_print_json(const json_t *value);
/* Prints the error, unless `ok`, and gives the exit status. */
int process_end(bool ok, const struct error *error);

/* The thread takes no signals, and inherits the caller's treatment of denormals. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);
