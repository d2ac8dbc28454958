// Finds the products of 8-bit codes, however a model spells them, and makes them the integer ops of
// products.h.

#ifndef TAP_BACKENDS_CPU_PASSES_INTEGER_H
#define TAP_BACKENDS_CPU_PASSES_INTEGER_H

#include "backends/cpu/routine.h"

TAP_MUST_USE tap_status tap_fuse_integer_products(const tap_cpu *cpu, tap_graph *graph);

#endif
