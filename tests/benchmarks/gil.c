/* Preloaded into Python, it adds up the CPU time that threads spend holding the GIL. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>

static double held;
static __thread double since;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

void *PyEval_SaveThread(void) {
    static void *(*release)(void);
    if (!release) release = dlsym(RTLD_NEXT, "PyEval_SaveThread");
    held += now() - since;
    return release();
}

void PyEval_RestoreThread(void *state) {
    static void (*take)(void *);
    if (!take) take = dlsym(RTLD_NEXT, "PyEval_RestoreThread");
    take(state);
    since = now();
}

double seconds_with_gil(void) { return held; }
