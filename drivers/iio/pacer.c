#include "drivers/iio/pacer.h"

#include <math.h>

void pacer_start(struct pacer *pacer, struct connection *connection)
{
    const struct iio_plan *plan = &connection->plan;
    const bool traced = connection->config->drive.given;
    *pacer = (struct pacer){
        .dac = &connection->dac,
        .lead = plan->lead,
        /* A transfer can end inside a frame of a trace. */
        .patience = traced && connection->config->feedback.given ? 1.5 : 0,
        .unanswered = INFINITY,
    };
}

void pacer_consume(struct pacer *pacer, double frames)
{
    pacer->ahead -= frames;
    pacer->unanswered += frames;
}

static void set_outputs(const struct pacer *pacer, const struct feedback_config *feedback,
                        const struct response *response)
{
    struct dac *dac = pacer->dac;
    const uint64_t first_row = dac->next_frame - pacer->lead - response->first;
    for (size_t frame = 0; frame < dac->prepared; frame++) {
        const uint64_t row = first_row + frame; /* wraps round for frames before the response */
        if (row < response->count) {
            const double output = response->outputs[row * response->columns];
            dac_set_output(dac, frame, (float)(feedback->offset + feedback->gain * output));
        }
    }
}

static bool write_until(struct pacer *pacer, uint64_t end, struct pacer_signal signal,
                        const struct response *response, struct error *error)
{
    struct dac *dac = pacer->dac;
    while (dac->next_frame < end) {
        const size_t frames = min_count(end - dac->next_frame, dac->block);
        dac_prepare(dac, frames, signal.waveform, signal.task);
        if (response && signal.feedback && signal.feedback->channel)
            set_outputs(pacer, signal.feedback, response);
        if (!dac_push(dac, error))
            return false;
        pacer->ahead += (double)frames;
    }
    return true;
}

bool pacer_top_up(struct pacer *pacer, struct pacer_signal signal, struct error *error)
{
    if (pacer->unanswered <= pacer->patience || pacer->ahead > (double)pacer->lead - 1)
        return true;
    /* After a loss the DAC has long run dry, and there is no catching up. */
    pacer->ahead = fmax(pacer->ahead, 0);
    const uint64_t frames = (uint64_t)((double)pacer->lead - pacer->ahead + 1e-6);
    return write_until(pacer, pacer->dac->next_frame + frames, signal, NULL, error);
}

bool pacer_respond(struct pacer *pacer, struct pacer_signal signal, const struct response *response,
                   struct error *error)
{
    struct dac *dac = pacer->dac;
    const uint64_t answered = response->first + response->count;
    if (dac->drive_columns == 0) /* then nothing ties the DAC's frames to the ADC's */
        dac->next_frame = response->first + pacer->lead;
    else if (response->unlocked || answered > dac->next_frame)
        return true;
    pacer->ahead = (double)(dac->next_frame - response->first) - (double)response->count;
    pacer->unanswered = 0;
    return write_until(pacer, answered + pacer->lead, signal, response, error);
}
