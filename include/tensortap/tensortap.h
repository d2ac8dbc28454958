// tensortap: load an ONNX model, run it on a CPU or a Snapdragon NPU, and tap any tensor.
//
// Ownership. What a *_load, *_create or *_wrap call gives you is yours until the matching *_free,
// which accepts NULL. Every other pointer is borrowed, and its comment says for how long.
// Threads. A model is immutable and may be shared, and so may a tensor that nothing writes to. Any
// other object serves one thread at a time. Callbacks run on the thread that made the call.
// Errors. The library never prints or exits. On failure, output arguments hold nothing to free.
// Versions. A struct that starts with `size` may gain fields at its end, and so may one that only
// the library makes and that you reach only through a pointer, such as tap_source. Every other
// struct is fixed. That includes tap_port, tap_storage and tap_event, which you may make yourself,
// and tap_session_info, which tap_report holds: new facts about those come through new calls.

#ifndef TENSORTAP_TENSORTAP_H
#define TENSORTAP_TENSORTAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#pragma GCC visibility push(default)
#define TAP_MUST_USE __attribute__((warn_unused_result))
#else
#define TAP_MUST_USE
#endif

// The library's version, as "major.minor.patch".
const char *tap_version(void);

// Status -----------------------------------------------------------------------------------------

typedef enum tap_code {
    TAP_OK = 0,
    TAP_INVALID,        // a bad argument, input or file
    TAP_UNSUPPORTED,    // valid, but beyond what this version does or past a stated limit
    TAP_IO_FAILED,      // the operating system could not read or write a file
    TAP_OUT_OF_MEMORY,  // an allocation failed
    TAP_BACKEND_FAILED, // a backend is missing, or could not do its part
    TAP_INTERNAL,       // a bug in tensortap
    TAP_DEVICE_FAILED,  // the NPU or the link to it failed, which says nothing about the model
} tap_code;

// NULL is success. Anything else is a failure that the caller must free.
typedef struct tap_error *tap_status;

tap_code tap_status_code(tap_status status);
// Names the file, node or tensor and the way out. Valid until the status is freed.
const char *tap_status_message(tap_status status);
void tap_status_free(tap_status status);
// Makes a failure for a callback to return. The message is copied.
TAP_MUST_USE tap_status tap_status_create(tap_code code, const char *message);

// Tensors ----------------------------------------------------------------------------------------

// Element types, numbered as in ONNX. 4-bit elements are packed two to a byte, low half first.
typedef enum tap_dtype {
    TAP_DTYPE_NONE = 0,
    TAP_FLOAT32 = 1,
    TAP_UINT8 = 2,
    TAP_INT8 = 3,
    TAP_UINT16 = 4,
    TAP_INT16 = 5,
    TAP_INT32 = 6,
    TAP_INT64 = 7,
    TAP_BOOL = 9,
    TAP_FLOAT16 = 10,
    TAP_FLOAT64 = 11,
    TAP_UINT32 = 12,
    TAP_UINT64 = 13,
    TAP_BFLOAT16 = 16,
    TAP_FLOAT8E4M3FN = 17,
    TAP_FLOAT8E4M3FNUZ = 18,
    TAP_FLOAT8E5M2 = 19,
    TAP_FLOAT8E5M2FNUZ = 20,
    TAP_UINT4 = 21,
    TAP_INT4 = 22,
    TAP_FLOAT4E2M1 = 23,
    TAP_FLOAT8E8M0 = 24,
} tap_dtype;

// The name that NumPy uses, such as "float32".
const char *tap_dtype_name(tap_dtype dtype);

#define TAP_MAX_RANK 8

typedef struct tap_shape {
    int rank;
    int64_t dims[TAP_MAX_RANK];
} tap_shape;

// A short string, returned by value.
typedef struct tap_text {
    char chars[200];
} tap_text;

// "1x3x224x224", or "scalar". An unknown dimension shows as "?".
tap_text tap_shape_text(const tap_shape *shape);

typedef enum tap_layout {
    TAP_LAYOUT_ONNX = 0,      // row-major
    TAP_LAYOUT_CHANNELS_LAST, // row-major after moving axis 1 to the end: NHWC for NCHW
} tap_layout;

// As in dumps and reports: "onnx" or "channels_last".
const char *tap_layout_name(tap_layout layout);

// How a tensor's elements lie in memory, which may differ from what they mean: a backend may keep
// a float32 NCHW tensor as float16 NHWC. A tensor is "plain" when it is stored in its own type,
// dense, in the ONNX layout.
typedef struct tap_storage {
    tap_dtype dtype;
    tap_layout layout;
    const int64_t *strides; // in elements, one per ONNX axis, in place of `layout`; or NULL
    float scale;            // if not 0, integers stand for (stored - zero_point) * scale
    int32_t zero_point;
} tap_storage;

typedef struct tap_tensor tap_tensor;

// Makes a plain tensor that owns its elements, all zero.
TAP_MUST_USE tap_status tap_tensor_create(tap_dtype dtype, const tap_shape *shape,
                                          tap_tensor **tensor);
// Makes a tensor over `data`, which the caller keeps alive. A NULL `storage` means plain.
TAP_MUST_USE tap_status tap_tensor_wrap(tap_dtype dtype, const tap_shape *shape,
                                        const tap_storage *storage, void *data,
                                        tap_tensor **tensor);
// Makes a plain copy of a tensor in any storage.
TAP_MUST_USE tap_status tap_tensor_create_plain(const tap_tensor *source, tap_tensor **tensor);
void tap_tensor_free(tap_tensor *tensor);

tap_dtype tap_tensor_dtype(const tap_tensor *tensor);
const tap_shape *tap_tensor_shape(const tap_tensor *tensor);
const tap_storage *tap_tensor_storage(const tap_tensor *tensor);
// The elements as stored. Write only to tensors that you made.
void *tap_tensor_data(const tap_tensor *tensor);
size_t tap_tensor_count(const tap_tensor *tensor);
// The size of the elements as stored, not counting gaps left by strides.
size_t tap_tensor_bytes(const tap_tensor *tensor);

// Copies between tensors of one shape that do not overlap, converting type and storage. Floats
// round to nearest; an integer that does not fit is an error.
TAP_MUST_USE tap_status tap_tensor_copy(const tap_tensor *source, tap_tensor *target);

// Models -----------------------------------------------------------------------------------------

typedef struct tap_model tap_model;

// An input or output as the model declares it.
typedef struct tap_port {
    const char *name;
    tap_dtype dtype;                     // TAP_DTYPE_NONE if undeclared
    tap_shape shape;                     // -1 for an unknown rank or dimension
    const char *dim_names[TAP_MAX_RANK]; // NULL where a dimension has no name
    const tap_tensor *default_value;     // used when a call leaves this input out; or NULL
} tap_port;

// A node as the user wrote it, or one of MNN's ops. Its name is its own if that is non-empty and
// unique, else
// "<op>_<first output>"; inside a body it is a path, such as "If_3/then/Squeeze_1".
typedef struct tap_source {
    const char *name;
    const char *op;
    size_t index;       // its place among the model's nodes
    const char *module; // the PyTorch module that it came from, if the file says; or NULL
} tap_source;

// Maps an ONNX or MNN file, or the one in a case folder; only a small one is copied. If a mapped
// file is written over, the model's sessions fail from then on, and name it. Replacing it by
// renaming another does no harm.
TAP_MUST_USE tap_status tap_model_load(const char *path, tap_model **model);
// Copies the contents of a file that has no external data. It takes more memory than a path.
TAP_MUST_USE tap_status tap_model_load_bytes(const void *bytes, size_t size, tap_model **model);
// Writes the model as one file of plain ONNX, whole or not at all.
TAP_MUST_USE tap_status tap_model_convert(const tap_model *model, const char *path);
// Free a model's sessions first.
void tap_model_free(tap_model *model);

// What these return lives as long as the model. An index out of range gives NULL.
size_t tap_model_input_count(const tap_model *model);
const tap_port *tap_model_input(const tap_model *model, size_t index);
size_t tap_model_output_count(const tap_model *model);
const tap_port *tap_model_output(const tap_model *model, size_t index);
size_t tap_model_node_count(const tap_model *model);
const tap_source *tap_model_node(const tap_model *model, size_t index);
// Finds an input by name. The failure lists the inputs that there are.
TAP_MUST_USE tap_status tap_model_find_input(const tap_model *model, const char *name,
                                             size_t *index);

// Building models --------------------------------------------------------------------------------

// Makes a model without a file. Tensors are joined by name, and things may be added in any order. A
// call copies what it is given unless it says otherwise, and one that fails adds nothing.
typedef struct tap_builder tap_builder;

typedef struct tap_ints {
    const int64_t *at;
    size_t count;
} tap_ints;

typedef struct tap_floats {
    const float *at;
    size_t count;
} tap_floats;

typedef struct tap_strings {
    const char *const *at;
    size_t count;
} tap_strings;

// Named as in ONNX.
typedef enum tap_attribute_kind {
    TAP_ATTRIBUTE_NONE,
    TAP_ATTRIBUTE_INT,
    TAP_ATTRIBUTE_FLOAT,
    TAP_ATTRIBUTE_STRING,
    TAP_ATTRIBUTE_TENSOR,
    TAP_ATTRIBUTE_INTS,
    TAP_ATTRIBUTE_FLOATS,
    TAP_ATTRIBUTE_STRINGS,
} tap_attribute_kind;

typedef struct tap_attribute {
    const char *name;
    tap_attribute_kind kind;
    union {
        int64_t integer;
        float real;
        const char *string;
        const tap_tensor *tensor; // plain
        tap_ints ints;
        tap_floats floats;
        tap_strings strings;
    } value;
} tap_attribute;

typedef struct tap_node_recipe {
    const char *op;
    tap_strings inputs; // "" leaves an optional one out
    tap_strings outputs;
    const tap_attribute *attributes;
    size_t attribute_count;
    const char *domain; // NULL for ONNX's own, "com.microsoft", or "tensortap": see docs/ops.md
    const char *name;   // or NULL
} tap_node_recipe;

// ONNX's own ops mean what they do in `opset`.
TAP_MUST_USE tap_status tap_builder_create(int opset, tap_builder **builder);
void tap_builder_free(tap_builder *builder);

// A port with no dtype declares no shape either.
TAP_MUST_USE tap_status tap_builder_add_input(tap_builder *builder, const tap_port *port);
TAP_MUST_USE tap_status tap_builder_add_output(tap_builder *builder, const tap_port *port);
// Borrows a plain tensor's elements, which must stay as they are for as long as the builder or any
// model built from it is used.
TAP_MUST_USE tap_status tap_builder_add_constant(tap_builder *builder, const char *name,
                                                 const tap_tensor *tensor);
TAP_MUST_USE tap_status tap_builder_copy_constant(tap_builder *builder, const char *name,
                                                  const tap_tensor *tensor);
TAP_MUST_USE tap_status tap_builder_add_node(tap_builder *builder, const tap_node_recipe *node);

// Checks the graph as tap_model_load would. The model may outlive the builder.
TAP_MUST_USE tap_status tap_model_build(const tap_builder *builder, tap_model **model);
// Writes an ONNX file, with any borrowed constants beside it in "<path>.data". Neither replaces an
// older file until both are whole.
TAP_MUST_USE tap_status tap_builder_save(const tap_builder *builder, const char *path);

// As in GGUF. A quantised row is whole blocks of 32 weights, or of 256 in the K formats.
typedef enum tap_matrix_format {
    TAP_MATRIX_F32,
    TAP_MATRIX_F16,
    TAP_MATRIX_Q8_0,
    TAP_MATRIX_Q4_0,
    TAP_MATRIX_Q4_1,
    TAP_MATRIX_Q5_0,
    TAP_MATRIX_Q5_1,
    TAP_MATRIX_Q4_K,
    TAP_MATRIX_Q5_K,
    TAP_MATRIX_Q6_K,
    TAP_MATRIX_IQ4_NL,
    TAP_MATRIX_BF16,
} tap_matrix_format;

// The weights of a linear layer: a dense row for each of its outputs.
typedef struct tap_matrix {
    tap_matrix_format format;
    int64_t rows;
    int64_t columns;
    void *data;
} tap_matrix;

// Lays a matrix out for the op TiledMatMul. The CPU's vector kernels read that where it lies, so
// any number of models may borrow one copy.
TAP_MUST_USE tap_status tap_tensor_create_tiled(const tap_matrix *matrix, tap_tensor **tiled);
// Fills a matrix with the bytes from which `tiled` was made.
TAP_MUST_USE tap_status tap_tensor_untile(const tap_tensor *tiled, const tap_matrix *matrix);

// Taps -------------------------------------------------------------------------------------------

// A node that really runs, which may stand for several of the user's.
typedef struct tap_layer {
    const char *name;    // the name of the main source node
    const char *op;      // the op after rewriting
    const char *backend; // "cpu", "qnn", "reference", "host", or "input" for the model's inputs
    const tap_source *const *sources;
    size_t source_count;
    const char *lowering; // the QNN ops that it became, such as "Reshape, Conv2d"; or NULL
} tap_layer;

// One tensor on its way through a run. The tensor, the list of sources and a helper's name are
// valid only during the callback; every other string, and each source, lives as long as the model.
typedef struct tap_event {
    const char *name;         // its name in the model, or "<node>/<role>" for a helper
    bool is_helper;           // made by a lowering; the model has no such tensor
    const tap_tensor *tensor; // as the backend stores it
    tap_layer layer;          // what produced it
} tap_event;

typedef struct tap_observer {
    void *user;
    // Receives each tensor in the order produced. A failure stops the run and is returned by it.
    tap_status (*on_tensor)(void *user, const tap_event *event);
    // Chooses the tensors to tap, and must always give the same answer. NULL taps them all.
    bool (*wants)(void *user, const char *name);
    // Receives each of a run's timings (see tap_timing) when the run has ended.
    void (*on_time)(void *user, const tap_layer *layer, const char *kernel, double seconds,
                    double flops);
    bool skips_helpers; // taps only tensors that the model has
} tap_observer;

// Sessions ---------------------------------------------------------------------------------------

typedef struct tap_session tap_session;

typedef enum tap_override_kind {
    // Node `name`, and any fused with it, runs on the CPU in FP32.
    TAP_ON_CPU,
    // Tensor `name` is kept in a wider type. If the model quantises it, it stays a float, clamped
    // to the range that it had times `factor` (0 counts as 1), so a ReLU folded into that range
    // holds. A quantised weight becomes `values`. Any other tensor is kept in FP32, on the CPU.
    TAP_WIDEN,
    // Node `name` reads its input `tensor`, or writes its output `tensor`, multiplied by `factor`.
    TAP_RESCALE,
} tap_override_kind;

// An exception to how the model is run, as the debugger's fixes are made of.
typedef struct tap_override {
    tap_override_kind kind;
    const char *name;
    const char *tensor; // or NULL
    double factor;
    const tap_tensor *values; // or NULL
} tap_override;

// Threads for several sessions to share, if only one of them runs at a time.
typedef struct tap_threads tap_threads;

// `count` includes the thread that runs a session. No more are made than the process has cores.
TAP_MUST_USE tap_status tap_threads_create(size_t count, tap_threads **threads);
// Free the sessions that use them first.
void tap_threads_free(tap_threads *threads);

// Hears of each file that goes to a device: first with nothing sent, and last with all of it.
typedef struct tap_transfer_observer {
    void *user;
    void (*on_progress)(void *user, const char *name, size_t sent, size_t size);
} tap_transfer_observer;

typedef struct tap_feed {
    const char *name;
    const tap_tensor *tensor; // in any storage; may be an output of this or another session
} tap_feed;

// The sizes that a dimension of the inputs is padded up to; see docs/shapes.md.
typedef struct tap_bucket {
    const char *dimension; // its name in the model
    tap_ints sizes;        // in any order
} tap_bucket;

typedef struct tap_pad {
    const char *input;
    double value;
} tap_pad;

// Start from `{.size = sizeof(tap_options)}`: zero is the default of every other field, and `size`
// lets later versions add fields. What it points to need only outlive the call that takes it.
// `soc`, `no_fallback` and the NPU's tuning select "qnn", and are refused with another backend.
typedef struct tap_options {
    size_t size;
    const char *backend;   // "cpu" (default), "qnn" or "reference"; see below
    tap_dtype precision;   // TAP_FLOAT32 or TAP_FLOAT16; the default is the backend's own
    tap_dtype weights;     // TAP_INT8 or TAP_INT4 quantises Conv and MatMul weights in blocks
    int threads;           // default: one per available core, but for little ones
    const char *isa;       // see tap_isa_name; default: $TENSORTAP_ISA, else the CPU's best
    const char *soc;       // such as "SM8650", or a QNN id; default: the device's, else SM8650
    const char *qnn_path;  // the folder of Qualcomm's libraries, or the backend library itself
    bool hide_qnn_output;  // discards what any thread prints to `stdout` while those libraries work
    bool no_fallback;      // fail rather than run a node on the CPU in the backend's place
    bool no_workarounds;   // give the NPU even what it is known to get wrong or crash on
    bool no_fusion;        // keep every node apart, so that every tensor can be tapped
    bool force_resize;     // plan on every run
    bool keep_storage;     // return outputs as the backend stores them, rather than plain
    size_t max_plans;      // kept for each stage; default 16
    size_t max_plan_bytes; // kept in all; default 1 GiB
    tap_observer observer; // costs nothing when empty
    // These tune the NPU, and are named as in ONNX Runtime where it has them.
    const char *htp_performance_mode; // such as "burst" or "power_saver"; default: no vote
    int htp_graph_finalization_optimization_mode; // from 1, quick to prepare, to 3, quick to run
    int vtcm_mb;                                  // default: all that the SoC has
    int hvx_threads;                              // default: the library's
    const tap_override *overrides;
    size_t override_count;
    tap_threads *shared_threads; // in place of `threads` of the session's own
    bool no_check;               // trust the NPU: see tap_check_info
    // These two look for faults in tensortap's own rewrites; see tap_session_rewrite.
    bool check_rewrites; // evaluate both sides of each one, and fail if they differ; slow
    size_t max_fusions;  // make only the first so many of those that fuse nodes; 0 for all
    bool profiles;       // time each layer: see tap_call_info
    // "adb", "adb:SERIAL" or "ssh:HOST" runs the session there: see docs/devices.md.
    const char *device;
    tap_transfer_observer transfer_observer;
    // Inputs that become constants. A run may leave one out, and may give it no other value.
    const tap_feed *fixed;
    size_t fixed_count;
    // Each run is padded up to the next bucket, and its outputs are cut back. The first that is
    // padded to each is compared with an unpadded one on the CPU, and fails if they differ.
    const tap_bucket *buckets;
    size_t bucket_count;
    const tap_pad *pads; // an input that has none is padded with 0
    size_t pad_count;
    int max_context_mb; // of weights in one NPU graph, past which it is cut; default 1024
} tap_options;

// `options` may be NULL. The model must outlive the session.
TAP_MUST_USE tap_status tap_session_create(const tap_model *model, const tap_options *options,
                                           tap_session **session);
void tap_session_free(tap_session *session);

// The share of the weights of the model's products that the options' `weights` would quantise.
double tap_model_quantized_share(const tap_model *model, const tap_options *options);

// Runs the model. A run at shapes already seen allocates nothing, unless it is checked. After a
// failure there are no outputs, and the session can be run again.
TAP_MUST_USE tap_status tap_session_run(tap_session *session, const tap_feed *feeds, size_t count);
// Plans for these inputs, running only the stages that a later stage must wait for.
TAP_MUST_USE tap_status tap_session_prepare(tap_session *session, const tap_feed *feeds,
                                            size_t count);

// An output of the last run, valid until the next one; NULL if there is none.
const tap_tensor *tap_session_output(const tap_session *session, size_t index);
// Has later runs deliver an output into `tensor`, which must have its type and shape and may have
// any storage. NULL undoes the binding. It may also be one of the run's inputs: if that is a plain
// cache which GroupQueryAttention or a scatter op updates, only the new elements are written, and a
// run that fails may have written some.
TAP_MUST_USE tap_status tap_session_bind_output(tap_session *session, size_t index,
                                                tap_tensor *tensor);

// Makes a zeroed tensor, dense in `storage` or plain if that is NULL, in memory that the session's
// NPU reads where it lies. It may outlive the session. With no such memory, it is an ordinary one.
TAP_MUST_USE tap_status tap_session_create_tensor(const tap_session *session, tap_dtype dtype,
                                                  const tap_shape *shape,
                                                  const tap_storage *storage, tap_tensor **tensor);

// Where a node of the model ran in the latest plan that holds it.
typedef struct tap_placement {
    const char *backend; // a backend's name, "host" for shape arithmetic, "folded" or "unplanned"
    const char *reason;  // why it is not on the chosen backend; otherwise empty
    bool is_fallback;    // the CPU stands in for the chosen backend, and no override asked it to
} tap_placement;

// The strings are valid until the next run.
tap_placement tap_session_placement(const tap_session *session, size_t node_index);

typedef struct tap_session_info {
    const char *backend;
    const char *isa;
    const char *soc; // NULL unless the backend is "qnn"
    tap_dtype precision;
    tap_dtype weights; // TAP_DTYPE_NONE unless they are quantised
    int threads;
    bool fuses;
    size_t stages; // bodies included
    uint64_t plans_built;
    uint64_t plan_hits;
    uint64_t plans_evicted;
    size_t plans_cached;
    size_t plan_bytes;
    // In the latest run: the pieces that a backend ran whole, and what passed between two backends.
    size_t partitions;
    size_t crossing_bytes;
} tap_session_info;

// The settings in force and the counters so far. Valid until the next call on the session.
const tap_session_info *tap_session_describe(tap_session *session);

// What one layer took in a run, over all the trips of any loop that holds it.
typedef struct tap_timing {
    tap_layer layer;
    const char *kernel;
    double seconds;
    double flops; // twice the direct multiply-adds of a convolution, product or attention; else 0
    tap_shape inputs[2]; // the first two; a rank of -1 if there is none, or it is not known
    tap_shape output;    // the first, likewise
} tap_timing;

// The last call that made, prepared or ran a session, as measured where the session runs.
typedef struct tap_call_info {
    double seconds;            // without a device's link
    const tap_timing *timings; // with `profiles`, in the order in which the layers first ran
    size_t timing_count;
    size_t base_bytes; // resident in a device's worker before it had the model; otherwise 0
    size_t peak_bytes; // the most that the process has had resident
    bool is_emulated;  // the NPU is Qualcomm's emulator, whose times say nothing about a real one
    // These two cover all calls so far.
    uint64_t recoveries; // runs that were repeated because the NPU restarted or was out of memory
    const char *notice;  // the last thing that the user should know of and that was no failure
} tap_call_info;

// Valid until the next call on the session.
const tap_call_info *tap_session_last_call(tap_session *session);

// On the NPU, a session compares a run with the CPU if it is a graph's first, if its inputs are
// unlike those already checked, or if an output is not finite. If the run is off by more than
// rounding explains, the session moves nodes to the CPU and runs again; with `no_fallback` it fails
// instead. The observer hears only of the run that stands, once that has ended.
typedef struct tap_check_info {
    bool is_on; // not for a compiled file or a fixed-point model, nor with `no_workarounds`
    uint64_t checks;
    uint64_t builds; // of graphs that were only tried
    double seconds;
    size_t mended_count; // nodes that it has moved
} tap_check_info;

// Valid until the session is freed.
const tap_check_info *tap_session_checks(const tap_session *session);
// Why the self-check moved a node to the CPU, or NULL if it did not. Valid likewise.
const char *tap_session_mend(const tap_session *session, size_t node_index);

// One change that a session made to its graph.
typedef struct tap_rewrite {
    const char *name; // such as "fuse Gelu"
    const char *node; // where it was made
    bool is_fusion;   // `no_fusion` would have left it out
    bool is_checked;  // both its sides were evaluated
} tap_rewrite;

// With `check_rewrites` or `max_fusions`, the rewrites so far, in order; NULL past the last. Valid
// until the next run.
const tap_rewrite *tap_session_rewrite(const tap_session *session, size_t index);

// Compiling ahead of time ------------------------------------------------------------------------

// Start from `{.size = sizeof(tap_compile_options)}`.
typedef struct tap_compile_options {
    size_t size;
    // `shape_count` sets of shapes, each with one for every input of the model, in its order. A
    // shape with anything unknown stands for the default value's. With none, the declared ones.
    const tap_shape *shapes;
    size_t shape_count;
    bool share_weights;      // store the weights once for all shapes
    const char *dump_filter; // makes a debug build, which can tap the names that match; "*" for all
    // NULL, or a tensor or NULL for each of `shapes`. An input whose values decide shapes, such as
    // a length, needs one or a default, and the file then takes only that value. The self-check
    // runs on each set that has every input, and what it moves stays on the CPU in the file.
    const tap_tensor *const *values;
} tap_compile_options;

// Builds the model for the NPU, and writes an ONNX file that tap_model_load reads like any other.
// The file appears whole or not at all. Either set of options may be NULL; the backend must be
// "qnn" or unset, and the observer is not used.
TAP_MUST_USE tap_status tap_model_compile(const tap_model *model, const tap_options *options,
                                          const tap_compile_options *compile_options,
                                          const char *path);

// What a compiled file records. One from another producer has version 0, and nothing else is set.
typedef struct tap_compilation {
    int format_version;
    const char *soc;
    const char *sdk_version;
    const char *checksum;
    bool shares_weights;
    const char *dump_filter;         // NULL unless it is a debug build
    const tap_shape *shapes;         // as in tap_compile_options
    const tap_tensor *const *values; // likewise: NULL for an input that may have any
    size_t shape_count;
    size_t graph_count;   // over all shapes
    size_t late_count;    // nodes that are planned only at run, since their shapes depend on data
    size_t checked_count; // samples that the self-check ran on
    bool is_fixed_point;  // and so exempt from the self-check
    // By node. The placements are for the first set of shapes, with no backend for a late node.
    const tap_placement *placements;
    const char **mends;        // as tap_session_mend gives
    const tap_bucket *buckets; // that its sessions pad to, with their sizes in order
    size_t bucket_count;
} tap_compilation;

// NULL unless the model has EPContext nodes. Its sessions use "qnn" with no need to be told, and
// its nodes are those of the model that tensortap compiled it from.
const tap_compilation *tap_model_compilation(const tap_model *model);
// The tensors that leave the graphs built for one set of shapes, in turn, as a tap would get them
// but without data. Returns false past the last.
bool tap_model_compiled_tensor(const tap_model *model, size_t shape_index, size_t index,
                               tap_event *event);

// This build and this machine --------------------------------------------------------------------

typedef struct tap_op_info {
    const char *name;
    const char *domain;       // "" for ONNX's own
    unsigned shape_inputs;    // bit i: the value of input i decides an output's shape
    bool runs_between_stages; // only running it tells its outputs' shapes
    bool has_qnn_lowering;
} tap_op_info;

// The ops that models may use, in turn. Returns false past the last.
bool tap_op_describe(size_t index, tap_op_info *info);

// The instruction sets that this CPU can run, worst first; NULL past the last. After "scalar" comes
// "avx2", "avxvnni", "avx512" and "avx512vnni" on x86, or "neon", "dotprod" and "i8mm" on Arm.
const char *tap_isa_name(size_t index);
// The cores that this process may use, as its affinity and its cgroup's quota allow.
int tap_core_count(void);

typedef struct tap_qnn_info {
    char path[4096];
    char build[64];
    char api_version[40];
    char soc[16];
} tap_qnn_info;

// Fails unless Qualcomm's libraries are where a session would look. It keeps nothing loaded.
TAP_MUST_USE tap_status tap_qnn_find(const tap_options *options);
// As tap_session_create_tensor, for a plain tensor that is needed before any session.
TAP_MUST_USE tap_status tap_qnn_create_tensor(tap_dtype dtype, const tap_shape *shape,
                                              tap_tensor **tensor);
// Loads Qualcomm's libraries as a session with these options would, and reports on them.
TAP_MUST_USE tap_status tap_qnn_probe(const tap_options *options, tap_qnn_info *info);

// Start from `{.size = sizeof(tap_machine_info)}`.
typedef struct tap_machine_info {
    size_t size;
    char platform[32]; // such as "android aarch64"
    char soc[32];      // as a device's system names it; may be empty
    int cores;
    char isas[96];          // as tap_isa_name gives them, with a space between
    char qnn_failure[2048]; // why QNN cannot be used; if that is empty, `qnn` is set
    tap_qnn_info qnn;
} tap_machine_info;

// Reports on the options' device or, without one, on this machine.
TAP_MUST_USE tap_status tap_machine_probe(const tap_options *options, tap_machine_info *info);

#if defined(__GNUC__)
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
