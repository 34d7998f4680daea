/* A characterisation as JSON, with notes on whatever its figures should not be trusted for. */
#include <glib.h>
#include <inttypes.h>

#include "proto/json.h"
#include "tools/characterise/characterise.h"

#define MAX_TERMS 1000
/* A capacity that users would miss. */
#define NOTABLE 0.01
/* With fewer, a node's noise is uncertain by more than 15%. */
#define LEAST_REPEATS 25
#define WILD_INPUT 8   /* deviations, which a Gaussian input never reaches */
#define SLOW_NOISE 0.9 /* its correlation from frame to frame */

PRINTF_LIKE(2) static void note(json_t *notes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_array_append_new(notes, json_vsprintf(format, arguments));
    va_end(arguments);
}

static json_t *list_of(const double *values, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_number_or_null(values[i]));
    return list;
}

static json_t *frames_json(const struct findings *findings, json_t *notes)
{
    const struct choice *choice = findings->choice;
    if (findings->cut_short)
        note(notes, "only the first %zu frames were read, as no more fit in the memory set aside",
             findings->record.count);
    if (choice->rows.count <= findings->record.nodes)
        note(notes, "there are fewer frames than nodes, so the ranks are those of the record");
    return json_pack("{so so so so so so so}", "read", json_count(findings->record.count), "used",
                     json_count(choice->rows.count), "lost",
                     json_count(findings->progress.dropped_frames), "unusable",
                     json_count(choice->unusable), "clipped", json_count(choice->clipped),
                     "without_history", json_count(choice->without_history), "repeated",
                     json_count(choice->repeated));
}

static double independent_frames(const struct findings *findings)
{
    return (double)findings->choice->rows.count / findings->input->redundancy;
}

static json_t *input_json(const struct findings *findings, json_t *notes)
{
    const struct input *input = findings->input;
    const struct probe_settings *probe = findings->probe;
    if (!input) {
        note(notes,
             "the capacity needs the input that drove these states; name it as source.input");
        return json_null();
    }
    for (size_t i = 0; i < input->width; i++) {
        if (input->degrees[i] == 0)
            note(notes, "input %zu does not vary", i);
        else if (input->degrees[i] < findings->degree)
            note(notes, "input %zu has %zu levels, so it has no powers above %zu", i,
                 input->degrees[i] + 1, input->degrees[i]);
        if (input->degrees[i] > 1 && input->farthest[i].deviations > WILD_INPUT)
            note(notes,
                 "input %zu is %.0f deviations from its mean at frame %" PRIu64 "; if that is a "
                 "glitch, make it NaN, as it moves capacity to the WRONG DEGREES",
                 i, input->farthest[i].deviations,
                 findings->record.numbers[input->farthest[i].frame]);
    }
    if (!input->independent)
        note(notes,
             "the input is NOT INDEPENDENT %s, so each polynomial counts only for what it adds to "
             "earlier ones",
             probe              ? "on the frames that were usable"
             : input->width > 1 ? "from frame to frame, or from input to input"
                                : "from frame to frame");
    if (input->redundancy > 1)
        note(notes, "as the input is correlated, %zu frames count as %.0f",
             findings->choice->rows.count, independent_frames(findings));
    return json_pack("{so sb sf so so}", "count", json_count(input->width), "independent",
                     input->independent, "independent_frames", independent_frames(findings),
                     "period", json_count(findings->choice->period ?: COUNT_UNSET), "probe",
                     probe ? json_pack("{sf sf}", "min", probe->min, "max", probe->max)
                           : json_null());
}

static json_t *terms_json(const struct capacity *capacity)
{
    json_t *terms = json_array();
    for (size_t i = 0; i < MIN(capacity->count, MAX_TERMS); i++) {
        const struct target *target = &capacity->found[i].target;
        json_t *factors = json_array();
        for (size_t k = target->count; k-- > 0;)
            json_array_append_new(
                factors, json_pack("{si si si}", "input", target->factors[k].input, "delay",
                                   target->factors[k].delay, "degree", target->factors[k].degree));
        json_array_append_new(terms, json_pack("{sf so}", "capacity", capacity->found[i].capacity,
                                               "factors", factors));
    }
    return terms;
}

/* Where the linear memory first reaches half its height. */
static size_t rise_of(const struct degree_capacity *linear)
{
    double height = 0;
    size_t delay = 0;
    for (size_t i = 0; i < linear->delays; i++)
        height = fmax(height, linear->by_delay[i]);
    while (delay < linear->delays && 2 * linear->by_delay[delay] < height)
        delay++;
    return delay;
}

/* Whether the record is too short. Nothing can be missing from a total that has reached the rank.
 */
static bool note_what_is_missing(const struct findings *findings, json_t *notes)
{
    const struct capacity *capacity = findings->capacity;
    if (capacity->total >= (1 - NOTABLE) * (double)findings->states->rank)
        return false;
    g_autoptr(GString) unfinished = g_string_new("");
    for (size_t i = 0; i < findings->degree; i++) {
        const struct degree_capacity *own = &capacity->degrees[i];
        if (own->delays <= rise_of(capacity->degrees) || own->by_delay[own->delays - 1] > 0)
            g_string_append_printf(unfinished, "%s%zu", unfinished->len ? ", " : "", i + 1);
    }
    if (unfinished->len)
        note(notes,
             "at degree %s there may be more beyond the delays that were tried; reach further with "
             "characterise.delays or, above degree 1, characterise.targets",
             unfinished->str);
    if (!capacity->count && capacity->degrees->delays)
        note(
            notes,
            "the states tell nothing of the input at delays 0 to %zu; if they lag it by more, give "
            "characterise.delays",
            capacity->degrees->delays - 1);
    if (capacity->dropped)
        note(notes,
             "the last %zu polynomials were not counted, as they are too many for this record",
             capacity->dropped);
    if (capacity->threshold <= NOTABLE)
        return capacity->dropped;
    note(notes,
         "the record is TOO SHORT for %zu polynomials up to degree %zu: any below %.2g is lost "
         "among chance, so the total is a lower bound; about %.0f times the frames would show %g",
         capacity->targets, findings->degree, capacity->threshold,
         ceil(capacity->threshold / NOTABLE), NOTABLE);
    return true;
}

static json_t *capacity_json(const struct findings *findings, json_t *notes)
{
    const struct capacity *capacity = findings->capacity;
    if (capacity && capacity->outcome == CAPACITY_TOO_FEW_FRAMES && capacity->targets)
        note(notes,
             "the record is TOO SHORT for any capacity: on %.0f independent frames, states of rank "
             "%zu fit anything by chance; take at least %zu",
             independent_frames(findings), findings->states->rank,
             10 * findings->states->rank + 500);
    if (!capacity || capacity->outcome != CAPACITY_FOUND)
        return json_null();
    if (capacity->foresight > NOTABLE)
        note(notes,
             "the states tell %.2g of the NEXT frame's input; unless that can be predicted, they "
             "were logged ahead of it, and capacity is missed until you align them",
             capacity->foresight);
    json_t *by_degree = json_array(), *by_delay = json_array(), *targets = json_array();
    for (const struct degree_capacity *own = capacity->degrees;
         own < capacity->degrees + findings->degree; own++) {
        json_array_append_new(by_degree, json_number_or_null(own->delays ? own->total : NAN));
        json_array_append_new(by_delay, list_of(own->by_delay, own->delays));
        json_array_append_new(targets, json_count(own->targets));
    }
    const struct degree_capacity *linear = capacity->degrees;
    double memory = 0;
    for (size_t delay = 1; delay < linear->delays; delay++)
        memory += linear->by_delay[delay];
    return json_pack("{sf so sf so so sf sb so}", "total", capacity->total, "by_degree", by_degree,
                     "memory", memory, "by_delay", by_delay, "targets", targets, "threshold",
                     capacity->threshold, "too_short", note_what_is_missing(findings, notes),
                     "terms", terms_json(capacity));
}

static json_t *nodes_json(const struct findings *findings, json_t *notes)
{
    json_t *dead = json_array(), *clipped = json_array(), *duplicate = json_array();
    size_t coarse = 0;
    for (size_t i = 0; i < findings->record.nodes; i++) {
        const struct node_health *node = &findings->states->nodes[i];
        coarse += node->coarse;
        if (node->dead)
            json_array_append_new(dead, json_count(i));
        if (node->clipped > 0)
            json_array_append_new(
                clipped, json_pack("{so sf}", "node", json_count(i), "share", node->clipped));
        if (node->duplicates != i)
            json_array_append_new(duplicate, json_pack("{so so}", "node", json_count(i), "of",
                                                       json_count(node->duplicates)));
    }
    if (coarse)
        note(notes,
             "%zu nodes vary so little beside their offsets that float32 keeps under two digits of "
             "it; for a file, take the offsets off with source.offset",
             coarse);
    return json_pack("{so so so so}", "count", json_count(findings->record.nodes), "dead", dead,
                     "clipped", clipped, "duplicate", duplicate);
}

/* A node's consistency is the correlation of its responses to one input. */
static json_t *consistency_json(const struct findings *findings, json_t *notes)
{
    const size_t nodes = findings->record.nodes;
    const struct source_status *source = &findings->progress.source;
    if (source->repeats > 1 && findings->choice->repeated < LEAST_REPEATS) /* the framer averaged */
        return json_pack("{so sn sn}", "mean", json_number_or_null(source->consistency), "by_node",
                         "noise");
    if (findings->choice->repeated < LEAST_REPEATS)
        return json_null();
    g_autofree double *noise = NEW_ARRAY(double, nodes);
    g_autofree double *each = NEW_ARRAY(double, nodes);
    const bool slow = record_noise(&findings->record, findings->choice, noise) > SLOW_NOISE;
    for (size_t i = 0; i < nodes; i++) {
        const struct node_health *node = &findings->states->nodes[i];
        each[i] = node->dead ? NAN : 1 - noise[i] / (node->deviation * node->deviation);
        noise[i] = sqrt(noise[i]);
    }
    const double mean = mean_of_defined(each, nodes);
    if (slow && mean < 1 - NOTABLE)
        note(notes,
             "most of the noise is slow: the reservoir drifts, or needs a longer run to settle");
    return json_pack("{so so so}", "mean", json_number_or_null(mean), "by_node",
                     list_of(each, nodes), "noise", list_of(noise, nodes));
}

json_t *findings_json(const struct findings *findings)
{
    const size_t streams = findings->choice->after_ending.count;
    json_t *result = json_object(), *notes = json_array();
    json_object_set_new(result, "frames", frames_json(findings, notes));
    json_object_set_new(result, "input", input_json(findings, notes));
    json_object_set_new(result, "capacity", capacity_json(findings, notes));
    json_object_set_new(result, "rank", json_count(findings->states->rank));
    if (findings->states->fades)
        note(notes, "the weakest directions of the states fade into the rounding of float32, so "
                    "with more digits the rank and the capacity may be higher");
    json_object_set_new(result, "effective_rank", json_real(findings->states->effective_rank));
    json_object_set_new(result, "kernel_rank",
                        json_count(streams > 1 ? findings->streams.kernel : COUNT_UNSET));
    json_object_set_new(result, "generalisation_rank",
                        json_count(streams > 1 ? findings->streams.generalisation : COUNT_UNSET));
    if (findings->probe && (streams < 2 || 2 * findings->streams.kernel > streams))
        note(notes, "only %zu of the probe's streams were usable, too few for the kernel rank",
             streams);
    json_object_set_new(result, "nodes", nodes_json(findings, notes));
    json_object_set_new(result, "consistency", consistency_json(findings, notes));
    json_object_set_new(result, "notes", notes);
    return result;
}
