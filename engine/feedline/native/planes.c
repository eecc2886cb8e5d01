/* Looking up 8-bit RGB pixels in a table of 4-byte values for each channel, into a plane for each channel. */

#include "kernels.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

static void look_up(const uint8_t *values, int64_t count, const int32_t *table, int32_t *plane) {
    int64_t n = 0;
#ifdef __x86_64__
    /* A batch is far larger than the cache, so it is written past it. That spares reading it first. */
    for (; (uintptr_t)(plane + n) % 16 && n < count; n++) plane[n] = table[values[3 * n]];
    for (; n + 4 <= count; n += 4) {
        const uint8_t *four = values + 3 * n;
        _mm_stream_si128((__m128i *)(plane + n),
                         _mm_setr_epi32(table[four[0]], table[four[3]], table[four[6]], table[four[9]]));
    }
    _mm_sfence();
#endif
    for (; n < count; n++) plane[n] = table[values[3 * n]];
}

EXPORT void look_up_planes(const int64_t *images, int64_t count, int64_t pixels, const int32_t *tables,
                           int32_t *out) {
    for (int64_t plane = 0; plane < 3 * count; plane++)
        look_up((const uint8_t *)images[plane / 3] + plane % 3, pixels, tables + 256 * (plane % 3),
                out + plane * pixels);
}
