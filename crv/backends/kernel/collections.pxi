# Lists, and tables that keep their order of insertion as Python's do, so that both back ends
# report the same binding.
#
# A small table is searched from end to end. A large one has buckets, each of one cache line, with the
# numbers of some entries and a byte of the hash of each, which is its tag. A look-up compares all the
# tags at once, since a loop that tried one cell after another would have its end mispredicted.

cdef enum:
    SMALL = 8
    LARGE = 1 << 16
    BUCKET_PLACES = 12
    ENTRIES_PER_BUCKET = 8  # In the mean, when the table has no more room.
    FREE_TAG = 0
    LARGEST_ROOM = 1 << 30

cdef struct Bucket:
    char tags[BUCKET_PLACES]
    uint32_t has_overflowed  # Whether a key has found it full, and gone on to the next.
    uint32_t entries[BUCKET_PLACES]


cdef Word new_list(Heap *heap) except ALL_BITS nogil:
    cdef List *made = <List *> allocate(heap, LIST, 0, sizeof(List))
    made.room, made.items, made.first = 1, &made.first, NONE
    return from_object(made)


cdef int grow(Heap *heap, List *items) except -1 nogil:
    cdef size_t room = 2 * items.room + 2
    if room > UINT32_MAX:
        out_of_memory()
    items.items = <Word *> resize(heap, items.items, items.room * 8 if items.room > 1 else 0, room * 8)
    if items.room == 1:
        items.items[0] = items.first
    items.room = room
    return 0


cdef inline int push(Heap *heap, List *items, Word item) except -1 nogil:
    if items.head.size == items.room:
        grow(heap, items)
    items.items[items.head.size] = item
    items.head.size += 1
    return 0


cdef inline void drop_first(List *items, size_t count) noexcept nogil:
    items.head.size -= count
    memmove(items.items, items.items + count, items.head.size * sizeof(Word))


cdef Word new_table(Heap *heap) except ALL_BITS nogil:
    cdef Table *made = <Table *> allocate(heap, TABLE, 0, sizeof(Table))
    made.used, made.room, made.recent, made.entries = 0, 0, 0, NULL
    return from_object(made)


cdef inline Bucket *bucket_of(Table *table, uint64_t hashed) noexcept nogil:
    cdef uintptr_t first = (<uintptr_t> (table.entries + table.room) + sizeof(Bucket) - 1) & -sizeof(Bucket)
    return <Bucket *> first + (hashed & (table.room // ENTRIES_PER_BUCKET - 1))


cdef inline size_t table_bytes(size_t room) noexcept nogil:
    """Return the size of a table's entries and buckets, with room to align those."""
    return room * sizeof(Entry) + ((room // ENTRIES_PER_BUCKET + 1) * sizeof(Bucket) if room > SMALL else 0)


cdef inline char tag_of(uint64_t hashed) noexcept nogil:
    return max(hashed >> 56, FREE_TAG + 1)


cdef inline unsigned places_with(Bucket *bucket, char tag) noexcept nogil:
    """Return a bit for each of a bucket's places that has a tag."""
    return lanes_equal(<char *> bucket, tag) & ((1u << BUCKET_PLACES) - 1)


cdef inline Entry *find_in_buckets(Table *table, Word key, char **tag) noexcept nogil:
    """Return a key's entry in a large table, and say where its tag is. Return NULL if it has none."""
    cdef uint64_t hashed = mix(key, SCRAMBLE)
    cdef char sought = tag_of(hashed)
    cdef Bucket *bucket
    cdef unsigned places
    cdef uint32_t number
    while True:
        bucket = bucket_of(table, hashed)
        places = places_with(bucket, sought)
        while places:
            number = bucket.entries[lowest_bit(places)]
            if likely(table.entries[number].key == key):
                table.recent, tag[0] = number, bucket.tags + lowest_bit(places)
                return table.entries + number
            places &= places - 1
        if likely(not bucket.has_overflowed):
            return NULL
        hashed += 1


cdef inline Entry *find(Table *table, Word key) noexcept nogil:
    cdef uint32_t i
    cdef char *tag
    if table.room > SMALL:
        if table.room > LARGE and table.recent < table.used and table.entries[table.recent].key == key:
            return table.entries + table.recent
        return find_in_buckets(table, key, &tag)
    for i in range(table.used):
        if table.entries[i].key == key:
            return table.entries + i
    return NULL


cdef inline Entry *find_recent(Table *table, Word key) noexcept nogil:
    """Do as `find` does, for a key that is likely to be the table's most recent one."""
    if likely(table.recent < table.used and table.entries[table.recent].key == key):
        return table.entries + table.recent
    return find(table, key)


cdef inline Entry *next_entry(Table *table, Word *cursor) noexcept nogil:
    cdef size_t at = cursor[0]
    while at < table.used:
        if likely(table.entries[at].key != ALL_BITS):
            cursor[0], table.recent = at + 1, at
            return table.entries + at
        at += 1
    return NULL


cdef inline void index_entry(Table *table, uint32_t number) noexcept nogil:
    cdef uint64_t hashed = mix(table.entries[number].key, SCRAMBLE)
    cdef char tag = tag_of(hashed)
    cdef Bucket *bucket
    cdef unsigned free
    while True:
        bucket = bucket_of(table, hashed)
        free = places_with(bucket, FREE_TAG)
        if likely(free):
            bucket.tags[lowest_bit(free)], bucket.entries[lowest_bit(free)] = tag, number
            return
        bucket.has_overflowed = True
        hashed += 1


cdef inline void index_entries(Table *table) noexcept nogil:
    """Fill a table's buckets afresh, if it has any."""
    cdef uint32_t i
    if table.room > SMALL:
        memset(bucket_of(table, 0), FREE_TAG, table.room // ENTRIES_PER_BUCKET * sizeof(Bucket))
        for i in range(table.used):
            if table.room > LARGE and i + PREFETCH_DISTANCE < table.used:
                prefetch(bucket_of(table, mix(table.entries[i + PREFETCH_DISTANCE].key, SCRAMBLE)))
            if likely(table.entries[i].key != ALL_BITS):
                index_entry(table, i)


cdef int rebuild(Heap *heap, Table *table) except -1 nogil:
    """Close the gaps, and leave room for half as many keys again."""
    cdef uint32_t i, kept = 0
    cdef size_t room = 4
    while room < table.head.size + <size_t> table.head.size // 2 + 1:
        room *= 2
    if room > LARGEST_ROOM:
        out_of_memory()
    if table.used != table.head.size:
        for i in range(table.used):
            table.entries[kept] = table.entries[i]
            kept += table.entries[i].key != ALL_BITS
        table.used = kept
    table.entries = <Entry *> resize(heap, table.entries, table_bytes(table.room), table_bytes(room))
    table.room = room
    index_entries(table)
    return 0


cdef inline int put(Heap *heap, Table *table, Word key, Word value) except -1 nogil:
    cdef Entry *entry = find(table, key)
    if entry == NULL:
        if table.used == table.room:
            rebuild(heap, table)
        entry, table.recent = table.entries + table.used, table.used
        entry.key = key
        if table.room > SMALL:
            index_entry(table, table.used)
        table.used += 1
        table.head.size += 1
    entry.value = value
    return 0


cdef inline void delete(Table *table, Word key) noexcept nogil:
    cdef char unused
    cdef char *tag = &unused
    cdef Entry *entry = find_in_buckets(table, key, &tag) if table.room > SMALL else find(table, key)
    if entry != NULL:
        entry.key, entry.value, tag[0] = ALL_BITS, NONE, FREE_TAG
        table.head.size -= 1


cdef Word reset_table(Heap *heap, Word word) except ALL_BITS nogil:
    """Return an empty table: the old one, unless clearing it would cost more than a new one."""
    cdef Table *table = <Table *> as_object(word)
    if not is_kind(word, TABLE) or table.room > 8 * <size_t> table.used + 2 * SMALL:
        return new_table(heap)
    table.head.size = table.used = 0
    index_entries(table)
    return word


cdef Word copy(Heap *heap, Word word) except ALL_BITS nogil:
    if not is_kind(word, TABLE):
        return word
    cdef Table *table = <Table *> as_object(word)
    cdef Word made = new_table(heap)
    cdef uint32_t i
    for i in range(table.used):
        if table.entries[i].key != ALL_BITS:
            put(heap, <Table *> as_object(made), table.entries[i].key,
                copy(heap, table.entries[i].value))
    return made


cdef Word shallow_copy(Heap *heap, Word word) except ALL_BITS nogil:
    cdef Object *item = as_object(word)
    cdef Table *table = <Table *> item
    cdef Word made
    cdef size_t i, length
    if item.kind == RECORD:
        length = sizeof(Object) + payload(RECORD, item.size)
        return from_object(memcpy(allocate(heap, RECORD, item.size, length), item, length))
    if item.kind == LIST:
        made = new_list(heap)
        for i in range(item.size):
            push(heap, <List *> as_object(made), (<List *> item).items[i])
        return made
    made = new_table(heap)
    if table.room:
        length = table_bytes(table.room)
        memcpy(as_object(made), table, sizeof(Table))
        (<Table *> as_object(made)).entries = <Entry *> memcpy(resize(heap, NULL, 0, length), table.entries, length)
        index_entries(<Table *> as_object(made))  # Its buckets may be aligned otherwise.
    return made


cdef Word clone(Heap *heap, Word root) except ALL_BITS nogil:
    """Copy a structure breadth first. `copies` maps each original to its copy, and is the queue."""
    cdef Table *copies = <Table *> as_object(new_table(heap))
    cdef Object *made
    cdef Word *words
    cdef Word word
    cdef size_t i, count, visited = 0
    put(heap, copies, root, shallow_copy(heap, root))
    while visited < copies.used:
        made = as_object(copies.entries[visited].value)
        visited += 1
        words, count = fields_of(made), made.size
        if made.kind == LIST:
            words = (<List *> made).items
        elif made.kind == TABLE:
            words, count = <Word *> (<Table *> made).entries, 2 * <size_t> (<Table *> made).used
        for i in range(count):
            word = words[i]
            if is_object(word) and word != ALL_BITS and as_object(word).kind in (RECORD, LIST, TABLE):
                if find(copies, word) == NULL:
                    put(heap, copies, word, shallow_copy(heap, word))
                words[i] = find(copies, word).value
    return copies.entries[0].value


cdef int by_key(const void *one, const void *other) noexcept nogil:
    cdef Word a = (<Word *> one)[0], b = (<Word *> other)[0]
    return (a > b) - (a < b)


cdef Word freeze(Heap *heap, Word word, bint keeps_order) except ALL_BITS nogil:
    """Return a tuple of a record's fields, or of a table's keys and values, by default sorted."""
    if not (is_kind(word, TABLE) or is_kind(word, RECORD)):
        return word
    cdef Object *item = as_object(word)
    cdef Table *table = <Table *> item
    cdef size_t i, count = 0
    cdef Word *parts = <Word *> take(&heap.pool, 2 * sizeof(Word) * item.size + 8)
    try:
        if item.kind == RECORD:
            count = item.size
            for i in range(count):
                parts[i] = freeze(heap, fields_of(item)[i], keeps_order)
        else:
            for i in range(table.used):
                if table.entries[i].key != ALL_BITS:
                    parts[count] = table.entries[i].key
                    parts[count + 1] = freeze(heap, table.entries[i].value, keeps_order)
                    count += 2
            if not keeps_order:
                qsort(parts, item.size, sizeof(Entry), by_key)
        return intern(heap, TUPLE, <char *> parts, count)
    finally:
        give_back(&heap.pool, parts, 2 * sizeof(Word) * item.size + 8)
