#pragma once

#include <pthread.h>

/* The thread takes no signals, and inherits the caller's treatment of denormals. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);
