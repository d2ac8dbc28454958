// Every routine. The first that takes a node runs it. The includer defines TAP_ROUTINE.

TAP_ROUTINE(attention)
TAP_ROUTINE(rotary)
TAP_ROUTINE(pool)
TAP_ROUTINE(softmax)
TAP_ROUTINE(layer_norm)
TAP_ROUTINE(move_channels_first)
TAP_ROUTINE(concat)
TAP_ROUTINE(reorder)
TAP_ROUTINE(move_in_either_layout)
TAP_ROUTINE(move)
TAP_ROUTINE(gather)
