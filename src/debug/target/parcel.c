#include "debug/target/parcel.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

void tap_parcel_fail(tap_parcel *parcel, int error) {
    parcel->error = parcel->error ? parcel->error : error;
}

static tap_parcel open_parcel(int file, bool is_reading, tap_arena *arena) {
    tap_parcel parcel = {.is_reading = is_reading, .arena = arena};
    const int copy = lseek(file, 0, SEEK_SET) == 0 ? fcntl(file, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0) {
        parcel.error = errno;
        return parcel;
    }
    parcel.stream = fdopen(copy, is_reading ? "rb" : "wb");
    if (!parcel.stream) {
        parcel.error = errno;
        close(copy);
    }
    return parcel;
}

tap_parcel tap_parcel_writer(int file) {
    return ftruncate(file, 0) == 0 ? open_parcel(file, false, NULL) : (tap_parcel){.error = errno};
}

tap_parcel tap_parcel_reader(int file, tap_arena *arena) {
    return open_parcel(file, true, arena);
}

int tap_parcel_close(tap_parcel *parcel) {
    if (parcel->stream && fclose(parcel->stream) != 0) {
        tap_parcel_fail(parcel, errno);
    }
    parcel->stream = NULL;
    return parcel->error;
}

void tap_carry_bytes(tap_parcel *parcel, void *bytes, size_t size) {
    if (!size) {
        return;
    }
    if (!parcel->is_reading) {
        if (!parcel->error && fwrite(bytes, size, 1, parcel->stream) != 1) {
            parcel->error = errno;
        }
    } else if (parcel->error || fread(bytes, size, 1, parcel->stream) != 1) {
        tap_parcel_fail(parcel, EBADMSG);
        memset(bytes, 0, size);
    }
}

void *tap_carry_array(tap_parcel *parcel, const void *items, size_t *count, size_t size) {
    TAP_CARRY(parcel, *count);
    if (!parcel->is_reading) {
        return (void *)items;
    }
    void *room = *count ? tap_arena_alloc(parcel->arena, *count, size) : NULL;
    if (*count && !room) {
        tap_parcel_fail(parcel, ENOMEM);
        *count = 0;
    }
    return room;
}

void tap_carry_string(tap_parcel *parcel, const char **string) {
    size_t size = !parcel->is_reading && *string ? strlen(*string) + 1 : 0;
    char *chars = tap_carry_array(parcel, *string, &size, 1);
    tap_carry_bytes(parcel, chars, size ? size - 1 : 0);
    if (parcel->is_reading) {
        *string = chars;
    }
}

static void write_tensor(tap_parcel *parcel, const tap_tensor *tensor) {
    tap_arena scratch = {0};
    tap_tensor dense;
    tap_status status = tap_tensor_as_dense(tensor, &scratch, &dense);
    if (status) {
        tap_parcel_fail(parcel, ENOMEM);
    } else {
        TAP_CARRY(parcel, dense);
        tap_carry_bytes(parcel, dense.data, tap_tensor_bytes(&dense));
    }
    tap_status_free(status);
    tap_arena_release(&scratch);
}

static void read_tensor(tap_parcel *parcel, tap_tensor *tensor) {
    TAP_CARRY(parcel, *tensor);
    // A vendor's library may have written anywhere in the other process.
    if (tensor->shape.rank < 0 || tensor->shape.rank > TAP_MAX_RANK || tensor->storage.strides) {
        tap_parcel_fail(parcel, EBADMSG);
    }
    if (parcel->error) {
        return;
    }
    tap_status status = tap_tensor_allocate(tensor, parcel->arena);
    if (status) {
        tap_parcel_fail(parcel, ENOMEM);
    } else {
        tap_carry_bytes(parcel, tensor->data, tap_tensor_bytes(tensor));
    }
    tap_status_free(status);
}

void tap_carry_tensor(tap_parcel *parcel, const tap_tensor **tensor) {
    size_t count = !parcel->is_reading && *tensor;
    tap_tensor *carried = tap_carry_array(parcel, *tensor, &count, sizeof *carried);
    if (parcel->is_reading) {
        *tensor = carried;
    }
    if (count && parcel->is_reading) {
        read_tensor(parcel, carried);
    } else if (count) {
        write_tensor(parcel, carried);
    }
}
