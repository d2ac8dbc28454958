// Pieces that the shape rules and evaluations of many ops share.

#ifndef TAP_OPS_RULES_H
#define TAP_OPS_RULES_H

#include "ops/checks.h"

// Sets the type and shape of an output, if the node has it.
void tap_declare(const tap_node *node, size_t output, tap_dtype dtype, const tap_shape *shape);
// A shape rule: the output is like the first input.
TAP_MUST_USE tap_status tap_infer_same(const tap_node *node);
// An evaluation: the output is the bytes of the first input.
TAP_MUST_USE tap_status tap_evaluate_copy(const tap_node *node, tap_arena *scratch);

// Reads a list of at most TAP_MAX_RANK integers into `list->dims`. NULL gives an empty list.
TAP_MUST_USE tap_status tap_read_list(const tap_tensor *tensor, tap_shape *list);
// Reads an `axes` attribute into `axes->dims`, in its order. An empty one means every axis.
TAP_MUST_USE tap_status tap_list_axes(tap_ints given, int rank, tap_shape *axes);
// Reads distinct axes of a tensor of `rank` as one bit per axis.
TAP_MUST_USE tap_status tap_read_axes(const tap_tensor *tensor, int rank, unsigned *axes);
// Reads an attribute that holds the ONNX number of a float type. 0 leaves `dtype` as it is.
TAP_MUST_USE tap_status tap_read_float_type(const char *attribute, int64_t number,
                                            tap_dtype *dtype);
// Reads a list of sizes, and refuses one that is no shape within the limits.
TAP_MUST_USE tap_status tap_read_shape_attribute(tap_ints sizes, tap_shape *shape);
// The only element of an optional input, or `absent`.
double tap_scalar_input(const tap_node *node, size_t input, double absent);

// A tensor seen as [outer, extent, inner], where the extent covers axes `begin` to `end - 1`.
typedef struct tap_lanes {
    size_t outer;
    size_t extent;
    size_t inner;
} tap_lanes;

tap_lanes tap_lanes_of(const tap_shape *shape, int begin, int end);
// A tensor's memory seen that way, where the extent covers the outermost of `axes`, one bit each,
// that are stored next to each other. `*covered` receives their bits. Axes of size 1 are ignored.
tap_lanes tap_first_stored_lanes(const tap_tensor *tensor, unsigned axes, unsigned *covered);
// The same, for axes that are all stored next to each other.
tap_lanes tap_stored_lanes(const tap_tensor *tensor, unsigned axes);
// The elements along the extent, for a `lane` below outer * inner.
tap_run tap_lane(const tap_tensor *tensor, tap_lanes lanes, size_t lane);

// A tensor's elements, widened into the arena with each lane contiguous. NULL if memory runs out.
double *tap_load_lanes(const tap_tensor *tensor, tap_lanes lanes, tap_arena *arena);
// A tensor's elements, broadcast to `shape` and widened into the arena. NULL if memory runs out.
double *tap_broadcast_doubles(const tap_tensor *tensor, const tap_shape *shape, tap_arena *arena);
// An input's elements widened or, if it is left out, `count` zeros. NULL if memory runs out.
double *tap_doubles_or_zeros(const tap_node *node, size_t input, size_t count, tap_arena *arena);

#endif
