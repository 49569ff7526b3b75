# Objects, their interning, and a mark-and-sweep collector whose roots are the machine's slots.
# Collecting only between instructions spares every instruction the counting of references.

cdef struct List:
    Object head
    size_t room
    Word *items
    Word first  # Most lists of runs have one, which `items` then points at.

cdef struct Roster:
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
    uint32_t recent  # The entry that was found, added or visited last: it is often wanted again.
    Entry *entries  # In a large table, its hash index follows them.

cdef struct Interned:
    uint64_t hash
    Object *item

cdef struct Heap:
    Object **objects
    size_t count, room
    Interned *interned
    size_t interned_count, interned_room
    size_t interned_alive  # At the last collection.
    int64_t budget  # Bytes that may be allocated before the next collection.
    int64_t least_budget
    uint64_t collections


cdef void *resize(Heap *heap, void *memory, size_t old_size, size_t size) except NULL:
    memory = PyMem_Realloc(memory, size)
    if memory == NULL:
        raise MemoryError
    prefer_huge_pages(memory, size)
    heap.budget -= <int64_t> size - <int64_t> old_size
    return memory


cdef Object *allocate(Heap *heap, Kind kind, size_t size, size_t length) except NULL:
    cdef size_t room = 2 * heap.room + 256
    if heap.count == heap.room:
        heap.objects = <Object **> resize(heap, heap.objects, heap.room * 8, room * 8)
        heap.room = room
    cdef Object *item = <Object *> PyMem_Malloc(length) if size <= UINT32_MAX else NULL
    if item == NULL:
        raise MemoryError
    item.kind, item.marked, item.size = kind, False, size
    heap.objects[heap.count] = item
    heap.count += 1
    heap.budget -= length + 8
    return item


cdef inline size_t payload(Kind kind, size_t size) noexcept:
    return size * sizeof(Word) if kind == TUPLE or kind == RECORD else size


cdef inline uint64_t hash_bytes(const char *data, size_t length) noexcept:
    cdef uint64_t hashed = length
    cdef size_t at = 0
    if length < 8:
        memcpy(&hashed, data, length)
        return mix(hashed, SCRAMBLE)
    while at + 8 < length:
        hashed = mix(hashed ^ load_word(data + at), SCRAMBLE)
        at += 8
    return mix(hashed ^ load_word(data + length - 8), SCRAMBLE)


cdef inline bint same_bytes(const char *one, const char *other, size_t length) noexcept:
    if 8 <= length <= 16:
        return (load_word(one) == load_word(other)
                and load_word(one + length - 8) == load_word(other + length - 8))
    return memcmp(one, other, length) == 0


cdef int rehash_interned(Heap *heap, bint only_marked) except -1:
    cdef size_t i, at, count = 0, room = 64
    cdef Interned *old = heap.interned
    for i in range(heap.interned_room):
        count += old[i].item != NULL and (old[i].item.marked or not only_marked)
    while room < 3 * count:
        room *= 2
    cdef Interned *new = <Interned *> PyMem_Calloc(room, sizeof(Interned))
    if new == NULL:
        raise MemoryError
    prefer_huge_pages(new, room * sizeof(Interned))
    for i in range(heap.interned_room):
        if old[i].item != NULL and (old[i].item.marked or not only_marked):
            at = old[i].hash & (room - 1)
            while new[at].item != NULL:
                at = (at + 1) & (room - 1)
            new[at] = old[i]
    PyMem_Free(old)
    heap.interned, heap.interned_count, heap.interned_room = new, count, room
    return 0


cdef Word intern(Heap *heap, Kind kind, const char *data, size_t size) except ALL_BITS:
    """The one object with this content. A hash only finds candidates: the bytes decide."""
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


cdef size_t mark(Word word) noexcept:
    """Returns about how many bytes it found alive. Plans nest objects only a few deep."""
    cdef Object *item = as_object(word)
    if item.marked:
        return 0
    item.marked = True
    cdef Word *words = fields_of(item)
    cdef size_t i, count = item.size
    if item.kind == LONG_TEXT or item.kind == LONG_NUMBER:
        return 48 + count
    if item.kind == LIST or item.kind == ROSTER:
        words = (<List *> item).items
    elif item.kind == TABLE:
        words, count = <Word *> (<Table *> item).entries, 2 * <size_t> (<Table *> item).used
    cdef size_t alive = 32 + count * sizeof(Word)
    for i in range(count):
        if is_object(words[i]) and words[i] != ALL_BITS:
            alive += mark(words[i])
    return alive


cdef void release(Object *item) noexcept:
    if item.kind == ROSTER:
        PyMem_Free((<Roster *> item).cells)
    if item.kind == LIST or item.kind == ROSTER:
        PyMem_Free((<List *> item).items if (<List *> item).room > 1 else NULL)
    elif item.kind == TABLE:
        PyMem_Free((<Table *> item).entries)
    PyMem_Free(item)


cdef int collect(Heap *heap, Word *roots, size_t count) except -1:
    cdef size_t i, alive = 0, kept = 0
    for i in range(count):
        if is_object(roots[i]):
            alive += mark(roots[i])
    rehash_interned(heap, True)
    for i in range(heap.count):
        if heap.objects[i].marked:
            heap.objects[i].marked = False
            heap.objects[kept] = heap.objects[i]
            kept += 1
        else:
            release(heap.objects[i])
    heap.count = kept
    heap.collections += 1
    heap.interned_alive = heap.interned_count
    heap.budget = max(<int64_t> alive, heap.least_budget) if heap.least_budget else 0
    return 0


cdef void release_all(Heap *heap) noexcept:
    cdef size_t i
    for i in range(heap.count):
        release(heap.objects[i])
    PyMem_Free(heap.objects)
    PyMem_Free(heap.interned)
