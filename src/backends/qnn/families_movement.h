TAP_FAMILY(movement)
TAP_FAMILY(pool)
TAP_FAMILY(slicing)
