// Linked into a worker, this makes one rewrite wrong: where the pattern of a Gelu is fused at the
// node that $MISCOMPILED_NODE names, it becomes a Relu.

#include <stdlib.h>
#include <string.h>

#include "rewrite/patch.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
__typeof__(tap_patch_node) __real_tap_patch_node, __wrap_tap_patch_node;

tap_status __wrap_tap_patch_node(const tap_rewriter *rewriter, const char *rewrite, tap_node *root,
                                 const tap_node_spec *replacement) {
    const char *node = getenv("MISCOMPILED_NODE");
    tap_node_spec made = *replacement;
    if (node && made.op == &tap_op_gelu && strcmp(root->name, node) == 0) {
        made.op = &tap_op_relu;
        made.params = tap_op_relu.defaults;
    }
    return __real_tap_patch_node(rewriter, rewrite, root, &made);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
