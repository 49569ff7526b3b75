# Small blocks of memory. Python's allocator needs the GIL, and malloc is slow at freeing a great
# many blocks at once, which is what a collection does.

cdef extern from "intrinsics.h":
    const size_t LARGEST_POOLED

cdef enum:
    CHUNK = 1 << 18

cdef struct Pool:
    void *spare[33]  # For each size in words, a chain of free blocks.
    void *chunks  # A chain too.
    char *fresh
    size_t left


cdef int out_of_memory() except -1 with gil:
    raise MemoryError


cdef void *zeroed(size_t count, size_t size) except NULL nogil:
    cdef void *block = PyMem_RawCalloc(count, size)
    if block == NULL:
        out_of_memory()
    return block


cdef void *take(Pool *pool, size_t size) except NULL nogil:
    cdef size_t words = (size + 7) // 8
    cdef void *block
    if size > LARGEST_POOLED:
        block = PyMem_RawMalloc(size)
        if block == NULL:
            out_of_memory()
        return block
    block = pool.spare[words]
    if block != NULL:
        pool.spare[words] = (<void **> block)[0]
        prefetch(pool.spare[words])
        return block
    if pool.left < words * 8:
        block = take(pool, CHUNK)
        (<void **> block)[0], pool.chunks = pool.chunks, block
        pool.fresh, pool.left = <char *> block + 8, CHUNK - 8
    pool.left -= words * 8
    pool.fresh += words * 8
    return pool.fresh - words * 8


cdef inline void give_back(Pool *pool, void *block, size_t size) noexcept nogil:
    if size > LARGEST_POOLED:
        PyMem_RawFree(block)
    elif size:
        (<void **> block)[0] = pool.spare[(size + 7) // 8]
        pool.spare[(size + 7) // 8] = block


cdef void drain(Pool *pool) noexcept nogil:
    cdef void *chunk
    while pool.chunks != NULL:
        chunk, pool.chunks = pool.chunks, (<void **> pool.chunks)[0]
        PyMem_RawFree(chunk)
