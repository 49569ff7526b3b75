# The machine's instructions, and how execution goes from one to the next.
#
# The processor runs ahead only if it can predict which instruction comes next. So that is always
# decided by a branch, and never worked out from a value that may still be on its way from memory.

# An operation of the plan has the instruction of its name. Operands are slots, unless said here.
cpdef enum Opcode:
    # a = f(b, c). Unless d is negative, a wide result is not interned, but kept in the slot d.
    OP_ADD, OP_SUBTRACT, OP_MULTIPLY, OP_DIVIDE, OP_MODULO, OP_ABSOLUTE, OP_MINIMUM, OP_MAXIMUM, OP_ROUND
    OP_DISTANCE  # abs(b - c)
    # a = f(b, c, d)
    OP_MOVE, OP_NUMBER, OP_REQUIRE_SET, OP_NUMBER_IF_ANY, OP_TEXT, OP_PLUS, OP_GET, OP_LIST, OP_SIZE, OP_COPY
    OP_FREEZE, OP_FREEZE_IN_ORDER, OP_MEMBERS, OP_RESET_TABLE, OP_INDEX_FIND, OP_HEAP_MIN, OP_HEAP_POP
    OP_MULTISET_ITEM, OP_CLONE
    OP_GET_VISITED  # As OP_GET, for a key that a loop over the table is likely to have just given.
    OP_ITEM  # d is added to the position
    OP_COMPARE_QUOTIENT  # The sign of b / c - d.
    OP_INDEX  # b and c are numbers
    OP_FIND_LISTED  # in the index d, by the c slots listed from b
    OP_FIELD  # c is a position
    OP_FUNCTION, OP_TUPLE, OP_RECORD, OP_TABLE, OP_TREE_TAKE_BELOW  # of the c slots listed from b
    # f(a, b, c)
    OP_PUT, OP_DELETE, OP_PUSH, OP_SET_ITEM, OP_TRUNCATE, OP_RAISE, OP_INDEX_ADD, OP_INDEX_REMOVE, OP_INDEX_PURGE
    OP_MULTISET_ADD, OP_MULTISET_REMOVE, OP_DROP_FIRST
    OP_HEAP_PUSH, OP_TREE_INSERT  # f(a, b, c, d)
    OP_APPEND  # Push the c slots listed from b.
    OP_OUTPUT  # Push a record of them, or give it to the receiver.
    OP_RETAIN_STATES  # Whether each of c states stays is listed from b; d is the flag's position.
    OP_SET_FIELD  # b is a position
    # Move the raw cursor c of a loop over a past some turns. Their description is listed from b.
    OP_SKIP_OUTSIDE, OP_COUNT_ALONG  # The second has one for each of d states.
    OP_PREFETCH_CHAINS  # in the list b, for the values that follow the raw cursor c in the table a
    OP_PREFETCH_KEY  # in the table b, the field d of a run that follows the raw cursor c in the list a
    # Those from here on jump.
    # Go to d if f(a, b), and otherwise to e.
    OP_SAME, OP_BELOW, OP_EQUAL, OP_LESS, OP_AT_MOST, OP_HAS, OP_CONTAINS, OP_STARTS_WITH, OP_ENDS_WITH, OP_MATCHES
    OP_IS_COUNTER
    OP_FIELD_SAME  # The same, of b and the field c of a.
    # Put the next of b in a, advance the raw cursor c, and go to d; or to e, if there is none.
    OP_KEYS, OP_VALUES, OP_ITEMS
    OP_START  # Begin a loop over b: a = b, c = 0, and jump to d.
    OP_SWITCH  # Jump to the a-th of the c addresses listed from b; past those, to d.
    OP_SWITCH_STATE  # The same, on the first field of a.
    OP_JUMP, OP_CALL  # to d
    OP_RETURN

cdef enum:
    DIRECT_CASES = 4

cdef struct Assembled:  # An instruction as the assembler writes it.
    int32_t op, a, b, c, d, e, site, handler, fault

cdef struct Instruction:
    void *link  # Where in `Machine.execute` its operation is carried out.
    const Instruction *target  # The one at the address d,
    const Instruction *alternative  # and the one at e.
    uint32_t op, a, b, c
    int32_t d
    int32_t site  # The place in the specification.
    int32_t handler, fault  # Where to go after a Fault, or 0; and the slot that takes it.
    const Instruction *cases[DIRECT_CASES]  # The first of a switch.

cdef extern from "intrinsics.h" nogil:
    void *decoder() noexcept
    void follow_link(const Instruction *i) noexcept
    void link_here(const Instruction *i) noexcept
    void keep_branch() noexcept


cdef Instruction *load_instructions(const char *code, size_t count, const int32_t *lists) except NULL:
    """Return assembled instructions with pointers for their addresses. The caller must free them."""
    cdef Instruction *loaded = <Instruction *> zeroed(count, sizeof(Instruction))
    cdef const Assembled *one = <const Assembled *> code
    cdef Instruction *i = loaded
    cdef int case
    for _ in range(count):
        i.op, i.a, i.b, i.c, i.d = one.op, one.a, one.b, one.c, one.d
        i.site, i.handler, i.fault = one.site, one.handler, one.fault
        if one.op >= OP_SAME:
            i.target, i.alternative = loaded + one.d, loaded + one.e
        if one.op in (OP_SWITCH, OP_SWITCH_STATE):
            for case in range(DIRECT_CASES):
                i.cases[case] = loaded + lists[one.b + case] if case < one.c else i.target
        one += 1
        i += 1
    return loaded


cdef inline const Instruction *branch(const Instruction *i, bint holds) noexcept nogil:
    if holds:
        keep_branch()
        return i.target
    return i.alternative


cdef inline const Instruction *choose_case(
    const Instruction *i, size_t case, const Instruction *code, const int32_t *lists
) noexcept nogil:
    if case < 2:
        if case == 0:
            keep_branch()
            return i.cases[0]
        return i.cases[1]
    if case < DIRECT_CASES:
        if case == 2:
            keep_branch()
            return i.cases[2]
        return i.cases[3]
    return code + lists[i.b + case] if case < i.c else i.target
