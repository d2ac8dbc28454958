#include "debug/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

void tap_wire_fail(tap_wire *wire, int error) {
    wire->error = wire->error ? wire->error : error;
}

static tap_wire open_wire(int file, bool is_reading, tap_arena *arena) {
    tap_wire wire = {.is_reading = is_reading, .arena = arena};
    const int copy = lseek(file, 0, SEEK_SET) == 0 ? fcntl(file, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0) {
        wire.error = errno;
        return wire;
    }
    wire.stream = fdopen(copy, is_reading ? "rb" : "wb");
    if (!wire.stream) {
        wire.error = errno;
        close(copy);
    }
    return wire;
}

tap_wire tap_wire_writer(int file) {
    return ftruncate(file, 0) == 0 ? open_wire(file, false, NULL) : (tap_wire){.error = errno};
}

tap_wire tap_wire_reader(int file, tap_arena *arena) {
    return open_wire(file, true, arena);
}

int tap_wire_close(tap_wire *wire) {
    if (wire->stream && fclose(wire->stream) != 0) {
        tap_wire_fail(wire, errno);
    }
    wire->stream = NULL;
    return wire->error;
}

void tap_wire_bytes(tap_wire *wire, void *bytes, size_t size) {
    if (!size) {
        return;
    }
    if (!wire->is_reading) {
        if (!wire->error && fwrite(bytes, size, 1, wire->stream) != 1) {
            wire->error = errno;
        }
    } else if (wire->error || fread(bytes, size, 1, wire->stream) != 1) {
        tap_wire_fail(wire, EBADMSG);
        memset(bytes, 0, size);
    }
}

void *tap_wire_array(tap_wire *wire, const void *items, size_t *count, size_t size) {
    TAP_WIRE(wire, *count);
    if (!wire->is_reading) {
        return (void *)items;
    }
    void *room = *count ? tap_arena_alloc(wire->arena, *count, size) : NULL;
    if (*count && !room) {
        tap_wire_fail(wire, ENOMEM);
        *count = 0;
    }
    return room;
}

void tap_wire_string(tap_wire *wire, const char **string) {
    size_t size = !wire->is_reading && *string ? strlen(*string) + 1 : 0;
    char *chars = tap_wire_array(wire, *string, &size, 1);
    tap_wire_bytes(wire, chars, size ? size - 1 : 0);
    if (wire->is_reading) {
        *string = chars;
    }
}

static void write_tensor(tap_wire *wire, const tap_tensor *tensor) {
    tap_arena scratch = {0};
    tap_tensor dense = *tensor;
    tap_status status = tensor->storage.strides ? tap_tensor_clone(tensor, &scratch, &dense) : NULL;
    if (status) {
        tap_wire_fail(wire, ENOMEM);
    } else {
        TAP_WIRE(wire, dense);
        tap_wire_bytes(wire, dense.data, tap_tensor_bytes(&dense));
    }
    tap_status_free(status);
    tap_arena_release(&scratch);
}

static void read_tensor(tap_wire *wire, tap_tensor *tensor) {
    TAP_WIRE(wire, *tensor);
    // A vendor's library may have written anywhere in the other process.
    if (tensor->shape.rank < 0 || tensor->shape.rank > TAP_MAX_RANK || tensor->storage.strides) {
        tap_wire_fail(wire, EBADMSG);
    }
    if (wire->error) {
        return;
    }
    tap_status status = tap_tensor_allocate(tensor, wire->arena);
    if (status) {
        tap_wire_fail(wire, ENOMEM);
    } else {
        tap_wire_bytes(wire, tensor->data, tap_tensor_bytes(tensor));
    }
    tap_status_free(status);
}

void tap_wire_tensor(tap_wire *wire, const tap_tensor **tensor) {
    size_t count = !wire->is_reading && *tensor;
    tap_tensor *passed = tap_wire_array(wire, *tensor, &count, sizeof *passed);
    if (wire->is_reading) {
        *tensor = passed;
    }
    if (count && wire->is_reading) {
        read_tensor(wire, passed);
    } else if (count) {
        write_tensor(wire, passed);
    }
}
