// tensortap's tools: input files, dumps, comparison and the debugger.
//
// Link libtensortap-tools in place of libtensortap. The rules of tensortap.h on ownership, threads
// and errors hold here too. docs/formats.md describes the files.

#ifndef TENSORTAP_TOOLS_H
#define TENSORTAP_TOOLS_H

#include "tensortap/tensortap.h"

#ifdef __cplusplus
extern "C" {
#endif

// Samples ----------------------------------------------------------------------------------------

// Where a model's inputs come from. With no items and no list, they are seeded random data.
typedef struct tap_sample_source {
    size_t size; // sizeof(tap_sample_source)
    // Each is "NAME=FILE" (.npy, .pb, .raw, PNG or JPEG), an .npz file, a file alone for a model
    // with one input, or a case folder. Together they are one sample, but a case brings its own.
    const char *const *items;
    size_t item_count;
    const char *input_list; // a file with one sample per line, as for qnn-net-run
    const char *shapes;     // for random and raw data: "1x8_1x256", or "ids=1x8,mask=1x8"
    float mean[3];          // an image's pixel p becomes (p / 255 - mean) / deviation
    float deviation[3];     // 0 counts as 1
} tap_sample_source;

typedef struct tap_sample {
    const char *label; // says where it came from
    bool is_random;
    const tap_feed *feeds;
    size_t feed_count;
    const tap_tensor *const *expected; // by output of the model; NULL where there is none
} tap_sample;

typedef struct tap_samples tap_samples;

// The model and the source's strings must outlive the samples. There is always at least one.
TAP_MUST_USE tap_status tap_samples_create(const tap_model *model, const tap_sample_source *source,
                                           tap_samples **samples);
void tap_samples_free(tap_samples *samples);
size_t tap_samples_count(const tap_samples *samples);
// Reads one sample, which is valid until the next is read.
TAP_MUST_USE tap_status tap_samples_read(tap_samples *samples, size_t index,
                                         const tap_sample **sample);

// Reads one set of shapes, written as in tap_sample_source, into one shape for each input of the
// model. `text` may be NULL. What neither it nor the model settles is -1.
TAP_MUST_USE tap_status tap_parse_shapes(const tap_model *model, const char *text,
                                         tap_shape *shapes);

// Comparison -------------------------------------------------------------------------------------

// Shapes, types and integers must always be equal, and NaN and infinity must match in position.
typedef struct tap_tolerance {
    double rtol; // each float may be off by atol + rtol * |expected|
    double atol;
    bool uses_max_error; // instead, bound the largest error over the largest expected magnitude
    double max_error;
} tap_tolerance;

typedef struct tap_comparison {
    bool passed;
    double max_error; // the largest error over the largest expected magnitude
    tap_text reason;  // why it did not pass
} tap_comparison;

// ONNX's tolerance, or that of the case's data.json.
TAP_MUST_USE tap_status tap_case_tolerance(const char *folder, tap_tolerance *tolerance);
// The tensors may have any storage. A mismatch is a result, not a failure.
TAP_MUST_USE tap_status tap_compare(const tap_tensor *actual, const tap_tensor *expected,
                                    const tap_tolerance *tolerance, tap_comparison *comparison);

// Output folders ---------------------------------------------------------------------------------

// Files that reach their folder together on commit, or not at all.
typedef struct tap_folder tap_folder;

TAP_MUST_USE tap_status tap_folder_create(const char *path, tap_folder **folder);
// Discards whatever was not committed.
void tap_folder_free(tap_folder *folder);
// `name` is relative, and may hold one slash.
TAP_MUST_USE tap_status tap_folder_write(tap_folder *folder, const char *name, const void *bytes,
                                         size_t size);
// Writes a tensor, made plain, as "<name>.npy" in `subfolder` (or NULL). Characters that are unsafe
// in a file name become "_", and a number is added if that makes two names the same.
TAP_MUST_USE tap_status tap_folder_write_npy(tap_folder *folder, const char *subfolder,
                                             const char *name, const tap_tensor *tensor);
TAP_MUST_USE tap_status tap_folder_commit(tap_folder *folder);

// Dumps ------------------------------------------------------------------------------------------

typedef struct tap_dump tap_dump;

TAP_MUST_USE tap_status tap_dump_create(const char *path, tap_dump **dump);
// Discards a dump that was not committed.
void tap_dump_free(tap_dump *dump);
// Narrows the dump to the tensors whose names match a shell pattern, in which * matches / too. Call
// it before making the session. The pattern must outlive the dump.
void tap_dump_set_filter(tap_dump *dump, const char *pattern);
// For the options of the session to be dumped.
tap_observer tap_dump_observer(tap_dump *dump);
// Call after each run. Writes that run's manifest, if any tensor was tapped.
TAP_MUST_USE tap_status tap_dump_end_run(tap_dump *dump);
// The tensors written so far, over all runs.
size_t tap_dump_tensor_count(const tap_dump *dump);
// Describes the model and the session in dump.json, and replaces any older dump in the folder.
TAP_MUST_USE tap_status tap_dump_commit(tap_dump *dump, const char *model_path,
                                        const tap_session_info *info);

// The debugger -----------------------------------------------------------------------------------

// How far one of the target's tensors is from the reference's, over all samples. This is
// accumulated error: it includes whatever the layer was given.
typedef struct tap_layer_error {
    const char *tensor;
    tap_layer layer;
    tap_shape shape;   // in the last sample
    double max_error;  // the largest error over the largest reference magnitude
    double snr_db;     // infinite if there is no error
    double cosine;     // 1 if both are all zero
    size_t masked;     // elements left out because both sides hold an attention mask there
    size_t mismatched; // elements that are NaN or infinite on one side only, or differ in shape
} tap_layer_error;

typedef struct tap_output_error {
    const char *name;
    size_t worst_sample;
    tap_comparison comparison; // of that sample
} tap_output_error;

typedef enum tap_verdict {
    TAP_VERDICT_HEALTHY,      // every output is within the bound
    TAP_VERDICT_INCONCLUSIVE, // one is not, and no node has been shown to be at fault
} tap_verdict;

typedef struct tap_report {
    tap_verdict verdict;
    double max_error; // the bound that was used
    tap_session_info target;
    size_t target_builds;
    size_t fallback_count; // nodes that the CPU ran, about which the target has shown nothing
    const tap_output_error *outputs;
    size_t output_count;
    const tap_layer_error *layers; // in the order in which they ran
    size_t layer_count;
} tap_report;

// Runs every sample on the reference backend and on the target that `options` describe, and
// compares each tensor that both have. A negative `max_error` means 1e-3 in FP32, and 5e-2 in FP16
// or with quantised weights. The model must outlive the report.
TAP_MUST_USE tap_status tap_debug(const tap_model *model, const tap_options *options,
                                  tap_samples *samples, double max_error, tap_report **report);
void tap_report_free(tap_report *report);

#ifdef __cplusplus
}
#endif

#endif
