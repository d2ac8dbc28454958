// An input list, through reading and running its samples.

#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    write_file("list.txt", data, size);
    run_samples(furnished_model(), (tap_options){0}, (tap_sample_source){.input_list = "list.txt"});
    return 0;
}
