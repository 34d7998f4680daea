/* WAV recordings: one array of samples x channels, with full scale at 1. */
#include <math.h>
#include <sndfile.h>
#include <unistd.h>

#include "drivers/table/container.h"

static bool load_samples(struct container *container, struct array *array, struct error *error)
{
    const sf_count_t frames = (sf_count_t)array->shape[0];
    array_allocate(array);
    return (array->type.size == sizeof(float)
                ? sf_readf_float(container->file, array->values, frames)
                : sf_readf_double(container->file, array->values, frames)) == frames ||
           error_input(error, "the recording is truncated or damaged; save or copy it again");
}

static void close_sound(void *file)
{
    sf_close(file);
}

/* libsndfile reads what there is of a cut file. A recorder that writes to a pipe cannot know the
 * length, and gives about the largest. */
static bool is_cut(SNDFILE *file, const SF_INFO *info, int bits)
{
    SF_CHUNK_INFO data = {"data", 4};
    SF_CHUNK_ITERATOR *chunk = sf_get_chunk_iterator(file, &data);
    return chunk && sf_get_chunk_size(chunk, &data) == SF_ERR_NO_ERROR && bits &&
           data.datalen < 0x7fff0000 && data.datalen / (bits / 8) / info->channels > info->frames;
}

bool sound_list(struct container *container, struct error *error)
{
    static const int sizes[] = {
        [SF_FORMAT_PCM_U8] = 8,  [SF_FORMAT_PCM_16] = 16, [SF_FORMAT_PCM_24] = 24,
        [SF_FORMAT_PCM_32] = 32, [SF_FORMAT_FLOAT] = 32,  [SF_FORMAT_DOUBLE] = 64,
    };
    SF_INFO info = {0};
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", container->descriptor);
    container->file = sf_open(path, SFM_READ, &info);
    container->load = load_samples;
    container->close = close_sound;
    if (!container->file)
        return error_input(error, "this is no WAV recording that can be read (%s); save it as PCM",
                           sf_strerror(NULL));
    const size_t coding = info.format & SF_FORMAT_SUBMASK;
    const int bits = coding < LENGTH_OF(sizes) ? sizes[coding] : 0;
    if (is_cut(container->file, &info, bits))
        return error_input(error, "truncated: the recording ends before its header says; save or "
                                  "copy it again");
    container->format = g_strdup_printf("WAV, %d samples a second", info.samplerate);
    container->rate = info.samplerate;
    if (bits && coding != SF_FORMAT_FLOAT && coding != SF_FORMAT_DOUBLE)
        container->full_scale = 1 - ldexp(1, 1 - bits);
    struct array *array = container_add(container, "");
    array->type = (struct dtype){'f', coding == SF_FORMAT_PCM_32 || bits == 64 ? 8 : 4};
    array->rank = 2;
    array->shape[0] = info.frames;
    array->shape[1] = info.channels;
    return true;
}
