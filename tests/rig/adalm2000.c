#include "adalm2000.h"

#include <glib.h>
#include <math.h>

#include "converter.h"

/* What this unit needs, and the volts for a step of its offset DAC. */
#define TRUE_GAIN 0.6747
#define TRUE_OFFSET 2014
#define OFFSET_STEP 0.002658
/* No source says how far off it is without its gain registers, so this only has to show. */
#define UNSET_REGISTERS 1.2

static bool has_gain_registers(void)
{
    const char *const writes[] = {"0x68 0x5", "0x69 0x1c", "0x6a 0x20"};
    g_autofree char *written = NULL;
    size_t size = 0;
    g_file_get_contents("/sys/bus/registers", &written, &size, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(writes); i++) {
        if (!memmem(written, size, writes[i], strlen(writes[i]) + 1))
            return false;
    }
    return true;
}

static double fabric(const char *name)
{
    return sysfs_number("../../names/m2k-fabric", name, "");
}

struct analogue_output adalm2000_output(const char *dac)
{
    const double filters[] = {1, 1.525879, 1.164153, 1.776357, 1.355253, 1.033976};
    const long decades = lrint(log10(75e6 / sysfs_number(dac, "sampling_frequency", "")));
    const double error = sysfs_number(dac, "calibscale", "") / TRUE_GAIN *
                         (has_gain_registers() ? 1 : UNSET_REGISTERS);
    const double trim = sysfs_number("../../names/ad5625", "out_voltage0_raw", "") - TRUE_OFFSET;
    /* Read last, since a test switches the output off before it spoils the rest. */
    const bool on = fabric("out_voltage0_powerdown") == 0;
    return (struct analogue_output){on, -10.0 / 4095 * filters[CLAMP(decades, 0, 5)] * error,
                                    OFFSET_STEP * trim};
}

bool adalm2000_captures(void)
{
    return fabric("clk_powerdown") == 0 && fabric("in_voltage_powerdown") == 0 &&
           sysfs_number("../../names/m2k-adc-trigger", "streaming", "") == 1;
}

bool adalm2000_plays(const char *dac)
{
    return fabric("clk_powerdown") == 0 && sysfs_number(dac, "dma_sync", "") == 0;
}
