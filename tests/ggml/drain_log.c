// Preloaded into llama.cpp's programs. They print from a thread that they do not wait for at exit,
// so on a busy machine their last lines would be lost.

// From llama.cpp's common/log.h, which is C++. Programs that do not link it have neither.
__attribute__((weak)) void *log_main(void) __asm__("_Z15common_log_mainv");
__attribute__((weak)) void log_pause(void *log) __asm__("_Z16common_log_pauseP10common_log");

__attribute__((destructor)) static void drain_log(void) {
    if (log_main) {
        log_pause(log_main());
    }
}
