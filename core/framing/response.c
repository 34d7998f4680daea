#include "core/framing/response.h"

#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

#define EARLY_LAGS 3
#define ENOUGH_NODES (1 << 15)

/* Shares of power. An input that follows from the earlier ones in a nonlinear way, such as a
 * chaotic laser's, leaves a false response before the true one, which these tell apart. */
#define NEGLIGIBLE 0.01
#define SUBSTANTIAL 0.06

#define FITTED_NODES 64
#define POWERS \
    7 /* of the drive's level: enough for a modulator that is driven over 1.5 fringes \
       */
#define EDGE_SHARE 0.5

void response_meter_init(struct response_meter *meter, size_t nodes, double samples_per_node)
{
    meter->terms = NEW_ARRAY(float, (MAX_SURVEY_FRAMES * RESPONSE_TERMS));
    meter->gains = NEW_ARRAY(float, (RESPONSE_TERMS + 1) * row_stride(2 * nodes));
    aperture_init(&meter->narrow, samples_per_node);
    aperture_set(&meter->narrow, -1.0 / 6, 0);
}

void response_meter_release(struct response_meter *meter)
{
    free(meter->terms);
    free(meter->gains);
    aperture_release(&meter->narrow);
}

static void regress(struct response_meter *meter, struct demodulator *demod)
{
    const size_t cells = 2 * demod->nodes, stride = row_stride(cells), terms = meter->lags * DEGREE;
    const double frames = (double)meter->run.frames;
    demodulator_fold(demod, &meter->run, 0, cells, meter->terms, terms, meter->gains);
    for (float *cell = meter->gains; cell < meter->gains + cells; cell++) {
        double sums[RESPONSE_TERMS], left = cell[terms * stride] * frames;
        for (size_t i = 0; i < terms; i++)
            sums[i] = cell[i * stride];
        for (size_t i = 0; i < terms; i++) {
            double gain = 0;
            for (size_t j = 0; j < terms; j++)
                gain += meter->inverse[i][j] * sums[j];
            cell[i * stride] = (float)gain;
            left -= gain * sums[i];
        }
        cell[terms * stride] =
            (float)fmax(left / (frames - (double)terms - 1), 1e-4 * cell[terms * stride]);
    }
}

void response_measure(struct response_meter *meter, struct demodulator *demod,
                      const struct frame_run *run)
{
    const bool smooth = demod->smooth;
    const size_t frames = min_count(run->frames, max_count(256, ENOUGH_NODES / demod->nodes));
    meter->run = (struct frame_run){run->timing, frames, run->channel};
    meter->lags = smooth ? 1 : RESPONSE_LAGS;
    const size_t terms = meter->lags * DEGREE, ahead = smooth ? 0 : EARLY_LAGS;
    struct polynomial basis[DEGREE];
    float values[MAX_BASIS_FRAMES * DEGREE], means[RESPONSE_TERMS] = {0};
    demodulator_basis(demod, &meter->run, meter->lags - 1 - ahead, ahead, basis, values);
    for (size_t frame = 0; frame < frames; frame++) {
        for (size_t i = 0; i < terms; i++) {
            meter->terms[frame * terms + i] =
                values[(frame + meter->lags - 1 - i / DEGREE) * DEGREE + i % DEGREE];
            means[i] += meter->terms[frame * terms + i] / (float)frames;
        }
    }
    double gram[RESPONSE_TERMS][RESPONSE_TERMS] = {{0}};
    for (float *row = meter->terms; row < meter->terms + frames * terms; row += terms) {
        for (size_t i = 0; i < terms; i++) {
            row[i] -= means[i];
            for (size_t j = 0; j <= i; j++)
                gram[i][j] += (double)row[i] * row[j];
        }
    }
    memset(meter->inverse, 0, sizeof meter->inverse);
    for (size_t i = 0; i < terms; i++) {
        meter->inverse[i][i] = 1;
        solve_normal_equations(gram[0], RESPONSE_TERMS, terms, 1e-5, meter->inverse[i]);
    }
    regress(meter, demod);
}

/* The response to polynomial `k` in a cell, counted from the start of its frame, and its variance
 * by chance. A smooth input's is the same in every frame. */
struct cell_gain {
    double value, variance;
};

static struct cell_gain gain_at(const struct response_meter *meter, size_t k, int64_t cell)
{
    const int64_t cells = 2 * (int64_t)meter->run.timing.nodes;
    const int64_t within = (cell % cells + cells) % cells;
    const int64_t lag = meter->lags == 1 ? 0 : (cell - within) / cells + EARLY_LAGS;
    if (lag < 0 || lag >= RESPONSE_LAGS)
        return (struct cell_gain){0};
    const size_t term = (size_t)lag * DEGREE + k, stride = row_stride((size_t)cells);
    const float *column = meter->gains + within;
    return (struct cell_gain){column[term * stride],
                              column[meter->lags * DEGREE * stride] * meter->inverse[term][term]};
}

struct cell_power {
    double power, noise, chi_squared;
};

static struct cell_power power_of(const struct response_meter *meter, int64_t first, int64_t count)
{
    struct cell_power sum = {0};
    for (int64_t cell = first; cell < first + count; cell++) {
        for (size_t k = 0; k < DEGREE; k++) {
            const struct cell_gain gain = gain_at(meter, k, cell);
            sum.power += gain.value * gain.value - gain.variance;
            sum.noise += gain.variance;
            sum.chi_squared += gain.variance > 0 ? gain.value * gain.value / gain.variance : 0;
        }
    }
    return sum;
}

/* A readout can use a response that is ever so faint. So this goes back over up to 8 nodes, to
 * whatever stands out from chance and from the cells before those. */
static int64_t faintest_start(const struct response_meter *meter, int64_t first)
{
    const int64_t frame = 2 * (int64_t)meter->run.timing.nodes, reach = frame < 16 ? frame : 16;
    double baseline = 0;
    for (int64_t cell = first - reach - frame; cell < first - reach; cell++)
        baseline = fmax(baseline, power_of(meter, cell, 1).power);
    for (int64_t cell = first - reach; cell < first; cell++) {
        const struct cell_power power = power_of(meter, cell, 1);
        if (power.chi_squared > 35 && power.power > 3 * baseline)
            return cell;
    }
    return first;
}

/* The end of the first cell that responds, if the frame before it is clean. */
static double first_response(const struct response_meter *meter)
{
    const int64_t frame = 2 * (int64_t)meter->run.timing.nodes;
    const int64_t start = -EARLY_LAGS * frame, end = start + RESPONSE_LAGS * frame;
    double peak = 0, strongest = 0;
    for (int64_t cell = start; cell < end; cell++)
        peak = fmax(peak, power_of(meter, cell, 1).power);
    int64_t first = start;
    for (; first < end; first++) {
        const struct cell_power cell = power_of(meter, first, 1);
        if (cell.chi_squared > 45 && cell.power > NEGLIGIBLE * peak) /* by chance, 1 in 10^8 */
            break;
    }
    if (first == end)
        return INFINITY;
    if (first < start + frame || first > end - frame)
        return NAN;
    for (int64_t cell = first; cell < end; cell += frame)
        strongest = fmax(strongest, power_of(meter, cell, frame).power);
    const struct cell_power own = power_of(meter, first, frame);
    const struct cell_power before = power_of(meter, first - frame - 1, frame);
    const double doubt = 4 * before.noise * sqrt(2 * 3 / (double)(DEGREE * frame));
    const bool clean = before.power < fmax(doubt, 3 * NEGLIGIBLE * own.power) &&
                       doubt < 0.25 * own.power && own.power > SUBSTANTIAL * strongest;
    return clean ? (double)faintest_start(meter, first) / 2 + 1 : NAN;
}

/* The trace around many events, in slices of a sample or a sixth of a node. Each slice is regressed
 * on the two before, which predict all that has no edge, and on three causes. */
#define SLICE_STEPS 4 /* places within a slice's width */
#define SCAN_NODES 7
#define SCAN_PLACES (6 * SLICE_STEPS * (SCAN_NODES + 1))

struct onset_scan {
    size_t places, events;
    double causes[3][3];
    double own[3][SCAN_PLACES];     /* products of a slice with itself and the two before */
    double crossed[4][SCAN_PLACES]; /* with each cause, and with 1 */
};

static void scan_add(struct onset_scan *scan, const float *slices, const float causes[3])
{
    scan->events++;
    for (size_t k = 0; k < 3; k++) {
        for (size_t j = 0; j < 3; j++)
            scan->causes[k][j] += (double)causes[k] * causes[j];
        for (size_t i = k * SLICE_STEPS; i < scan->places; i++)
            scan->own[k][i] += (double)slices[i] * slices[i - k * SLICE_STEPS];
    }
    for (size_t k = 0; k < 4; k++) {
        const double cause = k < 3 ? causes[k] : 1;
        for (size_t i = 0; i < scan->places; i++)
            scan->crossed[k][i] += cause * slices[i];
    }
}

/* What the causes add to the fit at one place, and in `left` the variance that remains. */
static double scan_explained(const struct onset_scan *scan, size_t at, double *left)
{
    const size_t one = at - SLICE_STEPS, two = one - SLICE_STEPS;
    struct least_squares problem = {
        6,
        {{(double)scan->events},
         {scan->crossed[3][one], scan->own[0][one]},
         {scan->crossed[3][two], scan->own[1][one], scan->own[0][two]}},
        {scan->crossed[3][at], scan->own[1][at], scan->own[2][at]},
        scan->own[0][at],
    };
    for (size_t k = 0; k < 3; k++) {
        problem.gram[3 + k][1] = scan->crossed[k][one];
        problem.gram[3 + k][2] = scan->crossed[k][two];
        memcpy(problem.gram[3 + k] + 3, scan->causes[k], sizeof scan->causes[k]);
        problem.products[3 + k] = scan->crossed[k][at];
    }
    double model[FEW_UNKNOWNS];
    const double rest = least_squares_solve(&problem, 6, model);
    *left = rest / (double)(scan->events - 6);
    return least_squares_solve(&problem, 3, model) - rest;
}

/* The last place before `latest` at which the causes explain no more than chance does, or than
 * they seem to long before. The events are `spacing` nodes apart. */
static double scan_onset(struct response_meter *meter, struct demodulator *demod,
                         struct frame_run run, double spacing, const float *causes, double latest)
{
    const double step = (meter->narrow.end - meter->narrow.start) / SLICE_STEPS;
    const size_t first = 2 * SLICE_STEPS;
    struct onset_scan scan = {.places = first + (size_t)(SCAN_NODES / step)};
    const double start = latest - (double)(scan.places - 1) * step;
    for (size_t i = 0; i < run.frames; i++, run.timing = timing_moved(run.timing, spacing))
        scan_add(
            &scan,
            demodulator_changes(demod, &meter->narrow, &run, start, step, SLICE_STEPS, scan.places),
            causes + 3 * i);
    double baseline = 0, peak = 0, left;
    for (size_t at = first; at < scan.places; at++)
        peak = fmax(peak, scan.own[0][at]);
    for (size_t at = first; at < scan.places; at++) {
        const double explained = scan_explained(&scan, at, &left);
        if ((double)(at - first) * step < 1.5)
            baseline = fmax(baseline, explained);
        else if (explained > fmax(fmax(30 * left, 4 * baseline), 1e-9 * peak))
            return start + (double)(at - 1) * step;
    }
    return NAN;
}

double response_onset(struct response_meter *meter, struct demodulator *demod)
{
    const double first = meter->lags == 1 ? NAN : first_response(meter);
    if (!isfinite(first))
        return first;
    /* The causes are what the inputs around a frame leave open of its own. */
    float causes[3 * MAX_SURVEY_FRAMES];
    for (size_t i = 0; i < 3 * meter->run.frames; i++) {
        double cause = 0;
        for (size_t j = 0; j < RESPONSE_TERMS; j++)
            cause += meter->inverse[EARLY_LAGS * DEGREE + i % 3][j] *
                     meter->terms[i / 3 * RESPONSE_TERMS + j];
        causes[i] = (float)cause;
    }
    return fmin(first,
                scan_onset(meter, demod, meter->run, (double)demod->nodes, causes, first + 0.5));
}

double response_sync_onset(struct response_meter *meter, struct demodulator *demod,
                           const struct frame_run *run, const float *bits)
{
    return scan_onset(meter, demod, *run, 1, bits, 1.5);
}

size_t response_weak_nodes(const struct demodulator *demod)
{
    size_t node = 0;
    while (node + 1 < demod->nodes && fabsf(demod->mask[node]) < 0.6F)
        node++;
    return node;
}

/* The direct path is some function of the drive's level, and then a filter. So its gains are
 * sum over p of g[p] mask[i]^p <polynomial k, u^p>, filtered along the nodes i. */
#define SPARE 4 /* nodes on either side of those fitted */
#define MODEL_NODES (FITTED_NODES + 2 * SPARE)

struct direct_path {
    const struct response_meter *meter;
    double inertia; /* nodes: the time constant of a filter before the function */
    size_t lowest;  /* the first polynomial that is fitted */
    int first, end; /* and the nodes */
    double overlaps[DEGREE][POWERS];
    double steps[MODEL_NODES][POWERS]; /* of each power of the mask, from the node before */
    double gains[DEGREE][MODEL_NODES]; /* unfiltered, once g is known */
};

static void path_init(struct direct_path *path, const struct response_meter *meter,
                      struct demodulator *demod)
{
    const bool wraps = meter->lags == 1;
    *path = (struct direct_path){meter, 0, 0, wraps ? 0 : -2,
                                 (int)min_count(demod->nodes, FITTED_NODES)};
    float inputs[MAX_SURVEY_FRAMES], peak = 0;
    input_tap_read(&demod->tap, meter->run.timing.position, meter->run.frames, inputs);
    for (size_t i = 0; i < meter->run.frames; i++)
        peak = fmaxf(peak, fabsf(inputs[i]));
    for (size_t i = 0; peak > 0 && i < meter->run.frames; i++) {
        const float *own = meter->terms + (i * meter->lags + (wraps ? 0 : EARLY_LAGS)) * DEGREE;
        double power = 1;
        for (size_t p = 0; p < POWERS; p++) {
            power *= inputs[i] / peak;
            for (size_t k = 0; k < DEGREE; k++)
                path->overlaps[k][p] += own[k] * power;
        }
    }
}

/* Takes the powers of a mask, after the inertia. */
static void path_set_mask(struct direct_path *path, const float *mask)
{
    enum {
        PARTS = 4
    };
    const int nodes = (int)path->meter->run.timing.nodes;
    const double keep = path->inertia > 0 ? exp(-0.5 / PARTS / path->inertia) : 0;
    double before[POWERS] = {0}, level = 0;
    for (int i = -SPARE - 1; i < path->end + SPARE; i++) {
        const int node = path->meter->lags == 1 ? (i + (SPARE + 1) * nodes) % nodes : i;
        const double value = node >= 0 && node < nodes ? mask[node] : 0;
        double means[POWERS] = {0};
        for (int part = 0; part < PARTS; part++) {
            double power = 1.0 / PARTS;
            level = value + keep * (level - value);
            for (size_t p = 0; p < POWERS; p++)
                means[p] += power *= level;
            level = value + keep * (level - value);
        }
        for (size_t p = 0; p < POWERS; p++) {
            if (i >= -SPARE)
                path->steps[i + SPARE][p] = means[p] - before[p];
            before[p] = means[p];
        }
    }
}

static double measured(const struct direct_path *path, size_t k, int64_t cell, int node)
{
    return gain_at(path->meter, k, cell + 2 * (int64_t)node).value;
}

/* Fits g, with a one-pole filter, to a frame that starts at `cell`. Returns the share explained. */
static double fit_levels(const struct direct_path *path, int64_t cell, double g[1 + POWERS])
{
    /* Coherent light meets only a square, and more powers would let many a wrong mask fit. */
    const size_t powers = path->inertia > 0 || path->lowest > 0 ? 2 : POWERS;
    struct least_squares problem = {1 + powers};
    memset(g, 0, (1 + POWERS) * sizeof *g);
    for (size_t k = path->lowest; k < DEGREE; k++) {
        for (int i = path->first; i < path->end; i++) {
            double terms[1 + POWERS] = {measured(path, k, cell, i - 1)};
            for (size_t p = 0; p < POWERS; p++)
                terms[1 + p] = path->overlaps[k][p] * path->steps[i + SPARE][p];
            least_squares_add(&problem, terms, measured(path, k, cell, i));
        }
    }
    const double unexplained = least_squares_solve(&problem, 1, g);
    return unexplained > 0 ? 1 - least_squares_solve(&problem, 1 + powers, g) / unexplained : 0;
}

static int64_t place_mask(struct direct_path *path, int64_t from, int64_t to)
{
    double g[1 + POWERS], most = -1;
    int64_t best = from;
    for (int64_t cell = from; cell <= to; cell++) {
        const double share = fit_levels(path, cell, g);
        best = share > most ? cell : best;
        most = fmax(most, share);
    }
    fit_levels(path, best, g);
    memset(path->gains, 0, sizeof path->gains);
    for (size_t k = path->lowest; k < DEGREE; k++) {
        for (size_t i = 0; i < MODEL_NODES; i++) {
            for (size_t p = 0; p < POWERS; p++)
                path->gains[k][i] += g[1 + p] * path->overlaps[k][p] * path->steps[i][p];
        }
    }
    return best;
}

/* The filter: poles from `pole` nodes back, and then taps, of which the first is the node's own. */
static struct least_squares filter_problem(const struct direct_path *path, int64_t cell, int pole,
                                           size_t poles, size_t taps)
{
    static const int shifts[] = {0, 1, -1, 2, -2};
    struct least_squares problem = {poles + taps};
    for (size_t k = path->lowest; k < DEGREE; k++) {
        for (int i = path->first; i < path->end; i++) {
            double terms[FEW_UNKNOWNS];
            for (size_t j = 0; j < poles; j++)
                terms[j] = measured(path, k, cell, i - pole - (int)j);
            for (size_t j = 0; j < taps; j++)
                terms[poles + j] = path->gains[k][SPARE + i - shifts[j]];
            least_squares_add(&problem, terms, measured(path, k, cell, i));
        }
    }
    return problem;
}

/* The response to one node, in one cell. A pole two nodes back takes up the tail, and no more. */
static double pulse_at(const struct direct_path *path, int64_t cell)
{
    const struct least_squares problem = filter_problem(path, cell, 2, 1, path->end < 16 ? 4 : 5);
    double model[FEW_UNKNOWNS];
    least_squares_solve(&problem, problem.unknowns, model);
    return model[1];
}

/* Where the pulse, half a cell earlier, has EDGE_SHARE of its height; in cells. */
static double find_edge(const struct direct_path *path, int64_t cell)
{
    for (int moves = 0, way = 0; moves < 8; moves++, cell += way) {
        const double now = pulse_at(path, cell);
        const double here = pulse_at(path, cell - 1) - EDGE_SHARE * now;
        const double next = now - EDGE_SHARE * pulse_at(path, cell + 1);
        if (here <= 0 && next > 0)
            return (double)cell + here / (here - next);
        way = here > 0 ? -1 : 1;
    }
    return NAN;
}

struct mask_evidence {
    double misfit; /* the share that neither the mask nor noise explains */
    double chance; /* that another mask does as well */
    bool noisy;
};

/* Another mask leaves a share s or less with a chance of about s^(freedom / 2), at each of some 10
 * places, if g counts as two unknowns. The step at a frame's start gives no freedom: any mask on a
 * pedestal has it, and so has any mask of signs that the bench squares. */
static struct mask_evidence weigh_nodes(const struct direct_path *path, int64_t cell)
{
    const int count = path->end - path->first;
    const size_t poles = count < 24 ? 1 : 2, taps = 1 + 2 * poles;
    const struct least_squares problem = filter_problem(path, cell, 1, poles, taps);
    double model[FEW_UNKNOWNS], all = 0, inner = 0;
    const double whole = least_squares_solve(&problem, poles, model);
    const double left = least_squares_solve(&problem, poles + taps, model);
    const double noise = power_of(path->meter, cell + 2 * path->first, 2 * count).noise / 2 *
                         (double)(DEGREE - path->lowest) / DEGREE;
    for (int i = path->first; i < path->end; i++) {
        for (size_t k = path->lowest; k < DEGREE; k++) {
            all += pow(path->gains[k][SPARE + i], 2);
            inner += i > 0 ? pow(path->gains[k][SPARE + i], 2) : 0;
        }
    }
    const double freedom = inner > 0.5 * all ? fmax(count - (double)(poles + taps + 2), 0) : 0;
    return (struct mask_evidence){whole > 2 * noise ? (left - noise) / (whole - noise) : INFINITY,
                                  10 * pow(left / whole, freedom / 2), left < 4 * noise};
}

static struct mask_evidence weigh_mask(const struct direct_path *path, int64_t cell)
{
    struct direct_path inner = *path;
    inner.first = 2;
    const struct mask_evidence all = weigh_nodes(path, cell);
    return all.chance >= 10 && inner.end > 6 ? weigh_nodes(&inner, cell) : all;
}

/* A right mask mostly leaves a few percent unexplained, and up to 0.35 if echoes beat with the
 * input. Its twin leaves 0.1 to 0.3, and so is ruled out by name. */
static enum mask_verdict judge_mask(const struct direct_path *path, struct demodulator *demod,
                                    int64_t cell, double tries)
{
    bool flat = true;
    for (int i = 0; i < path->end; i++)
        flat &= demod->mask[i] == demod->mask[0];
    struct mask_evidence own = flat ? weigh_nodes(path, cell) : weigh_mask(path, cell);
    own.chance *= tries;
    const bool close = own.misfit < (path->inertia > 0 ? 0.08 : 0.15);
    const bool beating = path->inertia == 0 && own.chance < 1e-7 && own.misfit < 0.35;
    if (demod->nodes < 3) /* too few to tell the filter from the next frame */
        return MASK_DOUBTFUL;
    if (flat && close)
        return MASK_VERIFIED;
    if ((close && own.chance < 1e-3) || beating) {
        struct direct_path twin = *path;
        path_set_mask(&twin, demod->twin);
        const struct mask_evidence other = weigh_mask(&twin, place_mask(&twin, cell - 1, cell + 1));
        return other.misfit < 0.8 * own.misfit && own.misfit > 0.01 ? MASK_WRONG : MASK_VERIFIED;
    }
    return own.misfit > 0.4 && !own.noisy && own.chance > 1e-3 ? MASK_WRONG : MASK_DOUBTFUL;
}

struct mask_fit response_fit_mask(struct response_meter *meter, struct demodulator *demod,
                                  double onset)
{
    struct direct_path path;
    path_init(&path, meter, demod);
    path_set_mask(&path, demod->mask);
    /* The onset may have shown only at a strong node; or, for a smooth input, anywhere in the
     * frame.
     */
    const size_t reach = meter->lags == 1 ? min_count(max_count(demod->nodes, 6) - 4, 1024)
                                          : response_weak_nodes(demod) + 2;
    const int64_t from = llrint(2 * onset) - 2 * (int64_t)reach, to = llrint(2 * onset) + 6;
    const double tries = pow(1 + (double)meter->refusals, 2); /* so that the chances sum up */
    int64_t cell = place_mask(&path, from, to);
    double linear = 0;
    for (int i = 0; i < path.end; i++)
        linear += path.gains[0][SPARE + i] * path.steps[SPARE + i][0];
    struct mask_fit fit = {judge_mask(&path, demod, cell, tries), NAN, NAN, linear < 0};
    /* Coherent light is filtered before it is squared. It also beats with the echo's mean, but only
     * in the part that is linear in the input. Filtered masks are much alike: of 360 wrong ones,
     * the luckiest seemed 10^4 times less likely than it was. */
    static const double inertias[] = {0, 0.3, 0.6, 1.2, 2.4, 4.8};
    for (size_t i = 1;
         fit.verdict != MASK_VERIFIED && meter->lags > 1 && i < 2 * LENGTH_OF(inertias); i++) {
        path.inertia = inertias[i / 2];
        path.lowest = i % 2;
        path_set_mask(&path, demod->mask);
        cell = place_mask(&path, from, to);
        if (judge_mask(&path, demod, cell, (path.inertia > 0 ? 1e4 : 100) * tries) == MASK_VERIFIED)
            fit.verdict = MASK_VERIFIED;
    }
    if (fit.verdict != MASK_VERIFIED)
        return fit;

    /* Between cells it can only interpolate, and g depends a little on where they lie. So it
     * measures again with a cell on the edge, which gives the same in every capture. */
    double moved = 0, edge = find_edge(&path, cell);
    for (int pass = 0; pass < 4 && !isnan(edge) && (pass == 0 || fabs(edge - round(edge)) > 0.01);
         pass++) {
        cell = llrint(edge);
        moved += (edge - (double)cell) / 2;
        meter->run.timing = timing_moved(meter->run.timing, (edge - (double)cell) / 2);
        regress(meter, demod);
        place_mask(&path, cell, cell);
        edge = find_edge(&path, cell);
    }
    if (isnan(edge))
        return (struct mask_fit){MASK_DOUBTFUL, NAN, NAN, fit.inverted};
    /* A cell is a node wide. Behind one pole, however slow, the onset is at most 0.41 nodes before
     * the edge; steeper filters are followed down to 1% of their height. */
    cell = llrint(edge);
    const double height = pulse_at(&path, cell);
    int64_t back = 3;
    while (back < 12 && pulse_at(&path, cell - back) > 0.01 * height &&
           pulse_at(&path, cell - back) < 0.6 * pulse_at(&path, cell - back + 1))
        back++;
    fit.tail = fabs(pulse_at(&path, cell + 2) / height);
    fit.edge = moved + edge / 2;
    fit.clear = fit.edge + 1 - (double)back / 2;
    return fit;
}
