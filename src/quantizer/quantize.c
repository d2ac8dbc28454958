#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backends/qnn/runtime/soc.h"
#include "base/sized.h"
#include "formats/onnx/export/exporter.h"
#include "ops/quantized/linear.h"
#include "os/transaction.h"
#include "passes/passes.h"
#include "quantizer/calibration.h"
#include "quantizer/gains.h"
#include "quantizer/job.h"
#include "quantizer/preparation/preparation.h"
#include "quantizer/report.h"
#include "quantizer/samples.h"
#include "quantizer/writing/encodings.h"
#include "quantizer/writing/qdq.h"
#include "session/backends.h"
#include "session/fixed.h"

#define DEFAULT_TARGET_DB 25
#define DEFAULT_SOC "SM8650"
enum { FIRST_ARCH_WITH_WIDE_OPERANDS = 73 };

typedef struct owned_report {
    tap_quantize_report shown;
    tap_arena arena;
} owned_report;

static tap_status check_settings(tap_quantize_options *how, const tap_samples *samples) {
    const bool has_target = how->target_snr_db != 0;
    const bool has_share = how->max_wide != 0;
    TAP_REQUIRE(!how->activations || how->activations == 8 || how->activations == 16,
                "--activations takes 8, 16 or mixed, not %d", how->activations);
    TAP_REQUIRE(how->max_wide >= 0 && how->max_wide <= 1,
                "--max-wide takes a share from 0 to 1, such as 0.25, not %g", how->max_wide);
    TAP_REQUIRE(how->target_snr_db >= 0, "--target-snr takes decibels above 0, not %g",
                how->target_snr_db);
    TAP_REQUIRE((how->activations != 0) + has_target + has_share + (how->encodings != NULL) <= 1,
                "--activations 8 or 16, --target-snr, --max-wide and --encodings each decide the "
                "widths; give only one");
    TAP_REQUIRE(!how->encodings || !samples,
                "--encodings needs no samples; leave them out, and try them with 'tensortap eval'");
    how->target_snr_db = has_target ? how->target_snr_db : DEFAULT_TARGET_DB;
    return NULL;
}

static tap_status check_is_float(const tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        const char *op = node->op->name;
        TAP_REQUIRE(!strstr(op, "Quantize") && !strstr(op, "Dequantize") &&
                        !strstr(op, "QLinear") && !strstr(op, "Integer") &&
                        node->op != &tap_op_matmul_nbits && node->op != &tap_op_ep_context,
                    "the model is already %s, as node '%s' (%s) shows; give its float original",
                    node->op == &tap_op_ep_context ? "compiled" : "quantised", node->name, op);
        for (size_t b = 0; b < node->body_count; b++) {
            TAP_TRY(check_is_float(node->bodies[b]));
        }
    }
    return NULL;
}

// Old exporters list every weight as an input with a default.
static tap_status copy_graph(tap_quantize_job *job) {
    tap_quantizer *q = &job->q;
    TAP_TRY(tap_graph_clone(q->model->source.graph, &q->arena, &q->graph));
    size_t kept = 0;
    for (size_t i = 0; i < q->graph->input_count; i++) {
        tap_value *input = q->graph->inputs[i];
        const tap_tensor *value = tap_fixed_value(&job->options, input->name);
        value = value ? value : tap_model_input(q->model, i)->default_value;
        input->tensor = value ? *value : input->tensor;
        input->kind = value ? TAP_VALUE_WEIGHT : input->kind;
        q->graph->inputs[kept] = input;
        kept += !value;
    }
    q->graph->input_count = kept;
    return NULL;
}

static tap_status export(tap_quantize_job *job) {
    tap_quantizer *q = &job->q;
    const tap_onnx_model *source = &q->model->source;
    tap_port *inputs = TAP_NEW(&q->arena, tap_port, q->graph->input_count);
    TAP_CHECK_ALLOC(inputs);
    for (size_t i = 0, index = 0; i < q->graph->input_count; i++) {
        TAP_TRY(tap_model_find_input(q->model, q->graph->inputs[i]->name, &index));
        inputs[i] = source->inputs[index];
    }
    const tap_selection whole = {inputs, q->graph->input_count, source->outputs,
                                 q->graph->output_count};
    return tap_export_file(source, q->graph, &whole, &q->arena, &job->file);
}

static tap_status calibrate_and_search(tap_quantize_job *job, const tap_soc *soc) {
    tap_quantizer *q = &job->q;
    tap_isa isa;
    TAP_TRY(tap_isa_choose(job->options.isa, &isa));
    q->kernels = tap_kernels_for(isa.features);
    TAP_TRY(tap_threads_create((size_t)job->options.threads, &q->threads));
    TAP_TRY(tap_run_passes(tap_folding_passes, (tap_rewriter){q->graph}));
    TAP_TRY(tap_run_passes(tap_fusing_passes, (tap_rewriter){q->graph}));
    TAP_TRY(tap_divide_samples(q, job->samples));
    tap_announce(q, "calibrating");
    TAP_TRY(tap_prepare(q, !soc->arch || soc->arch >= FIRST_ARCH_WITH_WIDE_OPERANDS));
    TAP_REQUIRE(q->scheme.edge_count && q->scheme.judged_count,
                "the model has no float32 op that can be quantised; export it in float32, and give "
                "--fix for an input that chooses a branch");
    TAP_TRY(tap_calibrate(q));
    TAP_TRY(tap_plan_gains(q));
    TAP_TRY(tap_keep_answers(q));
    return tap_search(q, &job->solution);
}

static tap_status quantize_by_samples(tap_quantize_job *job, const tap_soc *soc) {
    tap_quantizer *q = &job->q;
    tap_quantize_report *report = job->report;
    tap_score from_weights;
    TAP_TRY(calibrate_and_search(job, soc));
    TAP_TRY(tap_judge_weights(q, job->solution.weights, false, &from_weights));
    report->fitted_samples = q->fitted.count;
    report->held_out_samples = q->held_out.count;
    report->weights_snr_db = from_weights.snr_db;
    report->wide_share = tap_settle_widths(&q->scheme);
    TAP_TRY(tap_list_costs(&q->scheme, job->arena, report));
    TAP_TRY(tap_apply_scheme(q, job->solution.weights));
    TAP_TRY(export(job));
    return tap_assess_file(job);
}

static tap_status check_path(const tap_quantize_job *job, const char *path) {
    TAP_TRY(tap_onnx_files_spare(&job->q.model->source.files, path, "quantised"));
    TAP_TRY(job->q.how.encodings ? tap_check_spared(job->q.how.encodings, path) : NULL);
    return job->samples ? tap_samples_check_spared(job->samples, path) : NULL;
}

static tap_status save(const tap_quantize_job *job) {
    const tap_quantize_report *report = job->report;
    char *text = NULL;
    tap_status status = report->page ? tap_quantize_page(report, &text) : NULL;
    const tap_bytes page = {(const uint8_t *)text, text ? strlen(text) : 0};
    const tap_new_file files[] = {{report->file, &job->file, 1}, {report->page, &page, 1}};
    status = status ? status : tap_replace_files(files, report->page ? 2 : 1);
    free(text);
    return status;
}

static tap_status quantize(tap_quantize_job *job, const char *path) {
    tap_quantizer *q = &job->q;
    tap_quantize_report *report = job->report;
    tap_soc soc;
    TAP_TRY(check_settings(&q->how, job->samples));
    TAP_TRY(tap_keep_fixed(q->model, &job->options, &q->arena));
    TAP_TRY(tap_soc_find(job->options.soc ? job->options.soc : DEFAULT_SOC, &soc));
    report->soc = tap_arena_format(job->arena, "%s", soc.name);
    report->file = tap_arena_format(job->arena, "%s", path);
    report->page = q->how.encodings ? NULL : tap_arena_format(job->arena, "%s.html", path);
    TAP_CHECK_ALLOC(report->soc && report->file && (report->page || q->how.encodings));
    TAP_TRY(check_path(job, path));
    TAP_TRY(report->page ? check_path(job, report->page) : NULL);
    TAP_TRY(check_is_float(q->model->source.graph));
    TAP_TRY(copy_graph(job));
    if (q->how.encodings) {
        TAP_TRY(tap_apply_encodings(q->graph, q->how.encodings));
        TAP_TRY(export(job));
    } else {
        TAP_TRY(quantize_by_samples(job, &soc));
    }
    return save(job);
}

tap_status tap_model_quantize(const tap_model *model, const tap_options *options,
                              tap_samples *samples, const tap_quantize_options *settings,
                              const char *path, tap_quantize_report **report) {
    tap_quantize_job job = {{model}, .samples = samples};
    TAP_TRY(tap_read_options(options, &job.options));
    TAP_TRY(TAP_READ_SIZED(tap_quantize_options, settings, &job.q.how));
    owned_report *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    made->shown = (tap_quantize_report){.snr_db = NAN, NAN, NAN, .emulator_snr_db = NAN, NAN};
    job.report = &made->shown;
    job.arena = &made->arena;
    tap_leases leases;
    tap_status status = tap_onnx_files_lease(&model->source.files, &leases);
    status = status ? status : quantize(&job, path);
    tap_end_leases(&leases);
    tap_stash_release(&job.q.fitted.inputs);
    tap_stash_release(&job.q.held_out.inputs);
    tap_stash_release(&job.q.answers);
    tap_threads_free(job.q.threads);
    tap_arena_release(&job.q.arena);
    if (status) {
        tap_quantize_report_free(&made->shown);
        return status;
    }
    *report = &made->shown;
    return NULL;
}

void tap_quantize_report_free(tap_quantize_report *report) {
    if (report) {
        tap_arena_release(&((owned_report *)report)->arena);
        free(report);
    }
}
