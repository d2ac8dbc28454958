#include "os/string.h"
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

static json_t *describe(tap_machine_info *machine, const char *device) {
    const tap_qnn_info *qnn = &machine->qnn;
    json_t *isas = json_array();
    for (char *rest = machine->isas, *name; (name = tap_take_token(&rest, " "));) {
        json_array_append_new(isas, json_string(name));
    }
    json_t *library =
        *machine->qnn_failure
            ? json_pack("{s:b, s:o}", "found", false, "reason", json_text(machine->qnn_failure))
            : json_pack("{s:b, s:o, s:o, s:s, s:s}", "found", true, "path", json_text(qnn->path),
                        "build", json_text(qnn->build), "api_version", qnn->api_version, "soc",
                        qnn->soc);
    json_t *far =
        device ? json_pack("{s:o, s:o}", "name", json_text(device), "soc", json_text(machine->soc))
               : NULL;
    return json_pack("{s:s, s:o*, s:o, s:{s:i, s:o}, s:o}", "version", tap_version(), "device", far,
                     "platform", json_text(machine->platform), "cpu", "cores", machine->cores,
                     "isas", isas, "qnn", library);
}

static void print_findings(const tap_machine_info *machine, const char *device) {
    const tap_qnn_info *qnn = &machine->qnn;
    printf("tensortap %s\n", tap_version());
    if (device) {
        say(stdout, "Device: %s, %s%s%s\n", device, machine->platform, *machine->soc ? ", " : "",
            machine->soc);
    }
    say(stdout, "CPU: %d cores; instruction sets: %s\n", machine->cores, machine->isas);
    if (*machine->qnn_failure) {
        say(stdout, "QNN: not usable: %s\n", machine->qnn_failure);
    } else {
        say(stdout, "QNN: %s\n     build %s, API %s, for %s\n", qnn->path, qnn->build,
            qnn->api_version, qnn->soc);
    }
}

tap_status command_doctor(const arguments *given, exit_status *result) {
    *result = EXIT_FINE;
    if (given->lists_ops && given->json) {
        return print_json(json_ops());
    }
    if (given->lists_ops) {
        print_ops();
        return NULL;
    }
    tap_machine_info machine = {sizeof machine};
    TAP_TRY(tap_machine_probe(&given->options, &machine));
    if (given->json) {
        return print_json(describe(&machine, given->options.device));
    }
    print_findings(&machine, given->options.device);
    return NULL;
}
