#include "core/framing/spectrum.h"

#include <kiss_fftr.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

static kiss_fftr_cfg plan_new(size_t size, bool inverse)
{
    size_t bytes = 0;
    kiss_fftr_alloc((int)size, inverse, NULL, &bytes);
    return kiss_fftr_alloc((int)size, inverse, memory_new(1, bytes), &bytes);
}

void spectrum_init(struct spectrum *spectrum, size_t size)
{
    /* Its factors are 2, 3 and 5, for which the library needs no scratch memory. */
    size = (size_t)kiss_fftr_next_fast_size_real((int)size);
    const size_t bins = size / 2 + 1;
    *spectrum = (struct spectrum){
        .size = size,
        .bins = bins,
        .signal = NEW_ARRAY(float, size),
        .kept = NEW_ARRAY(float complex, bins),
        .work = NEW_ARRAY(float complex, bins),
        .forward = plan_new(size, false),
        .inverse = plan_new(size, true),
    };
}

void spectrum_release(struct spectrum *spectrum)
{
    free(spectrum->signal);
    free(spectrum->kept);
    free(spectrum->work);
    free(spectrum->forward);
    free(spectrum->inverse);
}

void spectrum_take(struct spectrum *spectrum, size_t count, float complex *into)
{
    memset(spectrum->signal + count, 0, (spectrum->size - count) * sizeof *spectrum->signal);
    kiss_fftr(spectrum->forward, spectrum->signal, (kiss_fft_cpx *)into);
}

void spectrum_correlate(struct spectrum *spectrum)
{
    const float scale = 1 / (float)spectrum->size;
    for (size_t i = 0; i < spectrum->bins; i++)
        spectrum->work[i] *= conjf(spectrum->kept[i]) * scale;
    kiss_fftri(spectrum->inverse, (const kiss_fft_cpx *)spectrum->work, spectrum->signal);
}
