#include "core/simd/isa.h"

#include <string.h>
#ifdef __x86_64__
#include <pmmintrin.h>
#endif

static enum isa forced = ISA_COUNT;

enum isa isa_best(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        return ISA_AVX512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return ISA_AVX2;
#endif
    return ISA_BASELINE;
}

enum isa isa_current(void)
{
    return forced == ISA_COUNT ? isa_best() : forced;
}

const char *isa_name(enum isa isa)
{
    static const char *const names[ISA_COUNT] = {"baseline", "avx2", "avx512"};
    return names[isa];
}

void isa_force(enum isa isa)
{
    forced = isa;
}

bool isa_select(const char *name, struct error *error)
{
    for (enum isa isa = ISA_BASELINE; isa <= isa_best(); isa++) {
        if (name && *name ? strcmp(name, isa_name(isa)) == 0 : isa == isa_best()) {
            isa_force(isa);
            return true;
        }
    }
    return error_input(error,
                       "\"%s\" is not an instruction set of this processor; the sets are baseline, "
                       "avx2 and avx512, and its widest is %s",
                       name, isa_name(isa_best()));
}

void isa_flush_denormals(void)
{
#if defined(__x86_64__)
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#elif defined(__aarch64__)
    const uint64_t flush_to_zero = 1 << 24;
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | flush_to_zero));
#endif
}
