#include "core/readout/moments.h"

#include <math.h>

/* The pairwise update of Chan, Golub and LeVeque. */
void moments_merge(struct moments *moments, const struct moments *more)
{
    if (!more->frames)
        return;
    const double share = (double)more->frames / (double)(moments->frames + more->frames);
    const double weight = share * (double)moments->frames;
    const double output_shift = more->output_mean - moments->output_mean;
    const double target_shift = more->target_mean - moments->target_mean;
    moments->frames += more->frames;
    moments->errors += more->errors;
    moments->squared_error += more->squared_error;
    moments->output_mean += share * output_shift;
    moments->target_mean += share * target_shift;
    moments->output_spread += more->output_spread + weight * output_shift * output_shift;
    moments->target_spread += more->target_spread + weight * target_shift * target_shift;
    moments->joint_spread += more->joint_spread + weight * output_shift * target_shift;
}

struct figures moments_figures(const struct moments *each, size_t targets, bool symbols)
{
    uint64_t errors = 0;
    double nmse = 0, capacity = 0, varying = 0;
    for (const struct moments *one = each; one < each + targets; one++) {
        errors += one->errors;
        if (one->target_spread <= 0)
            continue;
        varying++;
        nmse += one->squared_error / one->target_spread;
        if (one->output_spread > 0)
            capacity +=
                one->joint_spread / one->output_spread * one->joint_spread / one->target_spread;
    }
    const uint64_t count = symbols ? each->frames * targets : 0;
    return (struct figures){
        .frames = each->frames,
        .errors = symbols ? errors : COUNT_UNSET,
        .symbols = count,
        .ser = count ? (double)errors / (double)count : NAN,
        .nmse = varying > 0 ? nmse / varying : NAN,
        .capacity = varying > 0 ? capacity : NAN,
    };
}
