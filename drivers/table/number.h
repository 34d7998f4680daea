/* Decimal text to the nearest double, whatever the locale. strtod() alone would be most of the time
 * that a text file takes. */
#pragma once

#include "core/basics.h"

/* digits * 10^exponent by long division, if the exponent is negative and not too much so. */
bool number_divide(uint64_t digits, int exponent, double *value);
/* For any other well-formed number. */
double number_parse_slowly(const char *start, const char *end);

/* digits * 10^exponent, where that is quick to round correctly. */
static inline bool number_scale(uint64_t digits, int exponent, double *value)
{
    static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                           1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                           1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (digits > UINT64_C(1) << 53 || exponent < -22 || exponent > 22)
        return number_divide(digits, exponent, value);
    /* Both factors are exact as doubles, so there is one rounding. */
    const double exact = (double)(int64_t)digits;
    *value = exponent <= 0 ? exact / powers_of_ten[-exponent] : exact * powers_of_ten[exponent];
    return true;
}

static inline const char *number_digits(const char *text, uint64_t *value)
{
    for (unsigned digit; (digit = (unsigned char)*text - '0') < 10; text++)
        *value = *value * 10 + digit;
    return text;
}

static inline const char *number_exponent(const char *text, int *exponent)
{
    const char *start = text + 1 + (text[1] == '-' || text[1] == '+');
    uint64_t size = 0;
    const char *end = number_digits(start, &size);
    if (end == start)
        return text;
    const int bounded = end - start > 5 ? 99999 : (int)size;
    *exponent += text[1] == '-' ? -bounded : bounded;
    return end;
}

/* Returns the end of the number that starts at `text`, or NULL if none does. Something that is no
 * part of a number must follow it. */
static inline const char *number_parse(const char *text, char decimal_mark, double *value)
{
    const bool negative = *text == '-';
    const char *start = text + (negative | (*text == '+'));
    uint64_t digits = 0;
    const char *end = number_digits(start, &digits);
    ptrdiff_t count = end - start;
    int exponent = 0;
    if (*end == decimal_mark) {
        const char *fraction = end + 1;
        end = number_digits(fraction, &digits);
        count += end - fraction;
        exponent = (int)(fraction - end);
    }
    if (count == 0)
        return NULL;
    if ((*end | 0x20) == 'e')
        end = number_exponent(end, &exponent);
    for (const char *c = start; count > 19 && (*c == '0' || *c == decimal_mark); c++)
        count -= *c == '0';
    double magnitude;
    if (exponent == 0 && count < 19)
        magnitude = (double)(int64_t)digits;
    else if (count > 19 || !number_scale(digits, exponent, &magnitude))
        magnitude = number_parse_slowly(start, end);
    *value = __builtin_copysign(magnitude, -(int)negative); /* signs are too random for a branch */
    return end;
}
