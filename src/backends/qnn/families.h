// Every family of lowerings. The includer defines TAP_FAMILY.

#include "backends/qnn/families_maths.h"
#include "backends/qnn/families_movement.h"
TAP_FAMILY(conv)
TAP_FAMILY(matmul)
TAP_FAMILY(quantized)
