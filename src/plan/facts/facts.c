#include "plan/facts/facts.h"

#include <math.h>

#include "ops/op.h"

const tap_facts *tap_facts_of(const tap_value *value) {
    static const tap_facts unknown = {
        {-INFINITY, INFINITY}, .safe = {-INFINITY, INFINITY}, .is_only_moved = true};
    while (!value->facts && value->producer && value->producer->op == &tap_op_convert) {
        value = value->producer->inputs[0];
    }
    return value->facts ? value->facts : &unknown;
}
