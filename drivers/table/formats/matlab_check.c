#include "drivers/table/formats/matlab_check.h"

#include <matio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "drivers/table/formats/matlab.h"

#define HEADER_SIZE 128
#define CHUNK_BYTES ((size_t)65536)
#define MAX_PACKING 1032 /* deflate's best */
#define CUT "it cannot be read to its end"
#define UNFIT "an array's size is not what its header says"

/* The bytes of one variable, unpacked if need be. */
struct stream {
    int descriptor;
    uint64_t start, size; /* in the file */
    bool packed, swapped;
    uint64_t at;
    z_stream zip;
    int result;
};

bool matlab_damaged(const char *cause, struct error *error)
{
    return error_input(error, "the MATLAB file is truncated or damaged (%s); save or copy it again",
                       cause);
}

/* Passes over them if `bytes` is NULL. False if there are fewer. */
static bool take(struct stream *stream, void *bytes, uint64_t count)
{
    static Bytef input[CHUNK_BYTES], output[CHUNK_BYTES]; /* one container is read at a time */
    z_stream *zip = &stream->zip;
    stream->at += count;
    if (!stream->packed)
        return stream->at <= stream->size &&
               (!bytes || pread(stream->descriptor, bytes, count,
                                (off_t)(stream->start + stream->at - count)) == (ssize_t)count);
    while (stream->result == Z_OK && zip->total_out < stream->at) {
        if (zip->avail_in == 0) {
            const ssize_t size = pread(stream->descriptor, input,
                                       min_count(CHUNK_BYTES, stream->size - zip->total_in),
                                       (off_t)(stream->start + zip->total_in));
            zip->next_in = input;
            zip->avail_in = MAX(size, 0);
        }
        const uint64_t left = stream->at - zip->total_out;
        zip->next_out = bytes ? (Bytef *)bytes + count - left : output;
        zip->avail_out = min_count(left, CHUNK_BYTES);
        stream->result = inflate(zip, Z_NO_FLUSH);
    }
    return zip->total_out == stream->at;
}

static bool take_word(struct stream *stream, uint32_t *word)
{
    *word = 0;
    const bool ok = take(stream, word, sizeof *word);
    *word = stream->swapped ? GUINT32_SWAP_LE_BE(*word) : *word;
    return ok;
}

struct tag {
    uint32_t type, size;
    uint64_t end; /* where the next begins */
};

/* Up to four bytes may stand in the tag itself. */
static bool take_tag(struct stream *stream, struct tag *tag)
{
    if (!take_word(stream, &tag->type))
        return false;
    if (tag->type >> 16) {
        *tag = (struct tag){tag->type & 0xffff, tag->type >> 16, stream->at + 4};
        return tag->size <= 4;
    }
    const bool ok = take_word(stream, &tag->size);
    tag->end = stream->at + round_up(tag->size, 8);
    return ok;
}

/* What the parts of a matrix have said so far: its class, its shape, and the names of its fields.
 */
struct parts {
    uint32_t class, name_length;
    double count;
    uint64_t room;
};

static bool nests(uint32_t class)
{
    return class == MAT_C_CELL || class == MAT_C_STRUCT || class == MAT_C_OBJECT ||
           class == MAT_C_FUNCTION || class == MAT_C_OPAQUE;
}

static bool check_part(struct stream *stream, struct parts *parts, size_t index, struct tag tag)
{
    const uint32_t class = parts->class;
    if (index == 0) {
        const bool ok = tag.size == 8 && take_word(stream, &parts->class);
        parts->class &= 0xff;
        return ok;
    }
    if (index == 1 && class != MAT_C_OPAQUE) {
        for (uint32_t i = 0, length; i < tag.size / 4; i++, parts->count *= length)
            if (!take_word(stream, &length))
                return false;
        /* A cell takes at least a tag, and a letter a byte. */
        return class == MAT_C_SPARSE || class == MAT_C_STRUCT || class == MAT_C_OBJECT ||
               parts->count * (nests(class) ? 8 : 1) <= (double)parts->room;
    }
    const size_t fields_at = class == MAT_C_STRUCT ? 3 : class == MAT_C_OBJECT ? 4 : SIZE_MAX - 1;
    if (index == fields_at)
        return tag.size == 4 && take_word(stream, &parts->name_length);
    if (index == fields_at + 1) {
        const uint32_t fields = tag.size / MAX(parts->name_length, 1);
        return parts->count * fields * 8 <= (double)parts->room;
    }
    return index < 3 || class < MAT_C_DOUBLE || class > MAT_C_UINT64 ||
           parts->count * (double)Mat_SizeOf(tag.type) == tag.size;
}

/* The stream stands after the matrix's tag. With `lazy`, it may stop where the numbers begin. */
static bool check_matrix(struct stream *stream, uint64_t end, int depth, bool lazy)
{
    struct parts parts = {.count = 1, .room = end - stream->at};
    for (size_t index = 0; stream->at + 8 <= end; index++) {
        struct tag tag;
        if (!take_tag(stream, &tag) || tag.end > end || !check_part(stream, &parts, index, tag))
            return false;
        if (index == 3 && !nests(parts.class))
            return lazy || take(stream, NULL, end - stream->at);
        if ((tag.type == MAT_T_MATRIX && index > 2 &&
             (depth > 4 * MATLAB_MAX_DEPTH || !check_matrix(stream, tag.end, depth + 1, false))) ||
            stream->at > tag.end || !take(stream, NULL, tag.end - stream->at))
            return false;
    }
    return true;
}

static const char *check_sum(struct stream *stream, uint64_t unpacked)
{
    if (take(stream, NULL, unpacked + 1 - stream->at))
        return "a variable is longer than it says";
    return stream->result == Z_STREAM_END || stream->result == Z_BUF_ERROR ? NULL
                                                                           : stream->zip.msg ?: CUT;
}

/* libmatio unpacks structs and cells just to list them; `nested` counts their bytes. */
static bool check_variable(struct stream *stream, struct element *element, uint64_t *nested,
                           struct error *error)
{
    struct tag tag;
    uint32_t words[3]; /* the tag of its class, and then that */
    if (!take_tag(stream, &tag) || !take_word(stream, words) || !take_word(stream, words + 1) ||
        !take_word(stream, words + 2))
        return stream->size <= 8 || matlab_damaged(stream->zip.msg ?: CUT, error);
    const bool nesting = nests(words[2] & 0xff);
    *nested += stream->packed && nesting ? tag.end : 0;
    if (*nested > CONTAINER_MAX_BYTES)
        return error_input(error, "its structs and cells unpack to more than 1 GiB, which is the "
                                  "limit; save only the fields that are needed, or use -v7.3");
    stream->at = stream->zip.avail_in = 0;
    stream->result = inflateReset(&stream->zip);
    if (tag.end / MAX_PACKING > stream->size || !take_tag(stream, &tag) ||
        !check_matrix(stream, tag.end, 0, true))
        return matlab_damaged(stream->zip.msg ?: UNFIT, error);
    if (stream->packed && !nesting)
        *element = (struct element){stream->start, stream->size, tag.end};
    const char *fault = stream->packed && nesting ? check_sum(stream, tag.end) : NULL;
    return !fault || matlab_damaged(fault, error);
}

bool matlab_check_file(int descriptor, GArray *elements, struct error *error)
{
    uint16_t header[HEADER_SIZE / 2] = {0};
    const uint64_t size = lseek(descriptor, 0, SEEK_END);
    const bool whole = pread(descriptor, header, HEADER_SIZE, 0) == HEADER_SIZE;
    const uint16_t version = header[LENGTH_OF(header) - 2], order = header[LENGTH_OF(header) - 1];
    const bool swapped = order == ('I' << 8 | 'M');
    if (!whole || (!swapped && order != ('M' << 8 | 'I')) || version != (swapped ? 1 : 0x100))
        return true;
    struct stream file = {descriptor, 0, size, .swapped = swapped, .at = HEADER_SIZE};
    for (uint64_t nested = 0; file.at < size && elements->len <= CONTAINER_MAX_ARRAYS;) {
        uint32_t type, length;
        if (!take_word(&file, &type) || !take_word(&file, &length) || !take(&file, NULL, length))
            return matlab_damaged(CUT, error);
        const bool packed = type == MAT_T_COMPRESSED;
        const uint64_t extent = packed ? length : length + 8ull;
        struct stream stream = {descriptor, file.at - extent, extent, packed, swapped};
        struct element element = {0};
        stream.result = inflateInit(&stream.zip);
        const bool ok = check_variable(&stream, &element, &nested, error);
        inflateEnd(&stream.zip);
        if (!ok)
            return false;
        g_array_append_val(elements, element);
    }
    return true;
}

bool matlab_check_element(int descriptor, struct element *element, struct error *error)
{
    if (!element->offset)
        return true;
    struct stream stream = {descriptor, element->offset, element->size, true};
    stream.result = inflateInit(&stream.zip);
    const char *fault = check_sum(&stream, element->unpacked);
    inflateEnd(&stream.zip);
    element->offset = 0;
    return !fault || matlab_damaged(fault, error);
}
