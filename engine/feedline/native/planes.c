/* Looking up 8-bit RGB pixels in a table of 4-byte values for each channel, into a plane for each channel.

A batch is far larger than the cache, so it is written past it. That spares reading it first.
*/

#include "kernels.h"

/* Each function goes on from pixel `n`, and gives the first that it has left. */

static int64_t
by_ones(const uint8_t *rgb, int64_t n, int64_t end, int channel, const int32_t *table, int32_t *out) {
    for (; n < end; n++) out[n] = table[rgb[3 * n + channel]];
    return n;
}

#ifdef __x86_64__
#include <immintrin.h>

/* The table fits in registers. Five bits of a value choose within each eighth of it, and three among those. */
__attribute__((target("avx512f,avx512bw"))) static int64_t
by_sixteens(const uint8_t *rgb, int64_t n, int64_t end, int channel, const int32_t *table, int32_t *out) {
    const __m512i spread = _mm512_setr_epi32(0, 1, 2, 0, 3, 4, 5, 0, 6, 7, 8, 0, 9, 10, 11, 0);
    const __m512i bytes = _mm512_set4_epi32(9 + channel, 6 + channel, 3 + channel, channel);
    __m512i entries[16], found[8];
    for (int k = 0; k < 16; k++) entries[k] = _mm512_loadu_si512(table + 16 * k);
    for (; n + 16 <= end; n += 16) {
        __m512i pixels = _mm512_permutexvar_epi32(spread, _mm512_maskz_loadu_epi32(0xFFF, rgb + 3 * n));
        __m512i values = _mm512_shuffle_epi8(pixels, bytes);
        for (int k = 0; k < 8; k++)
            found[k] = _mm512_permutex2var_epi32(entries[2 * k], values, entries[2 * k + 1]);
        for (int half = 4; half; half /= 2) {
            __mmask16 is_upper = _mm512_test_epi32_mask(values, _mm512_set1_epi32(32 * half));
            for (int k = 0; k < half; k++) found[k] = _mm512_mask_mov_epi32(found[k], is_upper, found[k + half]);
        }
        _mm512_stream_si512((__m512i *)(out + n), found[0]);
    }
    return n;
}

static int64_t
by_vectors(const uint8_t *rgb, int64_t n, int64_t end, int channel, const int32_t *table, int32_t *out) {
    if (__builtin_cpu_supports("avx512bw")) n = by_sixteens(rgb, n, end, channel, table, out);
    for (; n + 4 <= end; n += 4) {
        const uint8_t *four = rgb + 3 * n + channel;
        _mm_stream_si128((__m128i *)(out + n),
                         _mm_setr_epi32(table[four[0]], table[four[3]], table[four[6]], table[four[9]]));
    }
    return n;
}
#else
#define by_vectors by_ones
#define _mm_sfence()
#endif

EXPORT void look_up_planes(const int64_t *images, int64_t count, int64_t pixels, const int32_t *tables,
                           int32_t *plane) {
    for (int64_t k = 0; k < 3 * count; k++, plane += pixels) {
        const uint8_t *image = (const uint8_t *)images[k / 3];
        const int32_t *table = tables + 256 * (k % 3);
        int64_t unaligned = -(uintptr_t)plane % 64 / 4;
        int64_t n = by_ones(image, 0, unaligned < pixels ? unaligned : pixels, k % 3, table, plane);
        by_ones(image, by_vectors(image, n, pixels, k % 3, table, plane), pixels, k % 3, table, plane);
    }
    _mm_sfence();
}
