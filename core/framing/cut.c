/* Where frames start, and which part of each node is averaged. */
#include "core/framing/framer_state.h"

/* The averaged part of a node: after a given start, and after the edge that the mask marks, which
 * comes later by the bench's rise time. A readout undoes any fixed mixing of nodes but not noise,
 * so little is left out. */
#define GIVEN_START 0.15
#define GIVEN_END 0.99
#define EDGE_START 0.07
#define SETTLED_START 0.22
#define EDGE_END 0.92
#define GIVEN_STILL 0.91 /* the width for samples that keep their places, after a given start */

#define CRYSTAL_ERROR 100e-6

/* A marker comes before the cables' delay, so a response that is plainly later counts instead. */
double cut_trusted_start(const struct framer *framer, const struct sighting *sighting)
{
    const double surely = sighting->mask.edge + 0.05 + 0.5 / framer->demod.nominal;
    const double start = fmin(fmin(sighting->given, sighting->onset), surely);
    const double unseen = (double)response_weak_nodes(&framer->demod) + 4;
    return sighting->anchor.kind == ANCHOR_MARKER ? fmax(start, sighting->onset - unseen) : start;
}

static double measured_start(const struct framer *framer, const struct sighting *sighting)
{
    const double sparse = framer->demod.nominal < 1.5 ? 0.5 : 0;
    /* Behind one pole the edge follows the onset within 0.6 nodes. A steeper filter starts so
     * softly that it shows late, by up to as much as it then takes longer. */
    const double soft = fmin(fmax(sighting->mask.edge - sighting->onset - 0.6, 0), 2);
    const double start =
        fmin(sighting->mask.clear + sparse + slicer_guard(framer), sighting->onset - soft);
    /* Without an onset of its own it takes the anchor's, if that is not a cable's length away. */
    const bool anchored = sighting->anchor.kind != ANCHOR_MARKER ||
                          (isnan(sighting->onset) && sighting->given > start - 3);
    return anchored ? fmin(start, sighting->given) : start;
}

/* A noisy tracker needs more room before the next frame, as does a burst too short to track. So
 * does a marker, which rose somewhere between two samples, and a sync pattern, which a slow and
 * noisy bench shows late. */
static double allowance(const struct framer *framer, const struct sighting *sighting, bool trusted)
{
    const double sample = 1 / framer->demod.nominal;
    double jitter = fmin(fmax(sighting->clock.scatter - 0.03, 0), 0.2);
    if (!sighting->tracked && has_bursts(framer) && sample < 2.0 / 3)
        jitter =
            fmin(CRYSTAL_ERROR * (double)(framer->drive.bursts.longest * framer->demod.nodes), 0.4);
    if (!trusted || sample > 2.0 / 3)
        return jitter;
    if (sighting->anchor.kind == ANCHOR_MARKER)
        return jitter + fmax(sample / 2 - slicer_guard(framer), 0);
    return jitter + (sighting->anchor.kind == ANCHOR_SYNC ? 0.35 : 0);
}

/* With a shared clock and a whole number of samples a node, each keeps its place in the node. */
static bool samples_slide(const struct frame_run *run)
{
    return fabs(remainder(run->timing.node, 1)) * (double)(run->timing.nodes * run->frames) > 0.1;
}

double cut_choose(struct framer *framer, const struct sighting *sighting)
{
    const double edge = sighting->mask.edge, sample = 1 / framer->demod.nominal;
    const bool trusted = isnan(edge) || sighting->anchor.kind == ANCHOR_START;
    const double room = allowance(framer, sighting, trusted);
    const double start = (trusted ? cut_trusted_start : measured_start)(framer, sighting) - room;
    struct node_cut cut = {0, GIVEN_START + room, GIVEN_END + room, edge - start};
    /* The last node keeps a part. */
    const double node_start = cut.edge - floor(cut.edge + 0.2);
    if (!isnan(edge) && sample <= 1.0 / 3 && !samples_slide(&sighting->clock.run)) {
        /* No rise wobbles the mean, so none is left out. The margin at the end stays, since the
         * next edge may fall otherwise in another capture that is given these weights. */
        cut.window_end = node_start + EDGE_END;
        cut.window_start = cut.window_end - (trusted ? GIVEN_STILL : EDGE_END);
    } else if (!isnan(edge) && sample < 2.0 / 3) {
        /* With few samples, a bench that settles is best read where it has, and one that does not
         * by interpolating between two. */
        const bool settles = sighting->mask.tail < 0.25 && sample > 1.0 / 3;
        const double two_samples = EDGE_END - fmin(2 * sample, 1);
        cut.window_end = node_start + EDGE_END;
        cut.window_start = cut.window_end - (trusted   ? GIVEN_END - GIVEN_START
                                             : settles ? EDGE_END - SETTLED_START
                                                       : EDGE_END - fmin(EDGE_START, two_samples));
    } else if (!trusted) {
        cut.window_end = node_start + 1;
        cut.window_start = cut.window_end - 1;
    }
    slicer_set_cut(framer, cut, 0);
    return start;
}

/* The window's width tells whether the cut was made from a start that was given. */
double cut_keep(const struct framer *framer, const struct sighting *sighting)
{
    const struct node_cut *cut = &framer->slicer.cut;
    if (!isnan(sighting->mask.edge - cut->edge))
        return sighting->mask.edge - cut->edge;
    const double width = cut->window_end - cut->window_start;
    const bool given =
        fabs(width - (GIVEN_END - GIVEN_START)) < 1e-3 || fabs(width - GIVEN_STILL) < 1e-3;
    if (!given || sighting->anchor.kind < ANCHOR_MARKER)
        return NAN;
    return cut_trusted_start(framer, sighting) -
           (isnan(cut->edge) ? cut->window_end - GIVEN_END : allowance(framer, sighting, true));
}
