// Which of a prepared graph's tensors get an encoding, and how wide each is.
//
// On HTP an op's operands and result have one width, so it is nodes that are wide or narrow. A
// tensor is stored at its writer's width, and converted for a reader of the other.

#ifndef TAP_QUANTIZER_SCHEME_H
#define TAP_QUANTIZER_SCHEME_H

#include "quantizer/roles.h"

// `sightings` are by value id. Before Hexagon 73, a MatMul's second operand and a norm's scale
// cannot be wide.
TAP_MUST_USE tap_status tap_plan_scheme(tap_graph *graph, const tap_sighting *sightings,
                                        bool takes_wide_operands, tap_scheme *scheme);

void tap_set_all_widths(tap_scheme *scheme, const tap_graph *graph, bool is_wide);
// Brings the tensors up to date with the nodes' widths. Returns the share of elements that is wide.
double tap_settle_widths(tap_scheme *scheme);
bool tap_is_read_wide(const tap_scheme *scheme, const tap_edge *edge);
// The encoding in which the reader takes its operand.
tap_storage tap_edge_encoding(const tap_scheme *scheme, const tap_edge *edge);

#endif
