/* SLEEF's functions at the width of vfloat, each within 3.5 units of the last place. */
#pragma once

#include <sleef.h>

#include "core/simd/vector.h"

#if defined(__AVX512F__)
#define SLEEF_FLOAT(function) Sleef_##function##f16_u35avx512f
#elif defined(__AVX2__)
#define SLEEF_FLOAT(function) Sleef_##function##f8_u35avx2
#elif defined(__aarch64__)
#define SLEEF_FLOAT(function) Sleef_##function##f4_u35advsimd
#else
#define SLEEF_FLOAT(function) Sleef_##function##f4_u35sse2
#endif

#define vfloat_sin SLEEF_FLOAT(sin)
#define vfloat_cos SLEEF_FLOAT(cos)
#define vfloat_tanh SLEEF_FLOAT(tanh)
#define vfloat_log SLEEF_FLOAT(log)
#define vfloat_sqrt SLEEF_FLOAT(sqrt)
