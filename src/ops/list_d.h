// More ops. The includer defines TAP_OP.
