#include "tests/bench/bench.h"

#include <cblas.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "core/memory.h"
#include "core/simd/isa.h"

#define MIN_ROUNDS 3
#define SECONDS_A_COMPARISON 0.5

double bench_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void bench_start(void)
{
    struct error error;
    if (!isa_select(getenv("RESERVOIRD_ISA"), &error)) {
        fprintf(stderr, "RESERVOIRD_ISA: %s\n", error.text);
        exit(error.kind);
    }
    isa_flush_denormals();
    openblas_set_num_threads(1);
    printf("our kernels: %s; OpenBLAS's: %s\n", isa_name(isa_current()), openblas_get_corename());
}

double bench_compare(const char *title, size_t items, double target_ratio,
                     const struct contender *contenders, size_t count)
{
    double *best = NEW_ARRAY(double, count);
    const double end = bench_seconds() + SECONDS_A_COMPARISON;
    for (int round = 0; round < MIN_ROUNDS || bench_seconds() < end; round++) {
        for (size_t i = 0; i < count; i++) {
            const double start = bench_seconds();
            contenders[i].run(contenders[i].context);
            best[i] = fmin(bench_seconds() - start, round ? best[i] : INFINITY);
        }
    }

    double ratio = INFINITY;
    printf("%-28s", title);
    for (size_t i = 0; i < count; i++) {
        printf("  %s %.1f ns", contenders[i].name, 1e9 * best[i] / (double)items);
        if (i > 0)
            ratio = fmin(ratio, best[i] / best[0]);
    }
    printf("  ratio %.2f (target %g%s)\n", ratio, target_ratio,
           ratio < target_ratio ? ", MISSED" : "");
    fflush(stdout);
    free(best);
    return ratio;
}
