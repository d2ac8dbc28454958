#include "base/half.h"
#include "support.h"
#include "tensor/qnn_types.h"

static void check_rounding(uint16_t infinity, float (*widen)(uint16_t),
                           uint16_t (*narrow)(double)) {
    for (uint16_t bits = 0; bits + 1 < infinity; bits++) {
        const uint16_t next = (uint16_t)(bits + 1);
        const double middle = ((double)widen(bits) + widen(next)) / 2;
        assert_int_equal(narrow(widen(bits)), bits);
        assert_int_equal(narrow(-widen(bits)), bits | 0x8000);
        assert_int_equal(narrow(middle), bits % 2 ? next : bits);
        assert_int_equal(narrow(nextafter(middle, 0)), bits);
        assert_int_equal(narrow(nextafter(middle, INFINITY)), next);
    }
    assert_int_equal(narrow(1e300), infinity);
    assert_true(isinf(widen(infinity)) && isnan(widen(narrow(NAN))));
}

static void narrow_floats_round_to_nearest_even(void **state) {
    (void)state;
    check_rounding(0x7C00, tap_half_to_float, tap_half_from_real);
    check_rounding(0x7F80, tap_bfloat_to_float, tap_bfloat_from_real);
    assert_int_equal(tap_half_from_real(1), 0x3C00);
    assert_int_equal(tap_half_from_real(0x1p-24), 1);
    assert_int_equal(tap_half_from_real(65519.9), 0x7BFF);
    assert_int_equal(tap_half_from_real(65520), 0x7C00);
}

static void check_plain(tap_shape shape, tap_storage storage, void *data, const double *expected) {
    tap_tensor *stored = NULL;
    tap_tensor *plain = NULL;
    assert_ok(tap_tensor_wrap(TAP_FLOAT32, &shape, &storage, data, &stored));
    assert_ok(tap_tensor_create_plain(stored, &plain));
    for (size_t i = 0; i < tap_tensor_count(plain); i++) {
        assert_true(tap_real_at(plain, i) == expected[i]);
    }
    tap_tensor_free(stored);
    tap_tensor_free(plain);
}

static void every_storage_reads_as_real_numbers_in_onnx_order(void **state) {
    (void)state;
    const tap_shape shape = {3, {1, 2, 3}};
    const double expected[] = {0, 1, 2, 3, 4, 5};
    check_plain(shape, (tap_storage){TAP_FLOAT16, TAP_LAYOUT_CHANNELS_LAST},
                (uint16_t[]){0, 0x4200, 0x3C00, 0x4400, 0x4000, 0x4500}, expected);
    check_plain(shape, (tap_storage){TAP_FLOAT32, .strides = (int64_t[]){0, 4, 1}},
                (float[]){0, 1, 2, -1, 3, 4, 5}, expected);
    check_plain(shape, (tap_storage){TAP_UINT8, .scale = 0.5F, .zero_point = 100},
                (uint8_t[]){100, 102, 104, 106, 108, 110}, expected);
    check_plain(shape, (tap_storage){TAP_INT4, .scale = 1, .zero_point = -3},
                (uint8_t[]){0xED, 0x0F, 0x21}, expected);
}

static void a_copy_refuses_to_lose_an_integer(void **state) {
    (void)state;
    tap_tensor *large = make_scalar(TAP_INT64, 3e9);
    tap_tensor *narrow = make_scalar(TAP_INT32, 0);
    tap_tensor *list = make_tensor(TAP_INT64, (tap_shape){1, {1}}, NULL);
    assert_fails(tap_tensor_copy(large, narrow), TAP_INVALID, "3000000000 does not fit in int32");
    assert_fails(tap_tensor_copy(large, list), TAP_INVALID, "shape scalar into one of shape 1");
    tap_tensor_free(large);
    tap_tensor_free(narrow);
    tap_tensor_free(list);
}

static void impossible_tensors_are_refused(void **state) {
    (void)state;
    tap_tensor *tensor = NULL;
    const tap_shape huge = {3, {INT64_MAX, 0, 4}};
    assert_fails(tap_tensor_create(TAP_FLOAT32, &huge, &tensor), TAP_UNSUPPORTED, "limit");
    assert_fails(tap_tensor_create(TAP_FLOAT32, &(tap_shape){1, {-2}}, &tensor), TAP_INVALID,
                 "negative");
    assert_fails(tap_tensor_create(TAP_FLOAT32, &(tap_shape){9}, &tensor), TAP_UNSUPPORTED,
                 "rank 9");
    assert_fails(tap_tensor_create((tap_dtype)8, &(tap_shape){0}, &tensor), TAP_UNSUPPORTED,
                 "string");
    assert_fails(tap_tensor_wrap(TAP_BOOL, &(tap_shape){0}, NULL, NULL, &tensor), TAP_INVALID,
                 "needs data");
}

static void types_have_qnn_numbers(void **state) {
    (void)state;
    assert_int_equal(tap_qnn_data_type(&(tap_storage){TAP_FLOAT16}), 0x0216);
    assert_int_equal(tap_qnn_data_type(&(tap_storage){TAP_INT64}), 0x0064);
    assert_int_equal(tap_qnn_data_type(&(tap_storage){TAP_UINT32}), 0x0132);
    assert_int_equal(tap_qnn_data_type(&(tap_storage){TAP_BOOL}), 0x0508);
    assert_int_equal(tap_qnn_data_type(&(tap_storage){TAP_UINT8, .scale = 1}), 0x0408);
    assert_int_equal(tap_qnn_data_type(&(tap_storage){TAP_INT16, .scale = 1}), 0x0316);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(narrow_floats_round_to_nearest_even),
        cmocka_unit_test(every_storage_reads_as_real_numbers_in_onnx_order),
        cmocka_unit_test(a_copy_refuses_to_lose_an_integer),
        cmocka_unit_test(impossible_tensors_are_refused),
        cmocka_unit_test(types_have_qnn_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
