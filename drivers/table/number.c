/* strtod() alone would be most of the time that a text file takes. */
#include "drivers/table/number.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define MAX_NUMBER_LENGTH 1100 /* the exact expansion of any double fits */

#ifdef __SIZEOF_INT128__
#define MAX_PLACES 27 /* 5^27 is the last power to fit 63 bits */

static uint64_t power_of_five(int exponent)
{
    static const uint64_t small[] = {1, 5, 25, 125, 625, 3125, 15625, 78125, 390625, 1953125};
    return small[exponent / 3] * small[(exponent + 1) / 3] * small[(exponent + 2) / 3];
}

/* digits / 5^places / 2^places. The quotient has 62 or 63 bits, and its last says whether anything
 * remained, so converting it rounds as the exact value would. */
static double divide_exactly(uint64_t digits, int places)
{
    const uint64_t divisor = power_of_five(places);
    const int shift = 62 + __builtin_clzll(digits) - __builtin_clzll(divisor);
    const unsigned __int128 dividend = (unsigned __int128)digits << shift;
    const uint64_t quotient = (uint64_t)(dividend / divisor);
    const bool remainder = quotient * divisor != (uint64_t)dividend;
    const union {
        uint64_t bits;
        double value;
    } scale = {(uint64_t)(1023 - shift - places) << 52};
    return (double)(int64_t)(quotient | remainder) * scale.value;
}
#endif

bool number_divide(uint64_t digits, int exponent, double *value)
{
#ifdef __SIZEOF_INT128__
    if (digits && exponent < 0 && exponent >= -MAX_PLACES) {
        *value = divide_exactly(digits, -exponent);
        return true;
    }
#endif
    return false;
}

double number_parse_slowly(const char *start, const char *end)
{
    char copy[MAX_NUMBER_LENGTH + 1];
    const size_t length = (size_t)(end - start);
    if (length > MAX_NUMBER_LENGTH)
        return NAN;
    memcpy(copy, start, length);
    copy[length] = '\0';
    return g_ascii_strtod(g_strdelimit(copy, ",", '.'), NULL);
}
