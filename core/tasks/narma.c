/* NARMA of order k, for an input u(n) that is uniform on (0, 0.5).
 *
 * Frame n holds u(n) and y(n+1): the first output that u(n) acts on, as it acts on frame n's
 * states.
 *
 * Now and then it diverges, and the input must be drawn again. To decide that for any page without
 * running all before it, a page is a body and then an anchor. An anchor is long enough for the
 * system to forget its start, and is drawn until it is stable on its own, so it alone fixes the
 * state at the end of its page. The body is drawn until it joins one anchor to the next. */
#include "core/tasks/narma.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/tasks/kinds.h"

#define ANCHORS_A_PAGE 8
#define MAX_DRAWS 100
#define MEAN_INPUT (NARMA_MAX_INPUT / 2)
#define FORGOTTEN 1e-8 /* below what a float shows */

struct narma {
    struct paged_task paged;
    struct narma_equation equation;
    size_t anchor_frames;
    struct random bodies, anchors;
    uint64_t counted_until; /* the frame up to which redraws have been counted */
    /* Both start with the anchor before the page. */
    float *u;
    double *y;
};

void narma_run(const struct narma_equation *equation, const float *u, double *y, size_t from,
               size_t to)
{
    const size_t back = equation->order - 1;
    double earlier = 0, now = y[from];
    for (size_t i = 1; i <= back; i++)
        earlier += y[from - i];
    for (size_t n = from; n < to; n++) {
        const double drive = equation->c * u[n - back] * u[n] + equation->d;
        const double next = now * (equation->a + equation->b * earlier + equation->b * now) + drive;
        earlier += now - y[n - back];
        y[n + 1] = now = equation->saturate ? tanh(next) : next;
    }
}

static void draw_inputs(struct random stream, uint64_t page, size_t draw, size_t count, float *u)
{
    random_uniform(random_fork(random_fork(stream, page), draw), 0, count, u);
    for (size_t i = 0; i < count; i++)
        u[i] = MEAN_INPUT + MEAN_INPUT * u[i];
}

/* Puts a page's anchor first in u, and runs it from rest. It must survive a calm stretch after it,
 * or no body could follow. Gives the number of draws that failed. */
static size_t place_anchor(const struct narma *narma, uint64_t page)
{
    const size_t end = narma->anchor_frames, calm = narma->anchor_frames / 2;
    for (size_t i = 0; i < calm; i++)
        narma->u[end + i] = MEAN_INPUT;
    memset(narma->y, 0, narma->equation.order * sizeof *narma->y);
    size_t draw = 0;
    for (; draw < MAX_DRAWS; draw++) {
        draw_inputs(narma->anchors, page, draw, narma->anchor_frames, narma->u);
        narma_run(&narma->equation, narma->u, narma->y, narma->equation.order - 1, end + calm);
        if (isfinite(narma->y[end + calm]))
            break;
    }
    return draw;
}

/* Leaves a page in u and y. Gives the number of draws that failed, or MAX_DRAWS if all did. */
static size_t draw_page(const struct narma *narma, uint64_t first, size_t count)
{
    const struct paged_task *paged = &narma->paged;
    const size_t anchor = narma->anchor_frames, end = anchor + count;
    const uint64_t page = first / paged->page_frames;
    const uint64_t previous = first == 0 && paged->task.period != COUNT_UNSET
                                  ? max_count(paged->task.period / paged->page_frames, 1) - 1
                                  : page - 1;
    /* The closing anchor is tried at the front, where the opening one then replaces it. */
    const size_t anchor_failures = place_anchor(narma, page);
    const double closing = narma->y[anchor];
    memcpy(narma->u + end, narma->u, anchor * sizeof *narma->u);
    place_anchor(narma, previous);
    memcpy(narma->u + count, narma->u + end, anchor * sizeof *narma->u);

    for (size_t draw = 0; anchor_failures + draw < MAX_DRAWS; draw++) {
        draw_inputs(narma->bodies, page, draw, count - anchor, narma->u + anchor);
        narma_run(&narma->equation, narma->u, narma->y, anchor, end);
        if (fabs(narma->y[end] - closing) <= FORGOTTEN * (1 + fabs(closing)))
            return anchor_failures + draw;
    }
    return MAX_DRAWS;
}

static void count_redraw(struct narma *narma, const struct page *page)
{
    struct task *task = &narma->paged.task;
    if (page->first < narma->counted_until)
        return;
    narma->counted_until = page->first + page->count;
    task->redraws++;
    /* The 1st, 10th, 100th...: a fast run would otherwise drown every other event. */
    uint64_t power = 1;
    while (power < task->redraws)
        power *= 10;
    if (power == task->redraws)
        event_raise(&task->events, EVENT_INFO, "redrawn", page->first,
                    "NARMA diverged in frames %" PRIu64 " to %" PRIu64
                    ", so their input was drawn again before use (%" PRIu64 " so far)",
                    page->first, narma->counted_until - 1, task->redraws);
}

static void narma_make(struct paged_task *paged, const struct page *page)
{
    struct narma *narma = CONTAINER_OF(paged, struct narma, paged);
    const size_t failures = draw_page(narma, page->first, page->count);
    const double *y = narma->y + narma->anchor_frames + 1;
    memcpy(page->inputs, narma->u + narma->anchor_frames, page->count * sizeof *page->inputs);
    for (size_t row = 0; row < page->count; row++)
        page->targets[row] = failures < MAX_DRAWS ? (float)y[row] : NAN;
    if (failures == MAX_DRAWS)
        memset(page->flags, 0, page->count);
    if (failures > 0)
        count_redraw(narma, page);
}

struct narma_equation narma_equation_of(const struct narma_settings *settings)
{
    /* Past order 10 the usual b = 0.05 diverges, so the whole sum keeps the weight it has there. */
    const double usual[] = {0.3, 0.5 / (double)max_count(settings->order, 10), 1.5, 0.1};
    const double *chosen = settings->coefficients.count ? settings->coefficients.values : usual;
    return (struct narma_equation){settings->order, chosen[0], chosen[1],
                                   chosen[2],       chosen[3], settings->saturate};
}

static bool check_usable(const struct narma *narma, struct error *error)
{
    if (narma->paged.task.period < 2 * narma->anchor_frames)
        return error_input(error, "task.period: NARMA of order %zu needs %zu frames or more",
                           narma->equation.order, 2 * narma->anchor_frames);
    if (draw_page(narma, 0, narma->paged.page_frames) > MAX_DRAWS / 4)
        return error_input(error,
                           "task.coefficients: with these, NARMA of order %zu diverges or never "
                           "forgets its start; lower them, or set task.saturate",
                           narma->equation.order);
    return true;
}

struct task *narma_task_new(const struct task_settings *settings, uint64_t seed,
                            struct error *error)
{
    struct narma *narma = NEW_OWNER(struct narma);
    narma->equation = narma_equation_of(&settings->narma);
    narma->anchor_frames = 32 * max_count(settings->narma.order, 10);
    narma->paged.task = (struct task){.inputs = 1,
                                      .targets = 1,
                                      .target_kind = TARGETS_ESTIMATED,
                                      .period = settings->period,
                                      .input_max = 2 * MEAN_INPUT};
    narma->paged.make = narma_make;
    paged_task_init(&narma->paged, ANCHORS_A_PAGE * narma->anchor_frames);
    narma->bodies = random_stream(seed, "narma");
    narma->anchors = random_stream(seed, "anchors");
    const size_t room = narma->paged.capacity + 2 * narma->anchor_frames;
    narma->u = OWNED_ARRAY(narma, float, room);
    narma->y = OWNED_ARRAY(narma, double, room);
    if (check_usable(narma, error))
        return &narma->paged.task;
    task_free(&narma->paged.task);
    return NULL;
}
