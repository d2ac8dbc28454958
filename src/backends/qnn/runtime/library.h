// Finds and loads Qualcomm's HTP library, or another QNN backend that the user names.

#ifndef TAP_BACKENDS_QNN_RUNTIME_LIBRARY_H
#define TAP_BACKENDS_QNN_RUNTIME_LIBRARY_H

#include "backends/qnn/runtime/api.h"
#include "base/arena.h"

// How the failure starts if there is no library.
#define TAP_QNN_NOT_LOADED "cannot load Qualcomm's QNN libraries"

typedef struct tap_qnn_library {
    const qnn_provider *provider;
    char path[TAP_MAX_PATH];
} tap_qnn_library;

// Uses the first of these that is set: the options' qnn_path, $TENSORTAP_QNN_PATH, $QNN_SDK_ROOT,
// the loader's own path. The library stays loaded until the process ends.
TAP_MUST_USE tap_status tap_qnn_library_load(const tap_options *options, tap_qnn_library *library);
// Looks in the same place, and keeps nothing loaded.
TAP_MUST_USE tap_status tap_qnn_library_find(const tap_options *options);
// The NPU's own libraries, one for each architecture, that go with the backend in `folder`. A wheel
// has them in that folder, and an SDK in folders beside it.
TAP_MUST_USE tap_status tap_qnn_list_skels(const char *folder, tap_arena *arena,
                                           const char ***paths, size_t *count);
// Refuses a library that cannot save and load HTP's context binaries.
TAP_MUST_USE tap_status tap_qnn_check_has_binaries(const tap_qnn_library *library);

#endif
