// tensortap's tools: input files, dumps, comparison, the debugger and the quantiser.
//
// Link libtensortap-tools in place of libtensortap. The rules of tensortap.h on ownership, threads
// and errors hold here too. docs/formats.md describes the files.

#ifndef TENSORTAP_TOOLS_H
#define TENSORTAP_TOOLS_H

#include "tensortap/tensortap.h"

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#pragma GCC visibility push(default)
#endif

// Samples ----------------------------------------------------------------------------------------

typedef struct tap_feeds {
    const tap_feed *at;
    size_t count;
} tap_feeds;

typedef enum tap_image_layout {
    TAP_IMAGE_AS_DECLARED, // told by which axis of the input has 1 or 3 elements
    TAP_IMAGE_NCHW,
    TAP_IMAGE_NHWC,
} tap_image_layout;

// How an image comes to the height and width that an input takes.
typedef enum tap_image_fit {
    TAP_IMAGE_STRETCH,
    TAP_IMAGE_CROP,      // it is scaled to cover them, and its centre is kept
    TAP_IMAGE_LETTERBOX, // it is scaled to lie within them, in the centre of a grey of 114
} tap_image_fit;

// Where a model's inputs come from: items, a list, or tensors. With none, seeded random data.
typedef struct tap_sample_source {
    size_t size; // sizeof(tap_sample_source)
    // Each is "NAME=FILE" (.npy, .pb, .raw, PNG or JPEG), an .npz file, a file alone for a model
    // with one input, or a case folder. Together they are one sample, but a case brings its own,
    // and a folder in place of a file gives a sample for each of its files.
    const char *const *items;
    size_t item_count;
    const char *input_list;        // a file with one sample per line, as for qnn-net-run
    const char *shapes;            // for random and raw data: "1x8_1x256", or "ids=1x8,mask=1x8"
    float mean[3];                 // an image's pixel p becomes (p / 255 - mean) / deviation
    float deviation[3];            // 0 counts as 1
    tap_image_layout image_layout; // of an input that is given an image, or of a raw file
    const tap_feeds *given;        // one for each sample
    size_t given_count;
    bool use_native_input_files; // raw files hold each input's own type, not float32
    tap_feeds defaults;          // for the inputs that a sample lacks
    tap_image_fit image_fit;
    bool is_bgr; // an image's channels go in that order; `mean` and `deviation` stay in RGB's
} tap_sample_source;

typedef struct tap_sample {
    const char *label; // says where it came from
    bool is_random;
    const tap_feed *feeds;
    size_t feed_count;
    const tap_tensor *const *expected; // by output of the model; NULL where there is none
    const char *notice; // tells the user which inputs were converted to the model's type; or NULL
    const char *name;   // the names of its files, without their folders; otherwise as `label`
} tap_sample;

typedef struct tap_samples tap_samples;

// The model, and all that the source points to, must outlive the samples. There is always at least
// one.
TAP_MUST_USE tap_status tap_samples_create(const tap_model *model, const tap_sample_source *source,
                                           tap_samples **samples);
void tap_samples_free(tap_samples *samples);
size_t tap_samples_count(const tap_samples *samples);
// Reads one sample, which is valid until the next is read.
TAP_MUST_USE tap_status tap_samples_read(tap_samples *samples, size_t index,
                                         const tap_sample **sample);
// Refuses a path at which writing would replace a file that the samples are read from.
TAP_MUST_USE tap_status tap_samples_check_spared(const tap_samples *samples, const char *path);
// The same for any one file.
TAP_MUST_USE tap_status tap_check_spared(const char *input, const char *path);

// Makes a plain copy in an input's type, as samples do: a float from a float, or an integer from an
// integer. Refuses a value that would be lost beyond rounding.
TAP_MUST_USE tap_status tap_tensor_create_converted(const tap_tensor *source, const tap_port *port,
                                                    tap_tensor **tensor);

// Reads one set of shapes, written as in tap_sample_source, into one shape for each input of the
// model. `text` may be NULL. What neither it nor the model settles is -1.
TAP_MUST_USE tap_status tap_parse_shapes(const tap_model *model, const char *text,
                                         tap_shape *shapes);

// The lines of a text file, such as the names of a model's classes, without spaces at their ends or
// empty lines after the last.
TAP_MUST_USE tap_status tap_lines_load(const char *path, tap_strings **lines);
void tap_lines_free(tap_strings *lines);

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

typedef enum tap_results_format {
    TAP_RESULTS_NPY,            // <output>.npy, in sample_N if there are several samples
    TAP_RESULTS_NET_RUN,        // Result_N/<output>.raw, in float32
    TAP_RESULTS_NET_RUN_NATIVE, // Result_N/<output>_native.raw, in the output's own type
} tap_results_format;

TAP_MUST_USE tap_status tap_folder_create(const char *path, tap_folder **folder);
// Discards whatever was not committed.
void tap_folder_free(tap_folder *folder);
// Has the commit fail rather than replace or delete a file of these samples, which must live until
// then.
void tap_folder_spare(tap_folder *folder, const tap_samples *samples);
// `name` is relative, and may hold one slash.
TAP_MUST_USE tap_status tap_folder_write(tap_folder *folder, const char *name, const void *bytes,
                                         size_t size);
// Writes the outputs of a session's last run, which was of one of `sample_count` samples. Older
// results of the same outputs go, however many samples they had. Characters that are unsafe in a
// file name become "_", and a number is added if that makes two names the same.
TAP_MUST_USE tap_status tap_folder_write_results(tap_folder *folder, tap_results_format format,
                                                 const tap_model *model, const tap_session *session,
                                                 size_t sample, size_t sample_count);
// Writes a tensor, made plain, as the .pb file of a case. `file` is as `name` is for any bytes.
TAP_MUST_USE tap_status tap_folder_write_pb(tap_folder *folder, const char *file, const char *name,
                                            const tap_tensor *tensor);
TAP_MUST_USE tap_status tap_folder_commit(tap_folder *folder);

// Dumps ------------------------------------------------------------------------------------------

typedef struct tap_dump tap_dump;

TAP_MUST_USE tap_status tap_dump_create(const char *path, tap_dump **dump);
// Discards a dump that was not committed.
void tap_dump_free(tap_dump *dump);
// Narrows the dump to the tensors whose names match a shell pattern, in which * matches / too. Call
// it before making the session. The pattern must outlive the dump.
void tap_dump_set_filter(tap_dump *dump, const char *pattern);
// As tap_folder_spare.
void tap_dump_spare(tap_dump *dump, const tap_samples *samples);
// For the options of the session to be dumped.
tap_observer tap_dump_observer(tap_dump *dump);
// Call after each run. Writes that run's manifest, if any tensor was tapped.
TAP_MUST_USE tap_status tap_dump_end_run(tap_dump *dump);
// The tensors written so far, over all runs.
size_t tap_dump_tensor_count(const tap_dump *dump);
// Describes the model and the session in dump.json, and replaces any older dump in the folder.
TAP_MUST_USE tap_status tap_dump_commit(tap_dump *dump, const char *model_path,
                                        const tap_session_info *info);

// Profiles ---------------------------------------------------------------------------------------

// Sums the timings of a session's runs. The model must outlive it.
typedef struct tap_profile tap_profile;

// Each figure is the mean over the runs.
typedef struct tap_profile_summary {
    size_t runs;
    double seconds;
    double npu_seconds;   // of those, what the NPU itself took
    double other_seconds; // in no row: converting inputs and outputs, planning and checking
    double flops;
    const tap_timing *rows; // slowest first
    size_t row_count;
} tap_profile_summary;

TAP_MUST_USE tap_status tap_profile_create(tap_profile **profile);
void tap_profile_free(tap_profile *profile);
// Adds the last run of a session that has `profiles`.
TAP_MUST_USE tap_status tap_profile_add(tap_profile *profile, tap_session *session);
// The summary is valid until the next call on the profile.
TAP_MUST_USE tap_status tap_profile_summarize(tap_profile *profile,
                                              const tap_profile_summary **summary);
// The summary as a JSON document, which the caller passes to free().
TAP_MUST_USE tap_status tap_profile_json(tap_profile *profile, char **text);
// Writes a mean run in Chrome's trace format, which Perfetto opens. The file appears whole or not
// at all.
TAP_MUST_USE tap_status tap_profile_save_trace(tap_profile *profile, const char *path);

// Override files ---------------------------------------------------------------------------------

#define TAP_FIX_FILE "fix.json"

// For tap_options. The names are checked against the model when a session is made.
typedef struct tap_override_file {
    const tap_override *overrides;
    size_t count;
} tap_override_file;

TAP_MUST_USE tap_status tap_override_file_load(const char *path, tap_override_file **file);
void tap_override_file_free(tap_override_file *file);
// Writes TAP_FIX_FILE, and the overrides' values beside it.
TAP_MUST_USE tap_status tap_folder_write_overrides(tap_folder *folder,
                                                   const tap_override *overrides, size_t count);

// The debugger -----------------------------------------------------------------------------------

// docs/debugging.md describes the method. An output's error is the largest, over its parts, of a
// part's largest error over its largest magnitude; it is infinite if a shape, an integer, a NaN or
// an infinity differs.

// Start from `{.size = sizeof(tap_debug_options)}`: zero is the default of every other field.
typedef struct tap_debug_options {
    size_t size;
    double max_error; // bounds the outputs' error; default 1e-3 in FP32, 1e-2 in 16 bits, else 5e-2
    const tap_model *float_model; // the original of a quantised model, to explain it against
    size_t max_memory;            // bytes of tensors to tap at once; default: no limit
    double time_limit;            // seconds for each run of the target; default 600
    const char *worker; // the program that runs the target; default: the one beside the library
    void (*on_progress)(void *user, const char *text);
    void *user;
} tap_debug_options;

// The figures of one of the target's tensors, over all samples. The first four are L2 norms of an
// error over that of the right values; they are infinite if an element is mismatched, and NaN if
// they could not be measured.
typedef struct tap_layer_error {
    const char *tensor;
    tap_layer layer;
    tap_shape shape; // in the last sample
    tap_storage storage;
    double accumulated; // against the reference
    double own;         // against a replay of the layer from the target's own inputs
    double expected;    // what rounding that replay costs
    double rounded;     // the accumulated error of a whole run on the host that only rounds
    double own_steps;   // the own error's RMS in quantisation steps; NaN without an encoding
    bool is_anomalous;  // its own error is more than its number format explains
    size_t worst_sample;
    // These are of the accumulated error too.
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

typedef enum tap_fault_kind {
    TAP_FAULT_OVERFLOW,
    TAP_FAULT_UNDERFLOW,
    TAP_FAULT_SATURATION, // values are clipped at the ends of a range
    TAP_FAULT_PRECISION,  // the step is too coarse, or the op magnifies rounding
    TAP_FAULT_ENCODING,   // a gain or a shift
    TAP_FAULT_LAYOUT,     // the right values in another order
    TAP_FAULT_DEAD_INPUT, // the output does not depend on the input
    TAP_FAULT_WRONG_OP,   // none of these: the backend's op differs from ONNX's
    TAP_FAULT_CRASH,      // the backend crashes, hangs or fails
} tap_fault_kind;

// As in reports, such as "dead-input".
const char *tap_fault_kind_name(tap_fault_kind kind);

#define TAP_PORTRAIT_BINS 48

// The largest error along an axis of `extent`, in `count` equal parts.
typedef struct tap_error_profile {
    size_t extent;
    size_t count;
    size_t worst; // along the axis
    double errors[TAP_PORTRAIT_BINS];
} tap_error_profile;

// What a culprit's tensor looks like beside the right one.
typedef struct tap_portrait {
    double low; // the ends of both histograms
    double high;
    size_t actual_counts[TAP_PORTRAIT_BINS];
    size_t right_counts[TAP_PORTRAIT_BINS];
    int channel_axis;
    tap_error_profile by_channel;
    tap_error_profile by_position; // over all other axes, in row-major order
    double gain;                   // of the best line from the right values to the actual ones
    double shift;
    double clipped_share; // of the right values that lie outside the actual ones' range
    size_t not_finite;
} tap_portrait;

typedef struct tap_culprit {
    const tap_source *node;
    const tap_source *const *with; // the rest of its fused group or pair
    size_t with_count;
    tap_fault_kind kind;
    const char *evidence;
    const char *tensor; // in which the fault shows; empty for a crash
    size_t sample;
    double effect;                // the outputs' error if nothing else were wrong
    const tap_portrait *portrait; // or NULL
} tap_culprit;

typedef struct tap_fix {
    bool verified;                 // a run of every sample on the target has restored the outputs
    const tap_override *overrides; // those that the options had, and then the new ones
    size_t override_count;
    double error;      // of the outputs in that run; NaN if there was none
    size_t partitions; // its cost, as in tap_session_info
    size_t crossing_bytes;
} tap_fix;

typedef struct tap_file {
    const char *name; // relative
    const void *bytes;
    size_t size;
} tap_file;

typedef struct tap_quantized_tensor {
    const char *name;
    const tap_source *node; // that writes it or, for a weight, reads it
    bool is_weight;
    double snr_db; // of the outputs, if nothing else were quantised
} tap_quantized_tensor;

// A quantised model beside its float original. Each figure is the outputs' SNR in the worst sample.
typedef struct tap_quantization_report {
    const char *blame;         // "activations", "weights", "both" or "neither"
    double total_snr_db;       // the target against the float model
    double quantized_snr_db;   // the quantised model on the host against it: what quantising costs
    double device_snr_db;      // the target against that: what the device adds
    double activations_snr_db; // with only the activations quantised
    double weights_snr_db;     // with only the weights
    double fixed_snr_db;       // the target with the fix against the float model; NaN without one
    const tap_quantized_tensor *tensors; // most harmful first
    size_t tensor_count;
} tap_quantization_report;

typedef struct tap_sample_error {
    size_t index;
    const char *name; // as in tap_sample
    double error;     // of its worst output
} tap_sample_error;

// A node that the self-check moves to the CPU.
typedef struct tap_mend {
    const tap_source *node;
    const char *reason;
} tap_mend;

// A layer whose right results, in the worst sample, pass FP16's range.
typedef struct tap_overflow {
    const tap_layer_error *layer; // NULL if there is none
    double peak;
} tap_overflow;

// A language model's scores for each next token, beside the reference's. Tokens count from 0
// through all the samples. The divergence is Kullback and Leibler's, in nats.
typedef struct tap_decoder_report {
    const char *output;
    size_t token_count;
    size_t same_top_count;
    double mean_divergence;
    double largest_divergence;
    size_t first_token; // that diverges; SIZE_MAX if none does
    size_t first_sample;
    const tap_layer_error *first_layer; // that is off for that token; or NULL
} tap_decoder_report;

typedef enum tap_verdict {
    TAP_VERDICT_HEALTHY, // the outputs are within the bound
    TAP_VERDICT_FAULTY,
    TAP_VERDICT_INCONCLUSIVE,
} tap_verdict;

const char *tap_verdict_name(tap_verdict verdict);

typedef struct tap_report {
    tap_verdict verdict;
    const char *reason;
    const tap_culprit *culprits; // worst first
    size_t culprit_count;
    const tap_fix *fix; // or NULL
    const char *const *notes;
    size_t note_count;
    const tap_file *reproducer; // a case folder for the first fault found
    size_t reproducer_count;

    double bound;
    double error;         // of the worst output in the worst sample
    double rounded_error; // the same for a run on the host that only rounds
    size_t sample_count;
    size_t worst_sample;
    size_t first_bad_sample; // the first step that diverges; SIZE_MAX if none does
    const tap_output_error *outputs;
    size_t output_count;
    const tap_layer_error *layers; // in the order in which they ran
    size_t layer_count;

    tap_session_info target;
    size_t target_builds;  // for the verdict and the fix
    size_t search_builds;  // for bisection, the reproducer and the search for wider types
    size_t fallback_count; // nodes that the CPU ran, about which the target has shown nothing
    bool taps_change_result;
    bool ran_in_process; // there was no worker, so a crash would have ended this process

    const tap_quantization_report *quantization; // NULL without a float model

    const char *model;     // its path, as given; NULL if it has no file
    const char *inputs;    // says which the verdict rests on
    const char *arguments; // the model, inputs and target, quoted for a shell; NULL with `model`
    bool has_random_inputs;
    size_t quantized_bits;           // the fewest that the model quantises an activation to; or 0
    const tap_sample_error *samples; // `sample_count` of them
    double usual_bound;              // below `bound` if that has been raised for rounding
    const tap_mend *mends;           // every figure is of the target with these moves
    size_t mend_count;
    tap_overflow first_overflow;
    tap_overflow first_harmful_overflow; // the first that the target gets wrong
    const char *cure; // a flag that restores the outputs if the CPU backend is at fault; or NULL
    // For a faulty NPU in a device, what the host's emulator is: "right", "same" if the fix
    // restores it too, or "wrong". NULL if it was not tried.
    const char *on_emulator;
    const tap_decoder_report *decoder; // NULL unless an output holds the scores of tokens
} tap_report;

// Finds out whether the target that `options` describe runs the samples rightly and, if not, where
// and why. Either set of options may be NULL. The models must outlive the report.
TAP_MUST_USE tap_status tap_debug(const tap_model *model, const tap_options *options,
                                  tap_samples *samples, const tap_debug_options *settings,
                                  tap_report **report);
void tap_report_free(tap_report *report);

// Dumps made elsewhere ---------------------------------------------------------------------------

// Start from `{.size = sizeof(tap_dump_source)}`.
typedef struct tap_dump_source {
    size_t size;
    const char *path;  // of a dump of ours, one of MNN's, or qnn-net-run's output folder
    const char *other; // a second dump of the same inputs, of any kind; or NULL
    // What the target was fed: sample N for execution N. If a dump holds its inputs, this may be
    // NULL, and is read only with `checks_inputs`.
    const tap_sample_source *inputs;
    bool has_native_files; // qnn-net-run's files hold their own types, even without "_native"
    int threads;           // for the replays; default: as for a session
    bool checks_inputs;    // refuses `inputs` that differ from those that a dump holds
} tap_dump_source;

// As tap_debug, but with no target to run, so the fix is never verified. Given two dumps, it
// reports on the one that is wrong where they first part; two that agree are healthy. `settings`
// may be NULL, and only its bound and progress callback are used. The model must outlive the
// report.
TAP_MUST_USE tap_status tap_compare_dumps(const tap_model *model, const tap_dump_source *source,
                                          const tap_debug_options *settings, tap_report **report);

// Showing and saving reports ---------------------------------------------------------------------

// In the first two calls, `folder` is where the report has been saved, or NULL.

// Receives one finding, such as "Culprit" and a sentence. Names in it are as the model has them.
typedef void tap_line_visitor(void *user, const char *label, const char *text);

// Puts a report into a few plain lines, the verdict first.
TAP_MUST_USE tap_status tap_report_describe(const tap_report *report, const char *folder,
                                            tap_line_visitor *visit, void *user);
// The whole report as a JSON document, which the caller passes to free().
TAP_MUST_USE tap_status tap_report_json(const tap_report *report, const char *folder, char **text);
// The same as a page that needs no other file. The page that tap_report_save writes also says where
// the fix is.
TAP_MUST_USE tap_status tap_report_html(const tap_report *report, char **text);

// Where a report goes, and what it was made from.
typedef struct tap_report_place {
    size_t size; // sizeof(tap_report_place)
    const char *folder;
    const char *const *inputs; // models and dumps, and any items of a tap_sample_source
    size_t input_count;
    const char *input_list; // or NULL
    const char *overrides;  // or NULL; a new fix, which includes them, may take this file's place
} tap_report_place;

// Refuses a folder in which saving a report could replace or delete one of its inputs.
TAP_MUST_USE tap_status tap_report_check_place(const tap_report_place *place);
// After that check, writes debug.json, report.html, fix.json if there is a fix, and reproducer/ if
// there is one. They appear together or not at all, and nothing of an older report remains.
TAP_MUST_USE tap_status tap_report_save(const tap_report *report, const tap_report_place *place);

// Evaluation -------------------------------------------------------------------------------------

typedef struct tap_sample_score {
    size_t index;
    const char *name; // as in tap_sample
    double snr_db;
} tap_sample_score;

#define TAP_WORST_SAMPLES 5

// An SNR is held between -20 and 100 dB, and is the former if the shapes differ. A share that does
// not apply is NaN: those need an output of floats whose rows are the scores of classes.
typedef struct tap_output_score {
    const char *name;
    double snr_db;            // the mean over the samples
    double top1_agreement;    // the share of rows in which both models have the same best class
    double top5_agreement;    // and in which the original's best is among the model's five
    double accuracy;          // the share in which the model's best class is the label
    double original_accuracy; // likewise
    tap_sample_score worst[TAP_WORST_SAMPLES]; // in order
    size_t worst_count;
} tap_output_score;

typedef struct tap_evaluation {
    size_t sample_count;
    const tap_output_score *outputs;
    size_t output_count;
    size_t fallback_count; // nodes that the CPU ran in the target's place
    const char *fallback;  // names the first of those, with the reason; or NULL
    tap_session_info target;
} tap_evaluation;

// Start from `{.size = sizeof(tap_eval_options)}`.
typedef struct tap_eval_options {
    size_t size;
    const tap_model *original; // runs on this machine's CPU, in FP32
    const char *labels;        // a file with each sample's class, as in docs/formats.md; or NULL
    void (*on_progress)(void *user, const char *text);
    void *user;
} tap_eval_options;

// Runs a model on the target that `options` describe, and compares it with its original.
TAP_MUST_USE tap_status tap_evaluate(const tap_model *model, const tap_options *options,
                                     tap_samples *samples, const tap_eval_options *settings,
                                     tap_evaluation **evaluation);
void tap_evaluation_free(tap_evaluation *evaluation);
// As a JSON document, which the caller passes to free().
TAP_MUST_USE tap_status tap_evaluation_json(const tap_evaluation *evaluation, char **text);
TAP_MUST_USE tap_status tap_evaluation_describe(const tap_evaluation *evaluation,
                                                tap_line_visitor *visit, void *user);

// The quantiser ----------------------------------------------------------------------------------

// docs/quantizing.md describes the method. Start from `{.size = sizeof(tap_quantize_options)}`.
typedef struct tap_quantize_options {
    size_t size;
    int activations;       // 8 or 16 bits; by default, a mixture
    double target_snr_db;  // that the narrowest mixture must reach; default 25
    double max_wide;       // if not 0, the best mixture with at most this share of elements wide
    const char *encodings; // AIMET's file of ranges, in place of all those and of samples
    void (*on_progress)(void *user, const char *text);
    void *user;
} tap_quantize_options;

typedef struct tap_tensor_cost {
    const char *name;
    const char *node; // that writes it; NULL for an input or a constant
    size_t elements;
    int bits;          // in which it is stored
    bool is_ever_wide; // as stored, or for a reader
    double low;        // the ends of that encoding
    double high;
    double snr_db; // of the outputs, if only this tensor were quantised, to 8 bits
} tap_tensor_cost;

// Each SNR is the mean over the samples that were held out, for the output where that is lowest. A
// figure that was not measured is NaN.
typedef struct tap_quantize_report {
    const char *shortfall; // why the file is not what was asked for; or NULL
    const char *file;
    const char *page; // NULL if none was written
    size_t fitted_samples;
    size_t held_out_samples;
    double snr_db;
    double weights_snr_db; // with the activations in floats
    double wide_share;
    const char *soc;
    double emulator_snr_db; // on the first two of those samples
    double cpu_snr_db;      // on the same two
    const char *const *notes;
    size_t note_count;
    const tap_tensor_cost *tensors; // most harmful first
    size_t tensor_count;
} tap_quantize_report;

// Writes a QDQ model to `path`, and a page about it with ".html" added to that. They appear
// together or not at all. Of `options` it uses the SoC, the libraries, the threads, `no_check` and
// the fixed inputs. With encodings, `samples` is NULL.
TAP_MUST_USE tap_status tap_model_quantize(const tap_model *model, const tap_options *options,
                                           tap_samples *samples,
                                           const tap_quantize_options *settings, const char *path,
                                           tap_quantize_report **report);
void tap_quantize_report_free(tap_quantize_report *report);
// As for an evaluation.
TAP_MUST_USE tap_status tap_quantize_report_json(const tap_quantize_report *report, char **text);
TAP_MUST_USE tap_status tap_quantize_report_describe(const tap_quantize_report *report,
                                                     tap_line_visitor *visit, void *user);

#if defined(__GNUC__)
#pragma GCC visibility pop
#endif

#ifdef __cplusplus
}
#endif

#endif
