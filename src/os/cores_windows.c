#include "os/cores.h"

#include "os/win32.h"

int tap_core_count(void) {
    DWORD_PTR allowed = 0;
    DWORD_PTR all = 0;
    const bool is_known = GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed;
    return is_known ? __builtin_popcountll(allowed)
                    : (int)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

// The processors that Windows runs on have no in-order cores worth leaving out.
int tap_big_core_count(void) {
    return tap_core_count();
}
