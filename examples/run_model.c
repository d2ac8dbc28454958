// Runs small_cnn.onnx on a blank image, and names each tensor on the way.
// Usage: run_model examples/small_cnn.onnx

#include <stdio.h>

#include "tensortap/tensortap.h"

static tap_status show(void *user, const tap_event *event) {
    (void)user;
    printf("%s: %s\n", event->name, tap_shape_text(tap_tensor_shape(event->tensor)).chars);
    return NULL;
}

int main(int count, char **words) {
    const tap_options options = {.size = sizeof options, .observer.on_tensor = show};
    tap_model *model = NULL;
    tap_session *session = NULL;
    tap_tensor *image = NULL;

    tap_status status = tap_model_load(count > 1 ? words[1] : "small_cnn.onnx", &model);
    if (!status) {
        status = tap_session_create(model, &options, &session);
    }
    if (!status) {
        status = tap_tensor_create(TAP_FLOAT32, &(tap_shape){4, {1, 3, 16, 16}}, &image);
    }
    if (!status) {
        status = tap_session_run(session, &(tap_feed){"image", image}, 1);
    }
    if (status) {
        fprintf(stderr, "%s\n", tap_status_message(status));
    } else {
        const float *classes = tap_tensor_data(tap_session_output(session, 0));
        printf("the first class scores %g\n", classes[0]);
    }
    const int result = status != NULL;
    tap_status_free(status);
    tap_tensor_free(image);
    tap_session_free(session);
    tap_model_free(model);
    return result;
}
