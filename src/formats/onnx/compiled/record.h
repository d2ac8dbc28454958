// What tensortap adds to a compiled file, as docs/formats.md describes: metadata, a checksum, and
// a record of the user's nodes and tensors.

#ifndef TAP_FORMATS_ONNX_COMPILED_RECORD_H
#define TAP_FORMATS_ONNX_COMPILED_RECORD_H

#include "formats/onnx/model.h"
#include "formats/protobuf/message.h"

enum { TAP_COMPILED_VERSION = 1, TAP_CHECKSUM_DIGITS = 16 };

#define TAP_COMPILED_PRODUCER "tensortap-compile"
#define TAP_RECORD_ATTRIBUTE "tensortap_record"
// The doc string of a node that converts a tensor for another runtime. Plans do that themselves.
#define TAP_EDGE_MARK "tensortap edge"

#define TAP_CHECKSUM_ATTRIBUTE "tensortap_checksum"
#define TAP_KEY_VERSION "tensortap.format_version"
#define TAP_KEY_SOC "tensortap.soc"
#define TAP_KEY_SDK "tensortap.sdk_version"
#define TAP_KEY_SHARES "tensortap.shares_weights"
#define TAP_KEY_TAPS "tensortap.dump_filter"
#define TAP_KEY_CHECKSUM "tensortap.checksum"

enum {
    RECORD_SOURCE = 1,
    RECORD_INPUT,
    RECORD_VARIANT,
    RECORD_NO_FUSION,
    RECORD_WEIGHTS,
    RECORD_MEND,
    RECORD_CHECKED,
    RECORD_FIXED_POINT,
    RECORD_BUCKET,
    RECORD_PADDED_PORT
};
enum { BUCKET_DIMENSION = 1, BUCKET_SIZES };
enum { PADDED_BUCKETS = 1, PADDED_FILLER };
enum { SOURCE_NAME = 1, SOURCE_OP };
enum { VARIANT_ONNX = 1, VARIANT_PLACEMENT, VARIANT_GRAPH, VARIANT_KNOWN, VARIANT_VALUE };
enum { PLACED_SOURCE = 1, PLACED_BACKEND, PLACED_REASON, PLACED_FALLBACK, PLACED_EXACT };
enum {
    PREBUILT_NAME = 1,
    PREBUILT_SOURCES,
    PREBUILT_INPUT,
    PREBUILT_OUTPUT,
    PREBUILT_USES_FP16,
    PREBUILT_LAYER
};
enum {
    LAYER_NAME = 1,
    LAYER_OP,
    LAYER_SOURCES,
    LAYER_KERNEL,
    LAYER_FLOPS,
    LAYER_READER,
    LAYER_QNN_OP,
    LAYER_INPUT,
    LAYER_OUTPUT
};
enum { SHAPE_DIMS = 1 };
enum {
    PORT_NAME = 1,
    PORT_WIRE,
    PORT_TYPE,
    PORT_DIMS,
    PORT_STORED_TYPE,
    PORT_LAYOUT,
    PORT_SCALE,
    PORT_ZERO_POINT,
    PORT_IS_TAP,
    PORT_IS_HELPER,
    PORT_IS_COPY,
    PORT_LAYER,
    PORT_OP,
    PORT_SOURCES,
    PORT_LOWERING,
    PORT_LOWEST,
    PORT_HIGHEST,
    PORT_TAKES_NAN,
    PORT_IS_GUARD,
};

// The parts of a record that the importer reads for itself.
typedef struct tap_compiled_record {
    tap_bytes message;
    tap_bytes *graphs; // a GraphProto for each shape
    tap_map sources;   // by name
} tap_compiled_record;

// The digits that end a file, from all that comes before them.
tap_text tap_checksum_text(tap_bytes file);

// Whether the file bears any of tensortap's marks, so that no one fault can hide what it is.
bool tap_has_record(tap_bytes file);
// Checks the version and the checksum, and then sets the model's `compiled` and sources.
TAP_MUST_USE tap_status tap_read_record(tap_bytes file, tap_onnx_model *model,
                                        tap_compiled_record *record);

// `graphs` has a GraphProto for each shape; those after the first are used up.
tap_message tap_encode_record(tap_arena *arena, const tap_onnx_model *source,
                              const tap_compiled *compiled, const tap_message *graphs);
// Adds the metadata, which must come last, and flattens the model.
TAP_MUST_USE tap_status tap_seal_model(tap_message *model, const tap_compilation *info,
                                       tap_bytes *file);

#endif
