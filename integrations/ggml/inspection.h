// Dumps, the debugger and its fixes for one program, as the environment asks for them. docs/ggml.md
// lists the variables. With none set, these calls do nothing.

#ifndef TAP_GGML_INSPECTION_H
#define TAP_GGML_INSPECTION_H

#include "graph_builder.h"

typedef struct inspection inspection;

// Adds to `options`. The inspection must outlive the session that is made with them. Free it even
// after a failure.
TAP_MUST_USE tap_status inspection_create(const graph_builder *d, const tap_builder *builder,
                                          tap_options *options, inspection **made);
void inspection_free(inspection *i);

TAP_MUST_USE tap_status inspection_before_run(inspection *i, const tap_feed *feeds, size_t count);
TAP_MUST_USE tap_status inspection_after_run(inspection *i);
// After the last run.
TAP_MUST_USE tap_status inspection_commit(inspection *i, tap_session *session);

#endif
