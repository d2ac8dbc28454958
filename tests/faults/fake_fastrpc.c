// Stands for a device's libcdsprpc.so: memory that has a descriptor.

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void *rpcmem_alloc(int heap, uint32_t flags, int size);
int rpcmem_to_fd(void *data);
void rpcmem_free(void *data);

static struct block {
    void *data;
    size_t size;
    int descriptor;
} blocks[256];

static struct block *find(const void *data) {
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) {
        if (blocks[i].data == data) {
            return &blocks[i];
        }
    }
    abort();
}

void *rpcmem_alloc(int heap, uint32_t flags, int size) {
    const int descriptor = memfd_create("rpcmem", MFD_CLOEXEC);
    if (heap != 25 || flags != 1 || ftruncate(descriptor, size) != 0) {
        abort();
    }
    void *data = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    *find(NULL) = (struct block){data, (size_t)size, descriptor};
    return data;
}

int rpcmem_to_fd(void *data) {
    return find(data)->descriptor;
}

void rpcmem_free(void *data) {
    struct block *found = find(data);
    munmap(data, found->size);
    close(found->descriptor);
    *found = (struct block){0};
}
