// Part of tools.h.
