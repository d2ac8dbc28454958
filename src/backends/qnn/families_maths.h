TAP_FAMILY(elementwise)
TAP_FAMILY(normalization)
