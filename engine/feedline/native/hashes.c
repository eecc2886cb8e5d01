/* The random numbers of ops/dice.py, for a few rows. NumPy takes a dozen calls, and each may give up the GIL. */

#include "kernels.h"

/* The n-th hash of each value. With `as_fraction`, its highest 53 bits as a double below 1. */
EXPORT void hash_each(const uint64_t *values, int64_t count, uint64_t factor, uint64_t key, int64_t size,
                      int64_t as_fraction, uint64_t *out) {
    for (int64_t row = 0; row < count; row++)
        for (int64_t n = 0; n < size; n++, out++) {
            uint64_t bits = values[row] * factor + n * 0x9E3779B97F4A7C15u + key;
            bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
            bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
            bits ^= bits >> 31;
            double fraction = (bits >> 11) * 0x1p-53;
            memcpy(out, as_fraction ? (void *)&fraction : (void *)&bits, 8);
        }
}
