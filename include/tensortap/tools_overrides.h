// Part of tools.h.

// Override files ---------------------------------------------------------------------------------

#define TAP_FIX_FILE "fix.json"

// For tap_options. The names are checked against the model when a session is made.
typedef struct tap_override_file {
    const tap_override *overrides;
    size_t count;
} tap_override_file;

TAP_MUST_USE tap_status tap_override_file_load(const char *path, tap_override_file **file);
void tap_override_file_free(tap_override_file *file);
// Writes TAP_FIX_FILE, and the overrides' values beside it.
TAP_MUST_USE tap_status tap_folder_write_overrides(tap_folder *folder,
                                                   const tap_override *overrides, size_t count);
