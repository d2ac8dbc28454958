// A dump's manifest, as ours and as MNN's, through the comparison and its report.

#include <stdlib.h>

#include "support.h"

static void compare(const char *dump) {
    const char *input = "a.raw";
    const tap_sample_source inputs = {sizeof inputs, &input, 1};
    const tap_dump_source source = {sizeof source, dump, .inputs = &inputs, .threads = 1};
    tap_report *report = NULL;
    char *json = NULL;
    char *page = NULL;
    if (succeeds(tap_compare_dumps(furnished_model(), &source, NULL, &report))) {
        succeeds(tap_report_json(report, NULL, &json));
        succeeds(tap_report_html(report, &page));
    }
    free(page);
    free(json);
    tap_report_free(report);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    write_file("ours/manifest_000000.tsv", data, size);
    write_file("mnn/manifest_000000.tsv", data, size);
    compare("ours");
    compare("mnn");
    return 0;
}
