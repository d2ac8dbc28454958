// Reads the strings, lists and tensors in a model's tables, and in the file beside it.

#ifndef TAP_FORMATS_MNN_DATA_H
#define TAP_FORMATS_MNN_DATA_H

#include "formats/mnn/op.h"

// As a C string in the emitter's arena; "" after a failure, which the emitter remembers.
const char *tap_mnn_text(tap_mnn_emitter *e, tap_vector chars);
// A field of type [int], likewise. `at` is NULL if it is absent.
tap_ints tap_mnn_int_field(tap_mnn_emitter *e, tap_table table, size_t slot);

// The type that MNN computes in for one of its DataTypes.
TAP_MUST_USE tap_status tap_mnn_read_dtype(int32_t number, tap_dtype *dtype);
tap_mnn_format tap_mnn_read_format(tap_table table, size_t slot, tap_mnn_format absent);
TAP_MUST_USE tap_status tap_mnn_read_shape(tap_table table, size_t slot, tap_shape *shape);

// Where a vector lies: in a slot of a table, unless the op's parameters have a list in
// `external_slot`. Then it is that list's `part`, counting from 0, of the weight file.
typedef struct tap_mnn_place {
    tap_table table;
    size_t slot;
    size_t external_slot;
    size_t part;
} tap_mnn_place;

// Gives a flat tensor that lasts as long as the model. It is empty if the vector is absent.
TAP_MUST_USE tap_status tap_mnn_read_vector(tap_mnn_emitter *e, const tap_mnn_op *op,
                                            tap_mnn_place place, tap_dtype dtype,
                                            tap_tensor *vector);
// The same for a vector that can lie only in its table.
tap_tensor tap_mnn_inline_vector(tap_mnn_emitter *e, tap_table table, size_t slot, tap_dtype dtype);

// Reads a vector of bytes as one of float16.
static inline tap_tensor tap_mnn_as_halves(tap_tensor bytes) {
    bytes.dtype = bytes.storage.dtype = TAP_FLOAT16;
    bytes.shape.dims[0] /= 2;
    return bytes;
}

// A constant of this shape, which must have as many elements. Halves become float32.
tap_mnn_value *tap_mnn_shaped(tap_mnn_emitter *e, tap_tensor vector, const tap_shape *shape);

// Translates a Const.
TAP_MUST_USE tap_status tap_mnn_read_blob(tap_mnn_emitter *e, tap_mnn_op *op);

#endif
