#include "formats/load.h"

#include <string.h>

#include "formats/mnn/load.h"
#include "formats/onnx/import/load.h"
#include "os/string.h"

// What people give in place of a model. A mark lies at its offset, or anywhere if that is -1.
static const struct other_format {
    const char *start;
    int offset;
    const char *mark;
    const char *advice;
} other_formats[] = {
    {"version https://git-lfs", 0, "",
     "a Git LFS pointer, not the model; fetch that with 'git lfs pull'"},
    {"", 4, "TFL3", "a TensorFlow Lite model; convert it with tf2onnx or with MNN's converter"},
    {"", 4, "ORTM", "in ONNX Runtime's own .ort format; use the .onnx file that it was made from"},
    {"GGUF", 0, "", "a GGUF file; run it in llama.cpp, with tensortap's plug-in"},
    {"PK\3\4", -1, "data.pkl", "a PyTorch checkpoint; export the model with torch.onnx.export"},
    {"\x80\x02\x8a\x0a", 0, "", "a PyTorch checkpoint; export the model with torch.onnx.export"},
    {"PK\3\4", -1, "dlc.metadata", "a Qualcomm DLC; use the model that it was converted from"},
    {"PK\3\4", 0, "", "a ZIP archive; unpack it, and give the .onnx or .mnn file"},
    {"", 8, "{\"", "a safetensors file, which has only weights; export the model to ONNX"},
};

static bool has_at(tap_bytes file, size_t offset, const char *text) {
    const size_t length = strlen(text);
    return file.size >= offset + length && memcmp(file.data + offset, text, length) == 0;
}

static tap_status refuse_other_formats(tap_bytes file) {
    for (size_t i = 0; i < TAP_COUNT_OF(other_formats); i++) {
        const struct other_format *f = &other_formats[i];
        TAP_REQUIRE(!has_at(file, 0, f->start) ||
                        !(f->offset < 0
                              ? tap_contains_bytes(file.data, file.size, f->mark, strlen(f->mark))
                              : has_at(file, (size_t)f->offset, f->mark)),
                    "it is %s", f->advice);
    }
    return NULL;
}

tap_status tap_read_model(tap_onnx_model *model) {
    const tap_bytes file = model->files.contents.file;
    TAP_REQUIRE(file.size, "the file is empty; download or export it again");
    if (tap_is_onnx(file)) {
        return tap_onnx_read(model);
    }
    TAP_TRY(refuse_other_formats(file));
    TAP_REQUIRE(tap_is_mnn(file),
                "it is not an ONNX model or an MNN one; export the model to a .onnx file");
    return tap_mnn_read(model);
}
