# Allocates and interns objects, and frees them with a mark-and-sweep collector.
# Its roots are the machine's slots.
# Collecting only between instructions spares every instruction the counting of references.

cdef enum:
    PREFETCH_DISTANCE = 16  # How far a pass over many objects prefetches.

cdef struct List:
    Object head
    size_t room
    Word *items
    Word first  # Most lists of runs have one, which `items` then points at.

cdef struct Index:
    List runs
    uint64_t *cells
    size_t mask
    int first, count  # The fields that are a run's key.

cdef struct Entry:
    Word key  # ALL_BITS once deleted
    Word value

cdef struct Table:
    Object head
    uint32_t used  # Entries, deleted ones included.
    uint32_t room
    uint32_t recent  # The entry that was found, added or visited last: it is often needed again.
    Entry *entries  # In a large table, its buckets follow them.

cdef struct Interned:
    uint64_t hash
    Object *item

cdef struct Heap:
    Pool pool
    Object **objects
    size_t count, room
    Interned *interned
    size_t interned_count, interned_room
    size_t interned_alive  # At the last collection.
    int64_t budget  # Bytes that may be allocated before the next collection.
    int64_t least_budget
    uint64_t collections


cdef void *resize(Heap *heap, void *memory, size_t old_size, size_t size) except NULL nogil:
    cdef void *moved
    if old_size > LARGEST_POOLED and size > LARGEST_POOLED:
        moved = PyMem_RawRealloc(memory, size)
        if moved == NULL:
            out_of_memory()
    else:
        moved = take(&heap.pool, size)
        if old_size:
            memcpy(moved, memory, min(old_size, size))
        give_back(&heap.pool, memory, old_size)
    prefer_huge_pages(moved, size)
    heap.budget -= <int64_t> size - <int64_t> old_size
    return moved


cdef Object *allocate(Heap *heap, Kind kind, size_t size, size_t length) except NULL nogil:
    cdef size_t room = 2 * heap.room + 256
    if heap.count == heap.room:
        heap.objects = <Object **> resize(heap, heap.objects, heap.room * 8, room * 8)
        heap.room = room
    if size > UINT32_MAX:
        out_of_memory()
    cdef Object *item = <Object *> take(&heap.pool, length)
    item.kind, item.marked, item.size = kind, False, size
    heap.objects[heap.count] = item
    heap.count += 1
    heap.budget -= length + 8
    return item


cdef inline size_t payload(Kind kind, size_t size) noexcept nogil:
    return size * sizeof(Word) if kind == TUPLE or kind == RECORD else size


cdef inline uint64_t hash_bytes(const char *data, size_t length) noexcept nogil:
    cdef uint64_t hashed = length
    cdef size_t at = 0
    if length < 8:
        memcpy(&hashed, data, length)
        return mix(hashed, SCRAMBLE)
    while at + 8 < length:
        hashed = mix(hashed ^ load_word(data + at), SCRAMBLE)
        at += 8
    return mix(hashed ^ load_word(data + length - 8), SCRAMBLE)


cdef inline bint same_bytes(const char *one, const char *other, size_t length) noexcept nogil:
    if 8 <= length <= 16:
        return (load_word(one) == load_word(other)
                and load_word(one + length - 8) == load_word(other + length - 8))
    return memcmp(one, other, length) == 0


cdef int rehash_interned(Heap *heap, bint only_marked) except -1 nogil:
    cdef size_t i, at, count = 0, room = 64
    cdef Interned *old = heap.interned
    for i in range(heap.interned_room):
        count += old[i].item != NULL and old[i].item.marked >= only_marked
    while room < 3 * count:
        room *= 2
    cdef Interned *new = <Interned *> zeroed(room, sizeof(Interned))
    prefer_huge_pages(new, room * sizeof(Interned))
    for i in range(heap.interned_room):
        if old[i].item != NULL and old[i].item.marked >= only_marked:
            at = old[i].hash & (room - 1)
            while new[at].item != NULL:
                at = (at + 1) & (room - 1)
            new[at] = old[i]
    PyMem_RawFree(old)
    heap.interned, heap.interned_count, heap.interned_room = new, count, room
    return 0


cdef Word intern(Heap *heap, Kind kind, const char *data, size_t size) except ALL_BITS nogil:
    """Return the one object with this content. A hash only finds candidates: the bytes decide."""
    cdef size_t length = payload(kind, size)
    cdef uint64_t hashed = hash_bytes(data, length)
    if 3 * heap.interned_count >= 2 * heap.interned_room:
        rehash_interned(heap, False)
    cdef size_t mask = heap.interned_room - 1, at = hashed & mask
    cdef Object *item = heap.interned[at].item
    while item != NULL:
        if (heap.interned[at].hash == hashed and item.kind == kind and item.size == size
                and same_bytes(bytes_of(item), data, length)):
            return from_object(item)
        at = (at + 1) & mask
        item = heap.interned[at].item
    item = allocate(heap, kind, size, sizeof(Object) + length)
    memcpy(bytes_of(item), data, length)
    heap.interned[at].hash, heap.interned[at].item = hashed, item
    heap.interned_count += 1
    heap.budget -= 2 * sizeof(Interned)
    return from_object(item)


cdef enum:
    DEEPEST_MARK = 200

cdef struct Unscanned:  # Marked objects whose fields must wait, for a long chain would fill the stack.
    Object **items
    size_t count


cdef size_t mark(Word word, int depth, Unscanned *unscanned) noexcept nogil:
    """Mark an object and all that it reaches. Return roughly how many bytes that is."""
    cdef Object *item = as_object(word)
    if item.marked:
        return 0
    item.marked = True
    if depth < DEEPEST_MARK:
        return mark_fields(item, depth, unscanned)
    unscanned.items[unscanned.count] = item
    unscanned.count += 1
    return 0


cdef size_t mark_fields(Object *item, int depth, Unscanned *unscanned) noexcept nogil:
    cdef Word *words = fields_of(item)
    cdef size_t i, count = item.size
    if item.kind < TUPLE:
        return 48 + count
    if item.kind == LIST or item.kind == INDEX:
        words = (<List *> item).items
    elif item.kind == TABLE:
        words, count = <Word *> (<Table *> item).entries, 2 * <size_t> (<Table *> item).used
    cdef size_t alive = 32 + count * sizeof(Word)
    for i in range(count):
        if i + PREFETCH_DISTANCE < count and is_object(words[i + PREFETCH_DISTANCE]):
            prefetch(as_object(words[i + PREFETCH_DISTANCE]))
        if is_object(words[i]) and words[i] != ALL_BITS:
            alive += mark(words[i], depth + 1, unscanned)
    return alive


cdef void release(Pool *pool, Object *item) noexcept nogil:
    cdef size_t length = sizeof(Object) + payload(<Kind> item.kind, item.size)
    cdef List *items = <List *> item
    if item.kind == LIST or item.kind == INDEX:
        give_back(pool, items.items, items.room * 8 if items.room > 1 else 0)
        length = sizeof(List)
    if item.kind == INDEX:
        give_back(pool, (<Index *> item).cells, cell_bytes(<Index *> item))
        length = sizeof(Index)
    elif item.kind == TABLE:
        give_back(pool, (<Table *> item).entries, table_bytes((<Table *> item).room))
        length = sizeof(Table)
    give_back(pool, item, length)


cdef int collect(Heap *heap, Word *roots, size_t count) except -1 nogil:
    cdef size_t i, alive = 0, kept = 0
    # Its pages are touched only by a deep chain.
    cdef Unscanned unscanned = Unscanned(<Object **> PyMem_RawMalloc(8 * heap.count + 8), 0)
    if unscanned.items == NULL:
        with gil:
            raise MemoryError
    for i in range(count):
        if is_object(roots[i]):
            alive += mark(roots[i], 0, &unscanned)
    while unscanned.count:
        unscanned.count -= 1
        alive += mark_fields(unscanned.items[unscanned.count], 0, &unscanned)
    PyMem_RawFree(unscanned.items)
    rehash_interned(heap, True)
    for i in range(heap.count):
        prefetch(heap.objects[min(i + PREFETCH_DISTANCE, heap.count - 1)])
        if heap.objects[i].marked:
            heap.objects[i].marked = False
            heap.objects[kept] = heap.objects[i]
            kept += 1
        else:
            release(&heap.pool, heap.objects[i])
    heap.count = kept
    heap.collections += 1
    heap.interned_alive = heap.interned_count
    heap.budget = max(<int64_t> alive, heap.least_budget) if heap.least_budget else 0
    return 0


cdef void release_all(Heap *heap) noexcept nogil:
    cdef size_t i
    for i in range(heap.count):
        release(&heap.pool, heap.objects[i])
    give_back(&heap.pool, heap.objects, heap.room * 8)
    free_arenas(&heap.pool)
    PyMem_RawFree(heap.interned)
