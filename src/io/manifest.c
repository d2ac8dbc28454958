#include "io/manifest.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/path.h"
#include "io/ports.h"
#include "io/text.h"
#include "os/mapping.h"
#include "os/string.h"
#include "tensor/qnn_types.h"

// clang-format off
enum {
    INDEX, NAME, FILE_NAME, DATA_TYPE, DIMENSIONS, ENCODING, SCALE, OFFSET, // MNN's end here
    LAYOUT, NODES, BACKEND, OP, ONNX_TYPE, ONNX_SHAPE, HELPER, LOWERING, COLUMN_COUNT
};
static const char *const titles[COLUMN_COUNT] = {
    "index", "name", "file", "data_type", "dimensions", "quant_encoding", "scale", "offset",
    "layout", "source_nodes", "backend", "op", "onnx_type", "onnx_shape", "helper", "lowering"};
// clang-format on

typedef struct parser {
    const char *path;
    tap_arena *arena;
    tap_manifest *manifest;
    size_t *columns; // what each cell of a line holds; COLUMN_COUNT for what we do not read
    size_t width;
    char *cells[COLUMN_COUNT];
} parser;

// Cuts the next cell from a line, without the spaces and quotes that an editor may put round it.
static char *take_cell(char **rest) {
    char *cell = tap_take_token(rest, "\t");
    cell += strspn(cell, " ");
    char *end = cell + strlen(cell);
    while (end > cell && end[-1] == ' ') {
        end--;
    }
    if (end - cell >= 2 && *cell == '"' && end[-1] == '"') {
        cell++;
        end--;
    }
    *end = '\0';
    return cell;
}

static tap_status parse_header(parser *p, char *line) {
    bool has[COLUMN_COUNT + 1] = {0};
    while (line) {
        const char *title = take_cell(&line);
        size_t column = 0;
        while (column < COLUMN_COUNT && !tap_equal_ignoring_case(title, titles[column])) {
            column++;
        }
        has[column] = true;
        TAP_APPEND(p->arena, p->columns, p->width, column);
    }
    p->manifest->is_ours = has[ONNX_TYPE];
    for (size_t column = 0; column < (has[ONNX_TYPE] ? LOWERING : LAYOUT); column++) {
        TAP_REQUIRE(has[column],
                    "there is no column '%s'; a manifest starts with its header, split by tabs",
                    titles[column]);
    }
    return NULL;
}

static tap_status read_integer(const parser *p, int column, int64_t least, int64_t most,
                               int64_t *value) {
    const char *text = p->cells[column];
    char *end = NULL;
    *value = strtoll(text, &end, 10);
    // A data frame may add a point. An exponent is refused, since it may have dropped digits.
    end += end != text && *end == '.' ? 1 + strspn(end + 1, "0") : 0;
    TAP_REQUIRE(end != text && !*end && *value >= least && *value <= most,
                "its %s is '%s', not a whole number from %lld to %lld", titles[column], text,
                (long long)least, (long long)most);
    return NULL;
}

static tap_status parse_storage(const parser *p, tap_storage *storage) {
    int64_t number = 0;
    int64_t offset = 0;
    char *end = NULL;
    TAP_TRY(read_integer(p, DATA_TYPE, 0, INT32_MAX, &number));
    const float scale = strtof(p->cells[SCALE], &end);
    TAP_REQUIRE(end != p->cells[SCALE] && !*end && isfinite(scale) && scale >= 0,
                "its scale is '%s', not a number from 0 such as 0.25", p->cells[SCALE]);
    TAP_TRY(read_integer(p, OFFSET, -INT32_MAX, INT32_MAX, &offset));
    const tap_dtype bare = tap_dtype_from_qnn(number, false);
    // MNN writes a scale for whatever has one, even if the type makes no use of it.
    *storage = bare ? (tap_storage){bare}
                    : (tap_storage){tap_dtype_from_qnn(number, true), .scale = scale,
                                    .zero_point = (int32_t)-offset};
    TAP_REQUIRE(storage->dtype, "its data_type %lld is none of QNN's", (long long)number);
    return NULL;
}

// Undoes the writer's \xHH, in place.
static char *unescape(char *name) {
    char *to = name;
    for (const char *from = name; *from; from++) {
        const bool is_escape = from[0] == '\\' && from[1] == 'x' &&
                               isxdigit((unsigned char)from[2]) && isxdigit((unsigned char)from[3]);
        *to++ = (char)(is_escape ? strtol((char[]){from[2], from[3], '\0'}, NULL, 16) : *from);
        from += is_escape ? 3 : 0;
    }
    *to = '\0';
    return name;
}

static tap_status parse_our_columns(parser *p, tap_row *row) {
    tap_tensor *tensor = &row->tensor;
    int64_t is_helper = 0;
    TAP_TRY(read_integer(p, HELPER, 0, 1, &is_helper));
    row->is_helper = is_helper;
    row->name = unescape(p->cells[NAME]);
    for (char *rest = p->cells[NODES]; rest && *rest;) {
        const char *node = unescape(tap_take_token(&rest, ","));
        TAP_APPEND(p->arena, row->nodes, row->node_count, node);
    }
    const bool is_last = strcmp(p->cells[LAYOUT], tap_layout_name(TAP_LAYOUT_CHANNELS_LAST)) == 0;
    tensor->storage.layout = is_last ? TAP_LAYOUT_CHANNELS_LAST : TAP_LAYOUT_ONNX;
    TAP_REQUIRE(strcmp(p->cells[LAYOUT], tap_layout_name(tensor->storage.layout)) == 0,
                "its layout is '%s', not onnx or channels_last", p->cells[LAYOUT]);
    tensor->dtype = tap_dtype_named(p->cells[ONNX_TYPE]);
    TAP_REQUIRE(tensor->dtype, "its onnx_type '%s' is not a type", p->cells[ONNX_TYPE]);
    const tap_shape stored = tensor->shape;
    TAP_TRY(tap_parse_shape(p->cells[ONNX_SHAPE], &tensor->shape));
    TAP_REQUIRE(tap_shape_count(&stored) == tap_tensor_count(tensor),
                "its dimensions %s do not hold a tensor of shape %s", p->cells[DIMENSIONS],
                p->cells[ONNX_SHAPE]);
    return NULL;
}

static tap_status parse_row(parser *p, char *line) {
    static char nothing[1];
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        p->cells[column] = nothing;
    }
    for (size_t at = 0; line && at < p->width; at++) {
        char *cell = take_cell(&line);
        if (p->columns[at] < COLUMN_COUNT && *cell) {
            p->cells[p->columns[at]] = cell;
        }
    }
    int64_t index = 0;
    TAP_TRY(read_integer(p, INDEX, 0, INT32_MAX, &index));
    const char *file = p->cells[FILE_NAME];
    TAP_REQUIRE(*file && !strpbrk(file, "/\\") && strcmp(file, "..") != 0,
                "its file '%s' is not in the dump's folder; give only a name", file);
    tap_row row = {(size_t)index,
                   p->cells[NAME],
                   tap_path_beside(p->arena, p->path, file),
                   .backend = p->cells[BACKEND],
                   .op = p->cells[OP],
                   .lowering = p->cells[LOWERING]};
    TAP_CHECK_ALLOC(row.path);
    tap_storage *storage = &row.tensor.storage;
    TAP_TRY(parse_storage(p, storage));
    TAP_TRY(*p->cells[DIMENSIONS] ? tap_parse_shape(p->cells[DIMENSIONS], &row.tensor.shape)
                                  : NULL);
    const bool is_real = storage->scale != 0 || tap_dtype_is_float(storage->dtype);
    row.tensor.dtype = is_real ? TAP_FLOAT32 : storage->dtype;
    TAP_TRY(p->manifest->is_ours ? parse_our_columns(p, &row) : NULL);
    TAP_APPEND(p->arena, p->manifest->rows, p->manifest->count, row);
    return NULL;
}

static int by_index(const void *a, const void *b) {
    const tap_row *first = a;
    const tap_row *second = b;
    return (first->index > second->index) - (first->index < second->index);
}

tap_status tap_read_manifest(const char *path, tap_arena *arena, tap_manifest *manifest) {
    parser p = {path, arena, manifest};
    char *rest = NULL;
    *manifest = (tap_manifest){0};
    TAP_TRY(tap_read_text(path, arena, &rest));
    for (size_t number = 1; rest; number++) {
        char *line = tap_take_line(&rest);
        if (line[strspn(line, " \t")]) {
            TAP_TRY_IN(p.width ? parse_row(&p, line) : parse_header(&p, line), "'%s', line %zu",
                       path, number);
        }
    }
    TAP_REQUIRE(manifest->count, "'%s' lists no tensors; copy the dump again", path);
    qsort(manifest->rows, manifest->count, sizeof *manifest->rows, by_index);
    // MNN skips the tensors that it cannot read.
    for (size_t i = 0; manifest->is_ours && i < manifest->count; i++) {
        TAP_REQUIRE(manifest->rows[i].index == i,
                    "'%s' lacks or repeats a row near index %zu; copy the dump again", path, i);
    }
    return NULL;
}

static tap_status copy_data(tap_bytes file, tap_row *row, tap_arena *arena) {
    tap_tensor *tensor = &row->tensor;
    TAP_REQUIRE(file.size == tap_tensor_bytes(tensor),
                "'%s' has %zu bytes, but %s %s takes %zu; copy the dump again", row->path,
                file.size, tap_dtype_name(tensor->storage.dtype),
                tap_shape_text(&tensor->shape).chars, tap_tensor_bytes(tensor));
    TAP_TRY(tap_tensor_allocate(tensor, arena));
    if (file.size) {
        memcpy(tensor->data, file.data, file.size);
    }
    return NULL;
}

tap_status tap_load_row(tap_row *row, tap_arena *arena) {
    tap_bytes file;
    TAP_TRY_IN(tap_map_file(row->path, &file), "the dump is incomplete");
    tap_status status = copy_data(file, row, arena);
    tap_unmap_file(&file);
    return status;
}

bool tap_is_input_row(const tap_row *row) {
    return strcmp(row->backend, "input") == 0 && !row->is_helper;
}
