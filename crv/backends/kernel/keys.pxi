# A hash table whose keys are some text and two numbers. Text must be followed by 8 readable bytes.

cdef bytes NO_TEXT_OWNER = bytes(<int> PADDING)
cdef const char *NO_TEXT = NO_TEXT_OWNER

cdef struct Key:
    uint64_t head, one, two
    size_t length
    const char *text
    void *value  # NULL in a free entry.
    int number  # A second value, for the caller to set.


cdef inline uint64_t hash_key(uint64_t head, const char *text, size_t length, uint64_t one, uint64_t two) noexcept:
    if length > 8:
        head = hash_bytes(text, length)
    return mix((head ^ SCRAMBLE) + one * 0xD6E8FEB86659FD93ull + two * 0xFF51AFD7ED558CCDull, SCRAMBLE)


@cython.final
cdef class KeyTable:
    """Maps keys to Python objects, which are found without touching their reference counts."""

    cdef Key *keys
    cdef size_t mask, count
    cdef list owned

    def __cinit__(self):
        self.keys, self.mask, self.owned = <Key *> zeroed(256, sizeof(Key)), 255, []

    def __dealloc__(self):
        PyMem_RawFree(self.keys)

    cdef inline Key *entry(self, const char *text, size_t length, uint64_t one, uint64_t two) noexcept:
        """Return the entry with this key, or the free one in which it belongs."""
        cdef uint64_t head = load_word(text) & head_mask(length)
        cdef size_t at = hash_key(head, text, length, one, two)
        cdef Key *key
        while True:
            key = self.keys + (at & self.mask)
            if likely((key.head ^ head) | (key.length ^ length) | (key.one ^ one) | (key.two ^ two) == 0):
                if length <= 8 or same_bytes(key.text, text, length):
                    return key
            if key.value == NULL:
                return key
            at += 1

    cdef Key *put(self, const char *text, size_t length, uint64_t one, uint64_t two, object value) except NULL:
        cdef Key *old = self.keys
        cdef size_t number, room = self.mask + 1
        if 8 * self.count > room:  # A collision costs a mispredicted branch for each record.
            self.keys, self.mask = <Key *> zeroed(2 * room, sizeof(Key)), 2 * room - 1
            for number in range(room):
                if old[number].value != NULL:
                    self.entry(old[number].text, old[number].length, old[number].one, old[number].two)[0] = old[number]
            PyMem_RawFree(old)
        cdef bytes copy = text[:length] + bytes(8)
        self.owned += [copy, value]
        cdef Key *key = self.entry(copy, length, one, two)
        key[0] = Key(load_word(copy), one, two, length, <const char *> copy, <void *> value, 0)
        self.count += 1
        return key


cdef inline bint is_alphanumeric(char byte) noexcept:
    return <uint8_t> ((byte | 32) - c'a') < 26 or <uint8_t> (byte - c'0') < 10


@cython.final
cdef class WordSet:
    """Tests whether a text may be one of the names of a `crv.model.layouts.Vocabulary`."""

    cdef KeyTable hashes
    cdef object fold

    def __cinit__(self, vocabulary):
        cdef bytes word
        cdef bint is_plain
        self.hashes, self.fold = KeyTable(), vocabulary.fold
        for name in vocabulary.names:
            for word in self.fold(name).encode(errors="ignore").replace(b"/", b".").split(b"."):
                self.hashes.put(NO_TEXT, 0, hash_first_word(word, len(word), &is_plain), 0, None)

    cdef inline bint may_have(self, const char *text, size_t length) except -1:
        cdef bint is_plain
        cdef uint64_t hashed = hash_first_word(text, length, &is_plain)
        cdef bytes folded
        if not is_plain:
            folded = self.fold(text[:length].decode()).encode()
            hashed = hash_first_word(folded, len(folded), &is_plain)
        return self.hashes.entry(NO_TEXT, 0, hashed, 0).value != NULL


cdef inline uint64_t hash_first_word(const char *text, size_t length, bint *is_plain) noexcept:
    """Hash the letters and digits before a dot or a slash, and say whether folding keeps them."""
    cdef uint64_t hashed = 0
    cdef size_t at
    is_plain[0] = True
    for at in range(length):
        if is_alphanumeric(text[at]) or text[at] & 0x80:
            hashed = hashed * 131 + <uint8_t> (text[at] | 32)
        elif hashed and (text[at] == c'.' or text[at] == c'/'):
            break
        is_plain[0] &= <int8_t> text[at] >= c' ' or text[at] == c'\t'
    return hashed
