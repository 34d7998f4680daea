#include "core/rules/analogue/probes.h"

#include <math.h>
#include <stdlib.h>

#include "core/owner.h"
#include "core/random.h"

#define FEWEST_PROBES 6
#define USUAL_SIZE 0.2
#define SMALLEST_SIZE 0.1
#define LARGEST_SIZE 0.6
/* Probes shrink or grow by a step while distortion or noise exceeds this share of the output. */
#define SIZE_STEP 1.4
#define TOLERATED_SHARE 3e-3
/* As curves_doubt() gives it: enough to go on with, and too much to call it a response. */
#define SURE_ENOUGH 0.05
#define HOPELESS 1
#define STALLED 0.6 /* of the doubt at the review before */

void probes_restart(struct probes *probes)
{
    for (size_t i = 0; i < probes->count; i++) {
        free(probes->holds[i].rows);
        free(probes->holds[i].weights);
    }
    *probes = (struct probes){.next_review = FEWEST_PROBES,
                              .draws = probes->draws,
                              .size = USUAL_SIZE,
                              .doubt = INFINITY};
}

void probes_draw(struct probes *probes, size_t nodes, float *weights)
{
    random_uniform(random_fork(random_stream(0, "probes"), probes->draws++), 0, nodes, weights);
    for (size_t i = 0; i < nodes; i++)
        weights[i] *= (float)probes->size;
}

void probes_resize(struct probes *probes)
{
    probes->size = probes->size < LARGEST_SIZE ? LARGEST_SIZE : USUAL_SIZE;
}

bool probes_add(struct probes *probes, const struct hold *hold, const struct hold_fit *fit)
{
    if (fit->distortion > TOLERATED_SHARE * fit->variance)
        probes->size = fmax(probes->size / SIZE_STEP, SMALLEST_SIZE);
    else if (fit->residual > TOLERATED_SHARE * fit->variance)
        probes->size = fmin(probes->size * SIZE_STEP, LARGEST_SIZE);
    probes->holds[probes->count++] = (struct hold){
        hold->nodes, hold->count,
        memory_copy(hold->rows, hold->count * (hold->nodes + ROW_EXTRAS), sizeof *hold->rows),
        memory_copy(hold->weights, hold->nodes, sizeof *hold->weights), fit->residual};
    /* After the first, rough dynamics let the next arrival be seen. */
    return probes->count == 1 || probes->count == probes->next_review;
}

/* Saturation keeps the doubt from falling, and only steps towards the target lead out of it. */
static bool are_enough(struct probes *probes, double doubt)
{
    if (probes->count < FEWEST_PROBES)
        return false;
    const bool stalled = doubt > STALLED * probes->doubt || probes->count == MOST_PROBES;
    probes->doubt = doubt;
    probes->next_review = min_count(probes->next_review * 4 / 3, MOST_PROBES);
    return doubt < (stalled ? HOPELESS : SURE_ENOUGH);
}

struct findings probes_review(struct probes *probes)
{
    const size_t nodes = probes->holds->nodes;
    double *lines = NEW_ARRAY(double, 2 * nodes);
    struct findings found = {dynamics_identify(probes->holds, probes->count, lines),
                             covariance_new(NULL, 0, nodes + ROW_FOLLOWS)};
    struct curves *curves = curves_new(lines, nodes);
    free(lines);
    for (struct hold *hold = probes->holds; hold < probes->holds + probes->count; hold++) {
        struct covariance *task = hold_task(hold, found.dynamics);
        covariance_join(found.task, task, INFINITY);
        owner_free(task);
        owner_free(found.latest);
        found.latest = hold_fit_new(hold, found.dynamics);
        if (found.latest) {
            hold->misfit = found.latest->residual;
            curves_observe(curves, hold->weights, found.latest, true);
        }
    }
    if (are_enough(probes, curves_doubt(curves, found.task)))
        found.curves = curves;
    else
        owner_free(curves);
    return found;
}
