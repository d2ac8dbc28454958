// The page's style sheet and script. It can be read without the script, which sorts and filters.

#ifndef TAP_DEBUG_REPORT_ASSETS_H
#define TAP_DEBUG_REPORT_ASSETS_H

extern const char tap_page_style[];
extern const char tap_page_script[];

#endif
