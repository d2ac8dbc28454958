// The builder behind the public handle. It writes ONNX as it goes, so a built model is checked,
// upgraded and debugged by the same code as one from a file.

#ifndef TAP_FORMATS_ONNX_BUILDER_H
#define TAP_FORMATS_ONNX_BUILDER_H

#include "formats/onnx/model.h"

// The model starts zeroed, and borrows nothing from the builder but what that has borrowed.
TAP_MUST_USE tap_status tap_onnx_build(const tap_builder *builder, tap_onnx_model *model);
// Adds a graph to a model whose files are in another format.
TAP_MUST_USE tap_status tap_onnx_build_translated(const tap_builder *builder,
                                                  const tap_translation *translation,
                                                  tap_onnx_model *model);

typedef struct tap_builder_body {
    const char *attribute;
    const tap_builder *builder;
} tap_builder_body;

typedef struct tap_builder_bodies {
    const tap_builder_body *at;
    size_t count;
} tap_builder_bodies;

// A builder for a body, which is freed with `main`. Its constants belong in `main`.
TAP_MUST_USE tap_status tap_builder_create_body(tap_builder *main, tap_builder **body);
// As tap_builder_add_node.
TAP_MUST_USE tap_status tap_builder_add_parent(tap_builder *builder, const tap_node_recipe *node,
                                               tap_builder_bodies bodies);

#endif
