// The names in a report's folder.

#ifndef TAP_DEBUG_REPORT_FILES_H
#define TAP_DEBUG_REPORT_FILES_H

#define TAP_REPORT_JSON "debug.json"
#define TAP_REPORT_PAGE "report.html"
#define TAP_FIX_VALUES "fix_[0-9]*_*.npy" // what tap_folder_write_overrides puts beside the fix
#define TAP_REPORT_REPRODUCER "reproducer"

// These are inside the reproducer.
#define TAP_REPRODUCER_MODEL "model.onnx"
#define TAP_REPRODUCER_README "README.txt"
#define TAP_REPRODUCER_DATA "test_data_set_0"

#endif
