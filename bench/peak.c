// Prints one core's peak rate of FP32 multiply-adds as JSON, the best of several trials. It must be
// built for the machine that runs it, and with multiplies and adds contracted.

#include <stdio.h>
#include <time.h>

// The independent chains cover the latency of every pipe, and fit in registers.
#if defined(__AVX512F__)
enum { LANES = 16, CHAINS = 24 };
#elif defined(__AVX__)
enum { LANES = 8, CHAINS = 12 };
#elif defined(__aarch64__)
enum { LANES = 4, CHAINS = 24 };
#else
enum { LANES = 4, CHAINS = 12 };
#endif
enum { STEPS = 5000000, TRIALS = 15 };

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));

// Volatile, so that the compiler can neither fold the work nor drop it. The seed is small enough
// for the sums to stay finite.
static volatile float seed = 1e-6F;
static volatile vector sink;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double fma_gflops(void) {
    const vector factor = (vector){0} + seed;
    vector sums[CHAINS];
#pragma GCC unroll 32
    for (int chain = 0; chain < CHAINS; chain++) {
        sums[chain] = (vector){0} + seed;
    }
    const double start = now();
    for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 32
        for (int chain = 0; chain < CHAINS; chain++) {
            // The sum is the addend, since Arm's instruction overwrites that operand.
            sums[chain] += sums[chain] * factor;
        }
    }
#pragma GCC unroll 32
    for (int chain = 0; chain < CHAINS; chain++) {
        sink = sums[chain];
    }
    return 2e-9 * LANES * CHAINS * STEPS / (now() - start);
}

int main(void) {
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        const double gflops = fma_gflops();
        best = gflops > best ? gflops : best;
    }
    printf("{\"vector_bits\": %d, \"fma_gflops\": %.1f}\n", 32 * LANES, best);
    return 0;
}
