// The checking mode: evaluates both sides of a patch on random data.

#ifndef TAP_REWRITE_CHECK_H
#define TAP_REWRITE_CHECK_H

#include "rewrite/pass.h"
#include "rewrite/region.h"

// Fails if the sides differ by more than rounding explains. In a graph without shapes it tries
// random ones. `*is_checked` is false if the old side could be evaluated on none of the data.
TAP_MUST_USE tap_status tap_check_patch(const tap_rewriter *rewriter, const tap_node *root,
                                        const tap_patch_sides *sides, bool *is_checked);

#endif
