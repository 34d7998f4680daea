/* The bench's response to one node of the drive, by deconvolution. A plain correlation would not
 * tell the direct path from a strong echo, or from a side lobe of the mask. */
#pragma once

#include "core/framing/gauge.h"
#include "core/framing/spectrum.h"

struct response_meter {
    struct spectrum spectrum;
    size_t frames;
    float *inputs;
    float *response; /* at every half node, for some frames either way */
};

void response_meter_init(struct response_meter *meter, size_t nodes, size_t max_frames);
void response_meter_release(struct response_meter *meter);

/* Given `frames` frames whose position is nearly right, moves `timing` to where the direct path
 * rises. False if the response has no such edge: the trace was not made with this mask. */
REALTIME bool response_find_edge(struct response_meter *meter, struct gauge *gauge,
                                 struct timing *timing, size_t frames);
