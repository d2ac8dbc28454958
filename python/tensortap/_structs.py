"""The structs of the public headers, under their C names. A test checks every offset."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)

MAX_RANK = 8


class tap_shape(Structure):
    _fields_ = (("rank", c_int), ("dims", c_int64 * MAX_RANK))


class tap_storage(Structure):
    _fields_ = (
        ("dtype", c_int),
        ("layout", c_int),
        ("strides", POINTER(c_int64)),
        ("scale", c_float),
        ("zero_point", c_int32),
    )


class tap_port(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("dtype", c_int),
        ("shape", tap_shape),
        ("dim_names", c_char_p * MAX_RANK),
        ("default_value", c_void_p),
    )


class tap_source(Structure):
    _fields_ = (("name", c_char_p), ("op", c_char_p), ("index", c_size_t), ("module", c_char_p))


class tap_event(Structure):
    """Only its start, since Python never makes one."""

    _fields_ = (("name", c_char_p), ("is_helper", c_bool), ("tensor", c_void_p))


OnTensor = CFUNCTYPE(c_void_p, c_void_p, POINTER(tap_event))
Wants = CFUNCTYPE(c_bool, c_void_p, c_char_p)
OnProgress = CFUNCTYPE(None, c_void_p, c_char_p, c_size_t, c_size_t)
OnLine = CFUNCTYPE(None, c_void_p, c_char_p, c_char_p)


class tap_observer(Structure):
    _fields_ = (
        ("user", c_void_p),
        ("on_tensor", OnTensor),
        ("wants", Wants),
        ("on_time", c_void_p),
        ("skips_helpers", c_bool),
    )


class tap_transfer_observer(Structure):
    _fields_ = (("user", c_void_p), ("on_progress", OnProgress))


class tap_feed(Structure):
    _fields_ = (("name", c_char_p), ("tensor", c_void_p))


class tap_ints(Structure):
    _fields_ = (("at", POINTER(c_int64)), ("count", c_size_t))


class tap_bucket(Structure):
    _fields_ = (("dimension", c_char_p), ("sizes", tap_ints))


class tap_pad(Structure):
    _fields_ = (("input", c_char_p), ("value", c_double))


class tap_options(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("backend", c_char_p),
        ("precision", c_int),
        ("weights", c_int),
        ("threads", c_int),
        ("isa", c_char_p),
        ("soc", c_char_p),
        ("qnn_path", c_char_p),
        ("hide_qnn_output", c_bool),
        ("no_fallback", c_bool),
        ("no_workarounds", c_bool),
        ("no_fusion", c_bool),
        ("force_resize", c_bool),
        ("keep_storage", c_bool),
        ("max_plans", c_size_t),
        ("max_plan_bytes", c_size_t),
        ("observer", tap_observer),
        ("htp_performance_mode", c_char_p),
        ("htp_graph_finalization_optimization_mode", c_int),
        ("vtcm_mb", c_int),
        ("hvx_threads", c_int),
        ("overrides", c_void_p),
        ("override_count", c_size_t),
        ("shared_threads", c_void_p),
        ("no_check", c_bool),
        ("check_rewrites", c_bool),
        ("max_fusions", c_size_t),
        ("profiles", c_bool),
        ("device", c_char_p),
        ("transfer_observer", tap_transfer_observer),
        ("fixed", POINTER(tap_feed)),
        ("fixed_count", c_size_t),
        ("buckets", POINTER(tap_bucket)),
        ("bucket_count", c_size_t),
        ("pads", POINTER(tap_pad)),
        ("pad_count", c_size_t),
        ("max_context_mb", c_int),
    )


class tap_placement(Structure):
    _fields_ = (("backend", c_char_p), ("reason", c_char_p), ("is_fallback", c_bool))


class tap_session_info(Structure):
    _fields_ = (
        ("backend", c_char_p),
        ("isa", c_char_p),
        ("soc", c_char_p),
        ("precision", c_int),
        ("weights", c_int),
        ("threads", c_int),
        ("fuses", c_bool),
        ("stages", c_size_t),
    )


class tap_call_info(Structure):
    _fields_ = (
        ("seconds", c_double),
        ("timings", c_void_p),
        ("timing_count", c_size_t),
        ("base_bytes", c_size_t),
        ("peak_bytes", c_size_t),
        ("is_emulated", c_bool),
        ("recoveries", c_uint64),
        ("notice", c_char_p),
    )


class tap_check_info(Structure):
    _fields_ = (
        ("is_on", c_bool),
        ("checks", c_uint64),
        ("builds", c_uint64),
        ("seconds", c_double),
        ("mended_count", c_size_t),
    )


class tap_compilation(Structure):
    _fields_ = (
        ("format_version", c_int),
        ("soc", c_char_p),
        ("sdk_version", c_char_p),
        ("checksum", c_char_p),
        ("shares_weights", c_bool),
        ("dump_filter", c_char_p),
        ("shapes", c_void_p),
        ("values", c_void_p),
        ("shape_count", c_size_t),
        ("graph_count", c_size_t),
        ("late_count", c_size_t),
        ("checked_count", c_size_t),
        ("is_fixed_point", c_bool),
    )


class tap_compile_options(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("shapes", POINTER(tap_shape)),
        ("shape_count", c_size_t),
        ("share_weights", c_bool),
        ("dump_filter", c_char_p),
        ("values", POINTER(c_void_p)),
    )


class tap_feeds(Structure):
    _fields_ = (("at", POINTER(tap_feed)), ("count", c_size_t))


class tap_sample_source(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("items", POINTER(c_char_p)),
        ("item_count", c_size_t),
        ("input_list", c_char_p),
        ("shapes", c_char_p),
        ("mean", c_float * 3),
        ("deviation", c_float * 3),
        ("image_layout", c_int),
        ("given", POINTER(tap_feeds)),
        ("given_count", c_size_t),
        ("use_native_input_files", c_bool),
        ("defaults", tap_feeds),
        ("image_fit", c_int),
        ("is_bgr", c_bool),
    )


class tap_sample(Structure):
    _fields_ = (
        ("label", c_char_p),
        ("is_random", c_bool),
        ("feeds", POINTER(tap_feed)),
        ("feed_count", c_size_t),
        ("expected", c_void_p),
        ("notice", c_char_p),
        ("name", c_char_p),
    )


class tap_override_file(Structure):
    _fields_ = (("overrides", c_void_p), ("count", c_size_t))


class tap_debug_options(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("max_error", c_double),
        ("float_model", c_void_p),
        ("max_memory", c_size_t),
        ("time_limit", c_double),
    )


class tap_eval_options(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("original", c_void_p),
        ("labels", c_char_p),
        ("on_progress", c_void_p),
        ("user", c_void_p),
    )


class tap_quantize_options(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("activations", c_int),
        ("target_snr_db", c_double),
        ("max_wide", c_double),
        ("encodings", c_char_p),
        ("on_progress", c_void_p),
        ("user", c_void_p),
    )


class tap_dump_source(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("path", c_char_p),
        ("other", c_char_p),
        ("inputs", POINTER(tap_sample_source)),
        ("has_native_files", c_bool),
        ("threads", c_int),
        ("checks_inputs", c_bool),
    )


class tap_report_place(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("folder", c_char_p),
        ("inputs", POINTER(c_char_p)),
        ("input_count", c_size_t),
        ("input_list", c_char_p),
        ("overrides", c_char_p),
    )
