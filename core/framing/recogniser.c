#include "core/framing/recogniser.h"

#include <math.h>
#include <string.h>

#include "core/framing/regression.h"
#include "core/memory.h"

#define PIECE_FRAMES 16
#define RIVALS 24
#define LEARNING_FRAMES 1024 /* also the most between two fits */
#define ALIKE 4 /* squared errors of a reading, within which inputs count as the same */
#define GROSS 5 /* times the worst misfit so far */

/* Logarithms of odds. Doubt is weighed after each piece of a run of any length, but only once at
 * its end. */
#define PROOF 9
#define REFUTATION 20
#define DOUBT_AT_THE_END 5
#define FORGIVEN 60 /* by a proof, as the time that it took to learn */

/* The terms are 1 and some states, and then the features that are read from those: polynomials of
 * a few mixtures of the inputs, since a bench may hide the inputs themselves. Few nodes cannot tell
 * an input from its echoes, so the states of earlier frames fill the terms that are left. */
enum {
    MIXTURES = 4,
    FEATURES = 8,
    READ_TERMS = 24,
    TERMS = READ_TERMS + FEATURES
};

struct piece {
    size_t frames;
    float features[PIECE_FRAMES][FEATURES];
};

/* How well each feature is read. Weights are inverse variances, and a gain is their ratio. The best
 * so far say which inputs should be told apart, so that a response cannot fade unnoticed. */
struct readings {
    float model[READ_TERMS][FEATURES], mean[FEATURES];
    float weight[FEATURES], prior_weight[FEATURES], best_weight[FEATURES];
    double errors[FEATURES], most_variance[FEATURES], best_gain[FEATURES];
};

struct tally {
    double proof, doubt;
    double won, judged; /* pieces, since the proof began */
    double worst_misfit;
    int64_t doubts_from;
};

struct recogniser {
    const struct framing_kernels *kernels;
    bool ordered;
    size_t inputs, mixed, states, nodes[READ_TERMS - 1];
    int64_t position, piece_position;
    size_t frames, fitted_at, fits;
    float recent[READ_TERMS], origin[TERMS], sums[TERMS][TERMS];
    struct readings readings;
    struct piece pieces[RIVALS + 1]; /* a ring */
    size_t latest;
    float lead[RIVALS + 1][FEATURES], distance[RIVALS + 1][FEATURES]; /* of it, from each */
    double misfit; /* its squared errors, over the usual ones */
    struct tally tally;
    float mixtures[]; /* [inputs][MIXTURES] */
};

struct recogniser *recogniser_new(const struct drive *drive, const struct task *task, bool ordered)
{
    struct recogniser *self =
        memory_new(1, sizeof *self + drive->inputs * MIXTURES * sizeof *self->mixtures);
    *self = (struct recogniser){SIMD_PICK(framing_kernels),
                                ordered,
                                drive->inputs,
                                min_count(drive->inputs, MIXTURES),
                                min_count(drive->nodes, READ_TERMS - 1),
                                .position = -1};
    for (size_t i = 0; i < self->states; i++)
        self->nodes[i] = (2 * i + 1) * drive->nodes / (2 * self->states);
    const float peak = fmaxf(fmaxf(fabsf(task->input_min), fabsf(task->input_max)), 1e-30F);
    /* Of many inputs, the drive's levels at nodes that are read show best. */
    for (size_t input = 0; input < drive->inputs; input++) {
        for (size_t k = 0; k < MIXTURES; k++)
            self->mixtures[input * MIXTURES + k] =
                drive->inputs <= MIXTURES
                    ? (input == k) / peak
                    : drive->weights[input * drive->nodes +
                                     self->nodes[(2 * k + 1) * self->states / (2 * MIXTURES)]] /
                          drive->clamp;
    }
    return self;
}

void recogniser_follow(struct recogniser *self, const struct recogniser *before)
{
    self->tally = before->tally;
}

/* The errors are those of frames that the last fit had not seen, so a reading that is no better
 * than the mean gets no more weight than that. */
static void weigh_readings(struct recogniser *self)
{
    struct readings *readings = &self->readings;
    for (size_t k = 0; k < FEATURES; k++) {
        const float *sums = self->sums[READ_TERMS + k];
        const double count = self->sums[0][0], mean = sums[0] / count;
        const double variance = sums[READ_TERMS + k] / count - mean * mean;
        const double error = readings->errors[k] / (double)(self->frames - self->fitted_at);
        readings->errors[k] = 0;
        if (self->fits == 0 || !(variance > 1e-30))
            continue;
        const double gain = fmax(variance / fmax(error, 1e-5 * variance), 1);
        readings->best_gain[k] = fmax(readings->best_gain[k], gain);
        readings->most_variance[k] = fmax(readings->most_variance[k], variance);
        readings->mean[k] = (float)mean;
        readings->weight[k] = gain > 1 ? (float)(gain / variance) : 0;
        readings->prior_weight[k] = gain > 1 ? (float)(1 / variance) : 0;
        readings->best_weight[k] =
            (float)((readings->best_gain[k] - (k >= self->mixed)) / readings->most_variance[k]);
    }
}

/* Early fits have few frames for their unknowns, and so a larger ridge. Old frames fade. */
static void fit(struct recogniser *self)
{
    weigh_readings(self);
    const double count = self->sums[0][0];
    double gram[TERMS][READ_TERMS];
    for (size_t i = 1; i < TERMS; i++) {
        for (size_t j = 1; j < READ_TERMS; j++)
            gram[i][j] = self->sums[i][j] - (double)self->sums[i][0] * self->sums[j][0] / count;
    }
    for (size_t k = 0; k < FEATURES; k++) {
        double *model = gram[READ_TERMS + k];
        solve_normal_equations(&gram[1][1], READ_TERMS, READ_TERMS - 1, 1 / count, model + 1);
        model[0] = self->sums[READ_TERMS + k][0] / count;
        for (size_t i = 1; i < READ_TERMS; i++)
            model[0] -= model[i] * self->sums[i][0] / count;
        for (size_t i = 0; i < READ_TERMS; i++)
            self->readings.model[i][k] = (float)model[i];
    }
    for (size_t i = 0; count > LEARNING_FRAMES && i < TERMS * TERMS; i++)
        self->sums[i / TERMS][i % TERMS] /= 2;
    self->fitted_at = self->frames;
    self->fits++;
}

static bool is_proven(const struct tally *tally)
{
    return tally->proof > PROOF;
}

/* Inputs that do not belong to the states win with the chance `luck`. Those that do also win the
 * usual share of the other pieces, which is low on a noisy bench. Each sum is of the odds between
 * the two. */
static void count_piece(struct tally *tally, bool won, double luck, int64_t position)
{
    const bool proven = is_proven(tally);
    const double usual =
        proven ? fmax(0.25, fmin((tally->won + 0.5) / (tally->judged + 1), 0.99)) : 0.8;
    const double odds = log(1 - usual + (won ? usual / luck : 0));
    tally->doubts_from = tally->doubt > 0 ? tally->doubts_from : position;
    tally->doubt = fmax(tally->doubt - odds, 0);
    if (proven) {
        tally->won += won;
        tally->judged++;
        return;
    }
    tally->proof = fmax(tally->proof + odds, 0);
    tally->won = tally->proof > 0 ? tally->won + won : 0;
    tally->judged = tally->proof > 0 ? tally->judged + 1 : 0;
    tally->doubt = fmax(tally->doubt - (is_proven(tally) ? FORGIVEN : 0), 0);
}

/* A false marker may spoil just one burst, which is too few for the odds. But a quiet bench leaves
 * no doubt about it: its readings are suddenly little better than a guess. */
static void weigh_misfit(struct recogniser *self, bool won)
{
    struct tally *tally = &self->tally;
    const double misfit = self->misfit / (double)self->pieces[self->latest].frames;
    double guess = 0;
    for (size_t k = 0; k < FEATURES; k++)
        guess += self->readings.weight[k] * self->readings.most_variance[k];
    if (!won && !self->ordered && is_proven(tally) &&
        misfit > fmax(GROSS * tally->worst_misfit, guess / 2))
        tally->doubt += REFUTATION;
    tally->worst_misfit = fmax(tally->worst_misfit, misfit);
}

static void end_piece(struct recogniser *self)
{
    size_t candidates = 0, alike = 0;
    bool won = true;
    for (size_t i = 0; i <= RIVALS; i++) {
        float lead = 0, distance = 0;
        for (size_t k = 0; k < FEATURES; k++) {
            lead += self->lead[i][k];
            distance += self->distance[i][k];
        }
        candidates += self->pieces[i].frames > 0;
        alike += self->pieces[i].frames > 0 && distance <= ALIKE;
        won &= distance <= ALIKE || lead > 0;
    }
    if (alike < candidates)
        count_piece(&self->tally, won, (double)alike / (double)candidates, self->piece_position);
    weigh_misfit(self, won);
    if (self->frames - self->fitted_at >=
        max_count(PIECE_FRAMES, min_count(self->frames / 4, LEARNING_FRAMES)))
        fit(self);
    self->latest = (self->latest + 1) % (RIVALS + 1);
    self->pieces[self->latest].frames = 0;
    self->misfit = 0;
    memset(self->lead, 0, sizeof self->lead);
    memset(self->distance, 0, sizeof self->distance);
}

/* A candidate's score is how much likelier the readings make its features, as twice the logarithm.
 * The difference of two scores has the difference of the features as a factor. */
static void compare(struct recogniser *self, const float terms[TERMS])
{
    struct readings *readings = &self->readings;
    const float *own = terms + READ_TERMS;
    float read[FEATURES] = {0};
    for (size_t i = 0; i < READ_TERMS; i++) {
        for (size_t k = 0; k < FEATURES; k++)
            read[k] += readings->model[i][k] * terms[i];
    }
    for (size_t k = 0; k < FEATURES; k++) {
        const double error = (double)(read[k] - own[k]) * (read[k] - own[k]);
        readings->errors[k] += error;
        self->misfit += error * readings->weight[k];
    }
    const size_t frame = self->pieces[self->latest].frames++;
    memcpy(self->pieces[self->latest].features[frame], own, FEATURES * sizeof *own);
    for (size_t i = 0; i <= RIVALS; i++) {
        const float *rival = self->pieces[i].features[frame];
        for (size_t k = 0; frame < self->pieces[i].frames && k < FEATURES; k++) {
            const float apart = rival[k] - own[k], middle = own[k] + apart / 2;
            self->lead[i][k] += apart * (readings->weight[k] * (middle - read[k]) -
                                         readings->prior_weight[k] * (middle - readings->mean[k]));
            self->distance[i][k] += apart * apart * readings->best_weight[k];
        }
    }
}

/* Chebyshev's polynomials, of rising degree. */
static void list_features(const struct recogniser *self, const float *inputs, float *features)
{
    const size_t mixed = self->mixed;
    float levels[MIXTURES] = {0};
    for (size_t input = 0; input < self->inputs; input++) {
        for (size_t k = 0; k < MIXTURES; k++)
            levels[k] += self->mixtures[input * MIXTURES + k] * inputs[input];
    }
    for (size_t k = 0; k < mixed; k++) {
        const float level = fmaxf(-1, fminf(levels[k], 1));
        features[k] = level;
        for (size_t i = k + mixed; i < FEATURES; i += mixed)
            features[i] =
                2 * level * features[i - mixed] - (i < 2 * mixed ? 1 : features[i - 2 * mixed]);
    }
}

enum recognition recogniser_add(struct recogniser *self, int64_t position, bool fresh,
                                const float *inputs, const float *states)
{
    if (position <= self->position)
        return RECOGNISED;
    const size_t held = self->pieces[self->latest].frames;
    if (held == PIECE_FRAMES || (fresh && held > 0))
        end_piece(self);
    self->position = position;
    self->piece_position = self->pieces[self->latest].frames ? self->piece_position : position;

    float terms[TERMS] = {0};
    for (size_t i = 1; i < READ_TERMS; i++)
        terms[i] = i <= self->states ? states[self->nodes[i - 1]]
                                     : (self->frames ? self->recent : terms)[i - self->states];
    memcpy(self->recent, terms, sizeof self->recent);
    list_features(self, inputs, terms + READ_TERMS);
    if (self->frames++ == 0) /* an offset would swamp single precision */
        memcpy(self->origin, terms, sizeof terms);
    for (size_t i = 0; i < TERMS; i++)
        terms[i] = i ? terms[i] - self->origin[i] : 1;
    compare(self, terms);
    self->kernels->add_scaled(terms, TERMS, terms, TERMS, self->sums[0], TERMS);

    if (self->tally.doubt < REFUTATION)
        return RECOGNISED;
    return is_proven(&self->tally)          ? UNRECOGNISED
           : self->frames > LEARNING_FRAMES ? UNPROVEN
                                            : RECOGNISED;
}

enum recognition recogniser_finish(struct recogniser *self)
{
    if (self->pieces[self->latest].frames > 0)
        end_piece(self);
    const bool doubted = self->tally.doubt > DOUBT_AT_THE_END;
    if (is_proven(&self->tally))
        return doubted && !self->ordered ? UNRECOGNISED : RECOGNISED;
    return doubted || (!self->ordered && self->frames > 0) ? UNPROVEN : RECOGNISED;
}

int64_t recogniser_doubts_from(const struct recogniser *self)
{
    return self->tally.doubts_from;
}
