// A report as JSON; see tap_report_json.

#ifndef TAP_DEBUG_REPORT_JSON_H
#define TAP_DEBUG_REPORT_JSON_H

#include <jansson.h>

// A string of valid UTF-8 for any bytes, or JSON's null for NULL. NULL if memory runs out.
json_t *tap_json_text(const char *chars);

#endif
