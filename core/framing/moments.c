#include "core/framing/moments.h"

/* By gram = L D L', where L has a unit diagonal. */
void solve_normal_equations(const double *gram, size_t stride, size_t unknowns, double ridge,
                            double *b)
{
    double lower[MAX_UNKNOWNS][MAX_UNKNOWNS], inverse[MAX_UNKNOWNS];
    for (size_t i = 0; i < unknowns; i++) {
        double scaled[MAX_UNKNOWNS], pivot = gram[i * stride + i] * (1 + ridge);
        for (size_t j = 0; j < i; j++) {
            scaled[j] = gram[i * stride + j];
            for (size_t k = 0; k < j; k++)
                scaled[j] -= scaled[k] * lower[j][k];
            lower[i][j] = scaled[j] * inverse[j];
            pivot -= scaled[j] * lower[i][j];
            b[i] -= lower[i][j] * b[j];
        }
        inverse[i] = pivot > 0 ? 1 / pivot : 0;
    }
    for (size_t i = unknowns; i-- > 0;) {
        b[i] *= inverse[i];
        for (size_t j = i + 1; j < unknowns; j++)
            b[i] -= lower[j][i] * b[j];
    }
}
