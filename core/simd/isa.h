/* A file named *_simd.c is written once and compiled for each instruction set. It fills a table of
 * functions with SIMD_DEFINE, its header announces that with SIMD_DECLARE, and callers SIMD_PICK.
 */
#pragma once

#include "core/basics.h"
#include "core/error.h"

enum isa {
    ISA_BASELINE, /* SSE2 or NEON */
    ISA_AVX2,
    ISA_AVX512,
    ISA_COUNT,
};

/* The widest set that this processor runs; it runs all the narrower ones too. */
enum isa isa_best(void);
enum isa isa_current(void);
const char *isa_name(enum isa isa);

/* Call these before building any object, and before starting threads. A NULL name means the best.
 */
void isa_force(enum isa isa);
bool isa_select(const char *name, struct error *error);

/* For the calling thread. Denormals would slow a decayed step or a dark input a hundredfold. */
void isa_flush_denormals(void);

#define SIMD_JOIN(table, isa) table##_##isa
#define SIMD_EXPAND(table, isa) SIMD_JOIN(table, isa)
#define SIMD_DEFINE(table) SIMD_EXPAND(table, SIMD_ISA)

#ifdef __x86_64__
#define SIMD_DECLARE(type, table) extern const type table##_baseline, table##_avx2, table##_avx512
#define SIMD_PICK(table) \
    (isa_current() == ISA_AVX512 ? &table##_avx512 \
     : isa_current() == ISA_AVX2 ? &table##_avx2 \
                                 : &table##_baseline)
#else
#define SIMD_DECLARE(type, table) extern const type table##_baseline
#define SIMD_PICK(table) (&table##_baseline)
#endif
