#include "print.h"

static json_t *json_ops(void) {
    json_t *ops = json_array();
    tap_op_info op;
    for (size_t i = 0; tap_op_describe(i, &op); i++) {
        json_array_append_new(ops, json_pack("{s:s, s:s, s:b}", "name", op.name, "domain",
                                             op.domain, "qnn", op.has_qnn_lowering));
    }
    return json_pack("{s:o}", "ops", ops);
}

static void print_ops(void) {
    puts("| Op | Shape follows the values of | NPU |\n|---|---|---|");
    tap_op_info op;
    for (size_t i = 0; tap_op_describe(i, &op); i++) {
        printf("| %s%s%s |%s", op.domain, *op.domain ? "." : "", op.name,
               op.runs_between_stages ? " any input" : "");
        const char *separator = " input ";
        for (unsigned input = 0; !op.runs_between_stages && input < 32; input++) {
            if (op.shape_inputs >> input & 1) {
                printf("%s%u", separator, input);
                separator = ", ";
            }
        }
        printf(" |%s |\n", op.has_qnn_lowering ? " yes" : "");
    }
}

static json_t *describe(const tap_qnn_info *qnn, tap_status missing) {
    json_t *isas = json_array();
    for (size_t i = 0; tap_isa_name(i); i++) {
        json_array_append_new(isas, json_string(tap_isa_name(i)));
    }
    json_t *library = missing ? json_pack("{s:b, s:o}", "found", false, "reason",
                                          json_text(tap_status_message(missing)))
                              : json_pack("{s:b, s:o, s:o, s:s, s:s}", "found", true, "path",
                                          json_text(qnn->path), "build", json_text(qnn->build),
                                          "api_version", qnn->api_version, "soc", qnn->soc);
    return json_pack("{s:s, s:{s:i, s:o}, s:o}", "version", tap_version(), "cpu", "cores",
                     tap_core_count(), "isas", isas, "qnn", library);
}

static void print_findings(const tap_qnn_info *qnn, tap_status missing) {
    printf("tensortap %s\nCPU: %d cores; instruction sets:", tap_version(), tap_core_count());
    for (size_t i = 0; tap_isa_name(i); i++) {
        printf(" %s", tap_isa_name(i));
    }
    if (missing) {
        say(stdout, "\nQNN: not usable: %s\n", tap_status_message(missing));
    } else {
        say(stdout, "\nQNN: %s\n     build %s, API %s, for %s\n", qnn->path, qnn->build,
            qnn->api_version, qnn->soc);
    }
}

// A machine without QNN is a finding, not a failure.
tap_status command_doctor(const arguments *given, exit_status *result) {
    *result = EXIT_FINE;
    if (given->lists_ops && given->json) {
        return print_json(json_ops());
    }
    if (given->lists_ops) {
        print_ops();
        return NULL;
    }
    tap_qnn_info qnn;
    tap_status missing = tap_qnn_probe(&given->options, &qnn);
    if (missing && exit_status_of(missing) != EXIT_BACKEND) {
        return missing;
    }
    tap_status status = NULL;
    if (given->json) {
        status = print_json(describe(&qnn, missing));
    } else {
        print_findings(&qnn, missing);
    }
    tap_status_free(missing);
    return status;
}
