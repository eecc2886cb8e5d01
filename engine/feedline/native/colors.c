/* Brightness, contrast, saturation and the way to HSV for 8-bit RGB images, with the bytes of tones.py. */

#include <math.h>

#include "kernels.h"

enum { NOTHING, BRIGHTNESS, CONTRAST, SATURATION, TO_HSV, MOST_STEPS = 4 };

/* colors.py lays these out. `source` and `out` may be the same. */
typedef struct {
    int64_t source, out, pixels, is_bgr, steps[MOST_STEPS];
} Recipe;

#ifdef __x86_64__
#include <immintrin.h>
#define VECTORS __attribute__((target("avx2,fma"))) static inline
#define ALL(number) _mm256_set1_epi32(number)

/* Eight pixels, with the compiler's operators on their lanes. */
typedef int32_t Ints __attribute__((vector_size(32)));
typedef struct {
    Ints channels[3];
} Pixels;

VECTORS __m256 floats(Ints values) { return _mm256_cvtepi32_ps((__m256i)values); }
VECTORS Ints rounded(__m256 values) { return (Ints)_mm256_cvtps_epi32(values); }
VECTORS Ints larger(Ints a, Ints b) { return (Ints)_mm256_max_epi32((__m256i)a, (__m256i)b); }
VECTORS Ints smaller(Ints a, Ints b) { return (Ints)_mm256_min_epi32((__m256i)a, (__m256i)b); }
VECTORS Ints times(Ints a, int16_t b) { return (Ints)_mm256_madd_epi16((__m256i)a, ALL(b)); }
VECTORS Ints chosen(Ints is, Ints then, Ints other) {
    return (Ints)_mm256_blendv_epi8((__m256i)other, (__m256i)then, (__m256i)is);
}

VECTORS Pixels load(const uint8_t *in) {
    const Ints first_bytes = (Ints){0, 3, 6, 9, 4, 7, 10, 13} | ~255;
    __m256i bytes = _mm256_loadu2_m128i((const __m128i *)(in + 8), (const __m128i *)in);
    Pixels pixels;
    for (int k = 0; k < 3; k++) pixels.channels[k] = (Ints)_mm256_shuffle_epi8(bytes, (__m256i)(first_bytes + k));
    return pixels;
}

/* It clips to 0-255. */
VECTORS void store(uint8_t *out, Pixels pixels) {
    const __m256i *planes = (const __m256i *)pixels.channels;
    const __m128i order = _mm_setr_epi8(0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11, -1, -1, -1, -1);
    __m256i two = _mm256_packs_epi32(planes[0], planes[1]), third = _mm256_packs_epi32(planes[2], planes[2]);
    __m256i bytes = _mm256_shuffle_epi8(_mm256_packus_epi16(two, third), _mm256_broadcastsi128_si256(order));
    bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 7, 7));
    _mm_storeu_si128((__m128i *)out, _mm256_castsi256_si128(bytes));
    _mm_storel_epi64((__m128i *)(out + 16), _mm256_extracti128_si256(bytes, 1));
}

VECTORS Ints gray(Pixels pixels, int is_bgr) {
    const Ints *c = pixels.channels;
    Ints sum = times(c[0], is_bgr ? 3735 : 9798) + times(c[1], 19235) + times(c[2], is_bgr ? 9798 : 3735);
    return (sum + 16384) >> 15;
}

/* OpenCV multiplies by quotients with 12 bits of fraction. A divisor of 0 only meets a factor of 0. */
VECTORS Pixels to_hsv(Pixels pixels, int32_t turn) {
    Ints r = pixels.channels[0], g = pixels.channels[1], b = pixels.channels[2];
    Ints most = larger(larger(r, g), b), span = most - smaller(smaller(r, g), b);
    Ints angle = chosen(most == r, g - b, chosen(most == g, b - r + 2 * span, r - g + 4 * span));
    Ints hue = (angle * rounded(1048576.f / 6 / floats(larger(span, (Ints)ALL(1)))) + 2048) >> 12;
    Ints saturation = (span * rounded(1044480.f / floats(larger(most, (Ints)ALL(1)))) + 2048) >> 12;
    return (Pixels){{(hue + turn) & 255, saturation, most}};
}

VECTORS void change(int step, const uint8_t *in, uint8_t *out, int64_t count, int is_bgr, double amount,
                    float middle) {
    const __m256 factor = _mm256_set1_ps(amount), rest = _mm256_set1_ps(1 - amount);
    for (int64_t at = 0; at < 3 * count; at += 24) {
        Pixels pixels = load(in + at);
        Ints *c = pixels.channels;
        if (step == TO_HSV) pixels = to_hsv(pixels, amount);
        else if (step == SATURATION) {
            __m256 share = floats(gray(pixels, is_bgr)) * rest;
            for (int k = 0; k < 3; k++) c[k] = rounded(_mm256_fmadd_ps(floats(c[k]), factor, share));
        } else
            for (int k = 0; k < 3; k++) c[k] = rounded((floats(c[k]) - middle) * factor + middle);
        store(out + at, pixels);
    }
}

VECTORS int64_t gray_sum(const uint8_t *in, int64_t count, int is_bgr) {
    int64_t sum = 0;
    for (int64_t at = 0; at < 3 * count;) {
        Ints parts = {0};
        for (int n = 0; n < 1 << 20 && at < 3 * count; n++, at += 24) parts += gray(load(in + at), is_bgr);
        for (int k = 0; k < 8; k++) sum += parts[k];
    }
    return sum;
}

VECTORS int adjust(const Recipe *recipe, const double *amounts) {
    const uint8_t *in = (const uint8_t *)recipe->source;
    uint8_t *out = (uint8_t *)recipe->out;
    const int64_t count = recipe->pixels, whole = count / 8 * 8, is_bgr = recipe->is_bgr;
    for (int n = 0; n < MOST_STEPS && recipe->steps[n] != NOTHING; n++, in = out) {
        uint8_t last[24] = {0};
        memcpy(last, in + 3 * whole, 3 * (count - whole));
        int64_t step = recipe->steps[n];
        int64_t sum = step == CONTRAST ? gray_sum(in, whole, is_bgr) + gray_sum(last, 8, is_bgr) : 0;
        /* Products must fit 32 bits. A mean that ends in a half is rounded as OpenCV's division has it. */
        if (!(fabs(amounts[n]) <= 1 << 22) || 2 * (sum % count) == count) return 0;
        float middle = (2 * sum + count) / (2 * count);
        change(step, in, out, whole, is_bgr, amounts[n], middle);
        change(step, last, last, 8, is_bgr, amounts[n], middle);
        memcpy(out + 3 * whole, last, 3 * (count - whole));
    }
    return 1;
}

static int can_adjust(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
#else
static int can_adjust(void) { return 0; }
static int adjust(const Recipe *recipe, const double *amounts) { return 0; }
#endif

/* `done` gets a 0 for each image that is left to the plain path. */
EXPORT void adjust_each(const Recipe *recipes, const double *amounts, int64_t count, uint8_t *done) {
    for (int64_t n = 0; n < count; n++) done[n] = can_adjust() && adjust(recipes + n, amounts + MOST_STEPS * n);
}
