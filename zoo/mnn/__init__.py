"""Cases in MNN's format, made by its converter and answered by its runtime."""
