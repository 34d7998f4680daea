/* iio_echo URI COUNT: the least that a loop can do. It reads one scan of the rig's ADC and writes
 * the first value to the DAC. */
#include <iio.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **arguments)
{
    struct iio_context *context = count == 3 ? iio_create_context_from_uri(arguments[1]) : NULL;
    if (!context)
        return 1;
    struct iio_device *adc = iio_context_find_device(context, "adc");
    struct iio_device *dac = iio_context_find_device(context, "dac");
    for (unsigned i = 0; i < iio_device_get_channels_count(adc); i++)
        iio_channel_enable(iio_device_get_channel(adc, i));
    iio_channel_enable(iio_device_get_channel(dac, 0));
    iio_device_set_kernel_buffers_count(adc, 1024);
    struct iio_buffer *out = iio_device_create_buffer(dac, 1, false);
    struct iio_buffer *in = iio_device_create_buffer(adc, 1, false);
    if (!in || !out)
        return 1;
    for (long left = atol(arguments[2]); left > 0; left--) {
        if (iio_buffer_refill(in) < 0)
            return 1;
        memcpy(iio_buffer_start(out), iio_buffer_start(in), 2);
        if (iio_buffer_push(out) < 0)
            return 1;
    }
    iio_buffer_destroy(in);
    iio_buffer_destroy(out);
    iio_context_destroy(context);
    return 0;
}
