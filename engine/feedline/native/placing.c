/* Cutting, scaling and mirroring 8-bit RGB images a row at a time, with the bytes of OpenCV and Pillow.

Both libraries scale across and then down, with weights in fixed point. So does this, keeping only as many
scaled rows as one row of the result is made from.
*/

#include <math.h>

#include "kernels.h"

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
    return value < low ? low : value > high ? high : value;
}

static void reverse(const uint8_t *line, int64_t width, uint8_t *out) {
    for (; width > 1; width--, out += 3) memcpy(out, line + 3 * (width - 1), 4); /* one move, unlike 3 bytes */
    memcpy(out, line, 3);
}

static int copy(const Job *job, Rows *rows) {
    int64_t left = job->region.left + job->window.left, bytes = 3 * job->window.width, width;
    left -= rows->start(rows, left, left + job->window.width, &width);
    uint8_t *line = rows->memory = malloc(3 * width + 1);
    if (!line) return 0;
    for (int64_t y = 0; y < job->window.height; y++) {
        rows->row(rows, job->region.top + job->window.top + y, line);
        uint8_t *out = (uint8_t *)job->out + y * bytes;
        if (job->mirror) reverse(line + 3 * left, job->window.width, out);
        else memcpy(out, line + 3 * left, bytes);
    }
    return 1;
}

#ifdef __x86_64__
#include <immintrin.h>
#define AVX2 __attribute__((target("avx2")))
#define LOAD(address) _mm256_loadu_si256((const __m256i *)(address))
#define STORE(address, value) _mm256_storeu_si256((__m256i *)(address), value)
#define BOTH_HALVES(...) _mm256_setr_epi8(__VA_ARGS__, __VA_ARGS__)
/* The red, green and blue of the pixels at byte `at` and after it, paired up as 16-bit numbers. */
#define PAIRED(at) BOTH_HALVES(at, -1, at + 3, -1, at + 1, -1, at + 4, -1, at + 2, -1, at + 5, -1, -1, -1, -1, -1)

static int can_scale(void) { return __builtin_cpu_supports("avx2") != 0; }

/* How one pixel of the result is made from `count` in a row or column of the source. */
typedef struct {
    int64_t first, count;
} Span;

/* OpenCV's weights have 11 bits. It drops a neighbour that is beside the image, but repeats an edge row. */
static Span linear_weights(int64_t at, int64_t source, int64_t scaled, int is_across, int16_t *weights) {
    float centre = (float)((at + 0.5) * (1 / ((double)scaled / source)) - 0.5);
    int64_t first = (int64_t)floorf(centre);
    float part = centre - first;
    if (is_across && (first < 0 || first >= source - 1)) part = 0, first = clamp(first, 0, source - 1);
    weights[0] = (int16_t)lrintf((1 - part) * 2048);
    weights[1] = (int16_t)lrintf(part * 2048);
    return (Span){first, 2};
}

static double cubic(double distance) {
    double x = fabs(distance);
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

/* Pillow's weights have 22 bits, too many for one multiplication: four low parts, then their high parts. */
static Span cubic_weights(int64_t at, int64_t source, int64_t scaled, int64_t taps, int16_t *weights) {
    double scale = (double)source / scaled, stretch = scale < 1 ? 1 : scale, shrink = 1 / stretch;
    double centre = (at + 0.5) * scale, total = 0;
    int64_t first = clamp((int64_t)(centre - 2 * stretch + 0.5), 0, source);
    int64_t count = clamp((int64_t)(centre + 2 * stretch + 0.5), 0, source) - first;
    count = clamp(count, 0, taps); /* rounding can add one more, whose weight is 0 */
    for (int64_t k = 0; k < count; k++) total += cubic((first + k - centre + 0.5) * shrink);
    for (int64_t k = 0; k < taps; k++) {
        double share = k < count ? cubic((first + k - centre + 0.5) * shrink) / total : 0;
        int32_t fixed = (int32_t)(share * (1 << 22) + (share < 0 ? -0.5 : 0.5));
        weights[k / 4 * 8 + k % 4] = fixed & 2047;
        weights[k / 4 * 8 + k % 4 + 4] = fixed >> 11;
    }
    return (Span){first, count};
}

/* Scaled rows have four values a pixel: of 16 bits for LINEAR, and of 8 for PILLOW_CUBIC. */

AVX2 static void linear_across(const uint8_t *line, const int64_t *offsets, const int16_t *weights, int64_t width,
                               uint8_t *out) {
    for (int64_t x = 0; x < width; x += 4) {
        int64_t pairs[4];
        for (int k = 0; k < 4; k++) memcpy(pairs + k, line + offsets[x + k], 8);
        __m256i pixels = _mm256_setr_epi64x(pairs[0], pairs[1], pairs[2], pairs[3]);
        __m256i four = _mm256_cvtepu32_epi64(_mm_loadu_si128((const __m128i *)(weights + 2 * x)));
        __m256i even = _mm256_madd_epi16(_mm256_shuffle_epi8(pixels, PAIRED(0)), _mm256_shuffle_epi32(four, 0));
        __m256i odd = _mm256_madd_epi16(_mm256_shuffle_epi8(pixels, PAIRED(8)), _mm256_shuffle_epi32(four, 0xAA));
        STORE(out + 8 * x, _mm256_packs_epi32(_mm256_srai_epi32(even, 4), _mm256_srai_epi32(odd, 4)));
    }
}

/* Writes eight pixels without their fourth values, and four bytes after them. */
AVX2 static void store_rgb(uint8_t *out, __m256i pixels) {
    pixels = _mm256_shuffle_epi8(pixels, BOTH_HALVES(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1));
    _mm_storeu_si128((__m128i *)out, _mm256_castsi256_si128(pixels));
    _mm_storeu_si128((__m128i *)(out + 12), _mm256_extracti128_si256(pixels, 1));
}

AVX2 static void linear_down(const uint8_t **rows, const int16_t *weights, int64_t width, uint8_t *out) {
    const uint8_t *above = rows[0], *below = rows[1];
    __m256i upper = _mm256_set1_epi16(weights[0]), lower = _mm256_set1_epi16(weights[1]), halves[2];
    for (int64_t x = 0; x < width; x += 8) {
        for (int k = 0; k < 2; k++) {
            __m256i sum = _mm256_add_epi16(_mm256_mulhi_epi16(LOAD(above + 8 * x + 32 * k), upper),
                                           _mm256_mulhi_epi16(LOAD(below + 8 * x + 32 * k), lower));
            halves[k] = _mm256_srai_epi16(_mm256_add_epi16(sum, _mm256_set1_epi16(2)), 2);
        }
        store_rgb(out + 3 * x, _mm256_permute4x64_epi64(_mm256_packus_epi16(halves[0], halves[1]), 0xD8));
    }
}

AVX2 static __m256i add_products(__m256i sum, __m256i pairs, __m256i weights) {
    return _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, weights));
}

AVX2 static __m256i rounded(__m256i low, __m256i high) {
    __m256i sum = _mm256_add_epi32(_mm256_slli_epi32(high, 11), low);
    return _mm256_srai_epi32(_mm256_add_epi32(sum, _mm256_set1_epi32(1 << 21)), 22);
}

AVX2 static void cubic_across(const uint8_t *line, const int64_t *offsets, const int16_t *weights, int64_t taps,
                              int64_t width, uint8_t *out) {
    for (int64_t x = 0; x < width; x += 2) {
        __m256i low = _mm256_setzero_si256(), high = low;
        for (int64_t k = 0; k < taps; k += 4) {
            const int16_t *own = weights + 2 * (x * taps + k);
            __m256i parts = _mm256_loadu2_m128i((const __m128i *)(own + 2 * taps), (const __m128i *)own);
            __m256i pixels = _mm256_loadu2_m128i((const __m128i *)(line + offsets[x + 1] + 3 * k),
                                                 (const __m128i *)(line + offsets[x] + 3 * k));
            __m256i near = _mm256_shuffle_epi8(pixels, PAIRED(0)), far = _mm256_shuffle_epi8(pixels, PAIRED(6));
            low = add_products(low, near, _mm256_shuffle_epi32(parts, 0x00));
            low = add_products(low, far, _mm256_shuffle_epi32(parts, 0x55));
            high = add_products(high, near, _mm256_shuffle_epi32(parts, 0xAA));
            high = add_products(high, far, _mm256_shuffle_epi32(parts, 0xFF));
        }
        __m256i both = rounded(low, high);
        __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(both), _mm256_extracti128_si256(both, 1));
        _mm_storel_epi64((__m128i *)(out + 4 * x), _mm_packus_epi16(words, words));
    }
}

AVX2 static void cubic_down(const uint8_t **rows, const int16_t *weights, int64_t count, int64_t width,
                            uint8_t *out) {
    const __m256i zero = _mm256_setzero_si256();
    for (int64_t x = 0; x < width; x += 8) {
        __m256i low[4] = {zero, zero, zero, zero}, high[4] = {zero, zero, zero, zero};
        for (int64_t k = 0; k < count; k += 2) {
            int32_t low_pair, high_pair;
            memcpy(&low_pair, weights + k / 4 * 8 + k % 4, 4);
            memcpy(&high_pair, weights + k / 4 * 8 + k % 4 + 4, 4);
            __m256i above = LOAD(rows[k] + 4 * x), below = LOAD(rows[k + 1] + 4 * x);
            __m256i mixed[2] = {_mm256_unpacklo_epi8(above, below), _mm256_unpackhi_epi8(above, below)};
            for (int n = 0; n < 4; n++) {
                __m256i pairs = n % 2 ? _mm256_unpackhi_epi8(mixed[n / 2], zero)
                                      : _mm256_unpacklo_epi8(mixed[n / 2], zero);
                low[n] = add_products(low[n], pairs, _mm256_set1_epi32(low_pair));
                high[n] = add_products(high[n], pairs, _mm256_set1_epi32(high_pair));
            }
        }
        __m256i left = _mm256_packs_epi32(rounded(low[0], high[0]), rounded(low[1], high[1]));
        __m256i right = _mm256_packs_epi32(rounded(low[2], high[2]), rounded(low[3], high[3]));
        store_rgb(out + 3 * x, _mm256_packus_epi16(left, right));
    }
}

static int64_t cubic_taps(int64_t source, int64_t scaled) {
    return source <= scaled ? 4 : (4 * source / scaled + 4) / 4 * 4;
}

static int scale(const Job *job, Rows *rows) {
    const Box region = job->region, window = job->window;
    const int is_cubic = job->method == PILLOW_CUBIC;
    const int64_t across = is_cubic ? cubic_taps(region.width, job->scaled_width) : 1;
    const int64_t down = is_cubic ? cubic_taps(region.height, job->scaled_height) : 2;
    const int64_t width = (window.width + 7) / 8 * 8, row_bytes = width * (is_cubic ? 4 : 8);
    const int64_t line_bytes = 3 * (job->width + across) + ROW_PADDING;
    int64_t *offsets = rows->memory =
        calloc(width * (8 + 4 * across + 3) + down * (8 + 4 + row_bytes) + line_bytes + ROW_PADDING, 1);
    if (!offsets) return 0;
    const uint8_t **chosen = (const uint8_t **)(offsets + width);
    int16_t *weights = (int16_t *)(chosen + down), *row_weights = weights + 2 * width * across;
    uint8_t *kept = (uint8_t *)(row_weights + 2 * down), *line = kept + down * row_bytes;
    uint8_t *result = line + line_bytes;

    int64_t left = region.width, right = 0, line_width;
    for (int64_t x = 0; x < window.width; x++) {
        int64_t at = window.left + (job->mirror ? window.width - 1 - x : x);
        Span span = is_cubic ? cubic_weights(at, region.width, job->scaled_width, across, weights + 2 * x * across)
                             : linear_weights(at, region.width, job->scaled_width, 1, weights + 2 * x);
        offsets[x] = span.first;
        left = clamp(span.first, 0, left);
        right = clamp(span.first + span.count, right, region.width);
    }
    int64_t first_column = rows->start(rows, region.left + left, region.left + right, &line_width);
    for (int64_t x = 0; x < window.width; x++) offsets[x] = 3 * (region.left + offsets[x] - first_column);

    for (int64_t y = 0, next = 0; y < window.height; y++) {
        int64_t at = window.top + y;
        Span span = is_cubic ? cubic_weights(at, region.height, job->scaled_height, down, row_weights)
                             : linear_weights(at, region.height, job->scaled_height, 0, row_weights);
        for (int64_t k = 0; k < down; k++) {
            int64_t source = clamp(span.first + clamp(k, 0, span.count - 1), 0, region.height - 1);
            uint8_t *slot = kept + source % down * row_bytes;
            chosen[k] = slot;
            if (source < next) continue;
            rows->row(rows, region.top + source, line);
            next = source + 1;
            if (is_cubic) cubic_across(line, offsets, weights, across, width, slot);
            else linear_across(line, offsets, weights, width, slot);
        }
        if (is_cubic) cubic_down(chosen, row_weights, span.count, width, result);
        else linear_down(chosen, row_weights, width, result);
        memcpy((uint8_t *)job->out + 3 * y * window.width, result, 3 * window.width);
    }
    return 1;
}
#else
static int can_scale(void) { return 0; }
static int scale(const Job *job, Rows *rows) { return 0; }
#endif

int place(const Job *job, Rows *rows) {
    int is_scaled = job->scaled_height != job->region.height || job->scaled_width != job->region.width;
    return is_scaled ? can_scale() && scale(job, rows) : copy(job, rows);
}

typedef struct {
    Rows rows;
    const Job *job;
    int64_t left, width;
} Pixels;

static int64_t start(Rows *rows, int64_t left, int64_t right, int64_t *width) {
    *width = ((Pixels *)rows)->width = right - left;
    return ((Pixels *)rows)->left = left;
}

static void row(Rows *rows, int64_t y, uint8_t *into) {
    Pixels *pixels = (Pixels *)rows;
    const uint8_t *image = (const uint8_t *)pixels->job->source;
    memcpy(into, image + 3 * (y * pixels->job->width + pixels->left), 3 * pixels->width);
}

static int lies_within(Box box, int64_t height, int64_t width) {
    return box.top >= 0 && box.left >= 0 && box.height > 0 && box.width > 0 && box.height <= height - box.top &&
           box.width <= width - box.left;
}

static int run(const Job *job) {
    Pixels pixels = {{start, row, NULL}, job, 0, 0};
    int done = job->size ? place_jpeg(job) : place(job, &pixels.rows);
    free(pixels.rows.memory);
    return done;
}

/* Pillow rounds to 8 bits between the two directions, so their order shows in the result. */
static int run_down_first(const Job *job) {
    const int64_t height = job->window.height, width = job->region.width;
    Job down = *job, across = *job;
    down.method = across.method = PILLOW_CUBIC;
    down.out = across.source = (int64_t)malloc(3 * height * width);
    down.scaled_width = down.window.width = across.width = width;
    down.window.left = down.mirror = across.size = across.window.top = 0;
    across.height = across.scaled_height = height;
    across.region = (Box){0, 0, height, width};
    int done = down.out && run(&down) && run(&across);
    free((void *)down.out);
    return done;
}

/* `done` gets a 0 for each job that is left to the plain path. It gives how many jobs it got through: it returns
after about a tenth of a second's pixels, so that a run can be stopped. */
EXPORT int place_each(const Job *jobs, int64_t count, uint8_t *done) {
    int n = 0;
    for (double pixels = 0; n < count && pixels < 1 << 25; n++) {
        const Job *job = jobs + n;
        pixels += (double)job->height * job->width * job->shrink * job->shrink;
        done[n] = lies_within(job->region, job->height, job->width) &&
                  lies_within(job->window, job->scaled_height, job->scaled_width) &&
                  (job->method == PILLOW_CUBIC_DOWN_FIRST ? run_down_first(job) : run(job));
    }
    return n;
}
