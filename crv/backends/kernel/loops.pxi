# Takes the commonest turns of a loop without the interpreter. `loops.py` finds the loops.
# A function that returns a cursor stops at the first turn that needs the loop's body.

cdef struct Counting:  # What a turn does to a run in one state, if its counter is within the limits.
    int32_t position, step, least, most

cdef struct Bounds:  # The slots whose values limit a member's field, or the member if that is -1.
    int32_t position, low, high, margin


cdef size_t count_along(List *runs, size_t at, const Counting *countings, size_t states) noexcept nogil:
    """Step the counters of runs from `at` on. Return the place of the first run that does more."""
    cdef size_t state, size = runs.head.size
    cdef Word *items = runs.items
    cdef Word *fields
    cdef const Counting *counting
    cdef int64_t count
    while at < size:
        if at + PREFETCH_DISTANCE < size:
            prefetch_run(items[at + PREFETCH_DISTANCE])
        fields = fields_of(as_object(items[at]))
        state = as_whole(fields[0])
        if state >= states:
            break
        counting = countings + state
        count = as_whole(fields[counting.position])  # Any other kind of word is past every limit.
        if count < counting.least or count > counting.most:
            break
        fields[counting.position] = from_whole(count + counting.step)
        at += 1
    return at


cdef size_t skip_outside(Table *table, size_t at, const Bounds *bounds, const Word *slots) noexcept nogil:
    """Return the place of the first member from `at` on that is not a whole number out of bounds."""
    cdef Word low = slots[bounds.low], high = slots[bounds.high], margin = slots[bounds.margin], word
    cdef size_t used = table.used
    cdef Entry *entries = table.entries
    cdef int position = bounds.position
    if not is_whole(margin) or as_whole(margin) < 0:
        return at
    cdef int64_t least = as_whole(low) - as_whole(margin) if is_whole(low) else -WHOLE_LIMIT
    cdef int64_t most = as_whole(high) + as_whole(margin) if is_whole(high) else WHOLE_LIMIT
    while at < used:
        word = entries[at].key
        if likely(word != ALL_BITS):
            word = word if position < 0 else fields_of(as_object(word))[position]
            # One unsigned comparison, since the side on which a member lies cannot be predicted.
            if not is_whole(word) or <uint64_t> (as_whole(word) - least) <= <uint64_t> most - <uint64_t> least:
                break
        at += 1
    return at


cdef enum:
    PREFETCHED_CHAINS = 32
    PREFETCHED_LINKS = 10


cdef void prefetch_chains(Table *table, size_t at, List *links) noexcept nogil:
    """Once in some turns, walk the chains of the next turns together, so that their misses overlap.

    A table's value is the position of a chain's first link, which holds the position of the next.
    """
    cdef size_t positions[PREFETCHED_CHAINS]
    cdef size_t chain, position, count = 0, size = links.head.size
    if at % PREFETCHED_CHAINS or size <= LARGE:
        return
    for chain in range(at, min(at + PREFETCHED_CHAINS, table.used)):
        positions[count] = as_whole(table.entries[chain].value)
        count += positions[count] < size
    for _ in range(PREFETCHED_LINKS):
        for chain in range(count):
            prefetch(links.items + positions[chain] + 3)  # A link may end in the next cache line.
            position = as_whole(links.items[positions[chain]])
            positions[chain] = position if position < size else 0


cdef inline void prefetch_key(List *runs, size_t at, int position, Word collection) noexcept nogil:
    """Prefetch the bucket for a field of a run that a later turn will visit."""
    cdef Table *table = <Table *> as_object(collection)
    cdef Word run
    at += PREFETCH_DISTANCE // 2  # That run has itself been prefetched by now.
    if at < runs.head.size and is_kind(collection, TABLE) and table.room > LARGE:
        run = runs.items[at]
        if is_kind(run, RECORD) and position < as_object(run).size:
            prefetch(bucket_of(table, mix(fields_of(as_object(run))[position], SCRAMBLE)))
