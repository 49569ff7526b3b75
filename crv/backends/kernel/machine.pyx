# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, cpow=True
# cython: auto_pickle=False, binding=False
"""The machine that runs an assembled plan. It checks no operand: see crv.plan.verifier."""

from cpython.bytearray cimport PyByteArray_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree, PyMem_RawMalloc, PyMem_RawRealloc
from cpython.pythread cimport *
from libc.stdint cimport SIZE_MAX, UINT32_MAX, int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport free, qsort
from libc.string cimport memchr, memcmp, memcpy, memmove, memset
from posix.stdlib cimport posix_memalign

cimport cython

import codecs
from array import array

from crv.model.stamps import Template, plain_template
from crv.model.times import read_time
from crv.backends.protocols import Stop
from crv.model import layouts
from crv.model.layouts import CellText, Record
from crv.plan import numbers
from crv.plan.matching import matches
from crv.plan.faults import Cause, Fault
from crv.plan.values import members

include "words.pxi"
include "pool.pxi"
include "heap.pxi"
include "collections.pxi"
include "times.pxi"
include "decimals.pxi"
include "stamps.pxi"
include "wide.pxi"
include "values.pxi"
include "runs.pxi"
include "trees.pxi"
include "multisets.pxi"
include "loops.pxi"
include "instructions.pxi"

cdef enum Reading:  # As in the plan.
    UNUSED, AS_TEXT, AS_NUMBER_IF_ANY

cdef enum:
    CALLS_BETWEEN_SIGNALS = 256

# Entering a `try` costs as much as a short handler, so errors are fetched only after the fact.
ctypedef int (*Unchecked)(Machine, const Instruction *) noexcept nogil
# Calls through a pointer are not inlined. With all the instructions in one function, GCC keeps even
# the address of the current one on the stack.
ctypedef const Instruction *(*Executor)(Machine, const Instruction *) except NULL nogil

cdef int check_signals() except -1 with gil:
    return PyErr_CheckSignals()

cdef int reraise() except -1:
    return -1

cdef object export(Word word):
    """Return a word as a Python object: a table as a dict, and a list or a record as a list."""
    cdef Object *item = as_object(word)
    cdef Word cursor = 0
    cdef Entry *entry
    if not is_object(word) or item.kind not in (TABLE, LIST, RECORD):
        return to_python(word)
    if item.kind == RECORD:
        return [export(fields_of(item)[i]) for i in range(item.size)]
    if item.kind == LIST:
        return [export((<List *> item).items[i]) for i in range(item.size)]
    table = {}
    entry = next_entry(<Table *> item, &cursor)
    while entry != NULL:
        table[to_python(entry.key)] = export(entry.value)
        entry = next_entry(<Table *> item, &cursor)
    return table


@cython.final
cdef class Machine:
    cdef Heap heap
    cdef Word *slots
    cdef Word *scratch
    cdef size_t slot_count
    cdef Instruction *instructions
    cdef size_t unlinked  # How many of them have yet to be given a link.
    cdef bytes listed  # It owns what the next points into.
    cdef const int32_t *lists
    cdef const Instruction **returns
    cdef int depth, faulted_at
    cdef uint32_t calls
    cdef bint is_concluding  # Otherwise the caller looks for signals, between events.
    cdef object receiver  # Of the output, during `conclude`.
    cdef int tidy, tidy_period, until_tidy
    cdef int event_slot, line_slot, stop_slot
    cdef ScannedEvent *waiting  # The rest of the batch that is being checked, up to `batch_end`.
    cdef ScannedEvent *batch_end
    cdef int64_t events  # The number of the event before those.
    cdef uint64_t batch_collections  # How many there had been when it began.
    cdef Executor other_executor
    cdef object assembly
    cdef list handlers

    def __cinit__(self, assembly, int64_t least_budget):
        self.assembly, self.handlers = assembly, assembly.handlers
        self.listed = assembly.listed.tobytes()
        self.lists = <const int32_t *> <const char *> self.listed
        self.unlinked = len(assembly.code) * sizeof(int32_t) // sizeof(Assembled)
        self.instructions = load_instructions(assembly.code.tobytes(), self.unlinked, self.lists)
        self.event_slot, self.line_slot, self.stop_slot = assembly.event, assembly.line, assembly.stop
        self.tidy, self.tidy_period = assembly.tidy, assembly.tidy_period
        self.other_executor = <Executor> self.execute_other
        self.slot_count = len(assembly.slots)
        self.slots = <Word *> zeroed(self.slot_count, sizeof(Word))
        self.scratch = <Word *> zeroed(len(assembly.listed), sizeof(Word))
        self.returns = <const Instruction **> zeroed(assembly.procedures, sizeof(void *))
        self.heap.budget = self.heap.least_budget = least_budget
        for slot, value in enumerate(assembly.slots):
            self.slots[slot] = from_python(&self.heap, value)
        self.slots[self.event_slot] = self.slots[self.line_slot] = ZERO
        self.run(assembly.setup)

    def __dealloc__(self):
        release_all(&self.heap)
        PyMem_RawFree(self.instructions)
        PyMem_RawFree(self.slots)
        PyMem_RawFree(self.scratch)
        PyMem_RawFree(self.returns)

    def feed(self, handler, values, int64_t event, int64_t line):
        cdef Word word
        address, parameters, _ = self.handlers[handler]
        for position, slot, reading in parameters:
            word = from_python(&self.heap, values[position])
            self.slots[slot] = word if reading == AS_TEXT else number_if_any(&self.heap, word)
        self.begin_event(event, line)
        self.run(address)
        return <bint> self.end_event()

    def conclude(self, receiver=None):
        self.is_concluding, self.receiver = True, receiver
        try:
            self.run(self.assembly.conclude)
        finally:
            self.is_concluding, self.receiver = False, None

    def drain(self, most=None):
        cdef List *output = <List *> as_object(self.slots[self.assembly.output])
        cdef size_t count = output.head.size if most is None else min(most, output.head.size)
        items = [export(output.items[number]) for number in range(count)]
        output.head.size -= count
        memmove(output.items, output.items + count, output.head.size * sizeof(Word))
        return items

    def scanner(self):
        return Scanner(BatchChecker(self))

    cdef int feed_batch(self, ScannedEvent *batch, int size) except -1 nogil:
        """Check some events. Return the position of the one at which the plan stopped, or `size`."""
        cdef int address
        self.waiting, self.batch_end, self.batch_collections = batch, batch + size, self.heap.collections
        try:
            while (address := self.begin_waiting_event()) != NO_HANDLER:
                self.run(address)
                if self.end_event():
                    return self.waiting - 1 - batch
            return size
        finally:
            self.waiting = self.batch_end

    cdef inline int begin_waiting_event(self) except -2 nogil:
        """Load the batch's next event that has a handler. Return that handler's address, if any."""
        cdef Word *slots = self.slots
        cdef ScannedEvent *event
        cdef Argument *argument
        cdef Value *value
        cdef Word word
        while self.waiting != self.batch_end:
            event = self.waiting
            self.waiting += 1
            self.events += 1
            if likely(event.route.address != NO_HANDLER):
                argument, value = event.route.arguments, event.values
                for _ in range(event.route.count):
                    word = value.word
                    # A text that was found for the batch may have been collected since.
                    if is_object(word) and (word == ALL_BITS or self.batch_collections != self.heap.collections):
                        word = read_value(&self.heap, value, argument, slots[argument.slot])
                    slots[argument.slot] = word
                    argument += 1
                    value += 1
                self.begin_event(self.events, event.line)
                return event.route.address
        return NO_HANDLER

    cdef inline void begin_event(self, int64_t event, int64_t line) noexcept nogil:
        self.slots[self.event_slot] = from_whole(event)
        self.slots[self.line_slot] = from_whole(line)
        self.until_tidy -= 1

    cdef inline bint has_work_after_event(self) noexcept nogil:
        return self.until_tidy <= 0 or self.heap.budget < 0 or self.slots[self.stop_slot] != NONE

    cdef int end_event(self) except -1 nogil:
        """Tidy and collect, if that is due. Return whether the plan has stopped."""
        if self.until_tidy <= 0:
            self.run(self.tidy)
            self.until_tidy = self.tidy_period
        self.collect_if_due()
        return self.slots[self.stop_slot] != NONE

    cdef inline int collect_if_due(self) except -1 nogil:
        """Collect garbage if it is due. Call it only when the slots reach every live object."""
        return collect(&self.heap, self.slots, self.slot_count) if self.heap.budget < 0 else 0

    cdef inline int run(self, int address) except -1 nogil:
        self.depth = 0
        while (<Unchecked> self.execute)(self, self.instructions + address) < 0:
            address = self.catch_fault()
        return 0

    cdef int catch_fault(self) except -1 with gil:
        """Return the address of the handler for the pending Fault, or raise it if there is none."""
        cdef const Instruction *failed = self.instructions + self.faulted_at
        try:
            reraise()
        except Fault as fault:
            event, line = self.slots[self.event_slot], self.slots[self.line_slot]
            parts = fault.at(as_whole(event), as_whole(line))
            while self.depth and not failed.handler:
                self.depth -= 1
                failed = self.returns[self.depth]
            if not failed.handler:
                raise
            self.slots[failed.fault] = from_python(&self.heap, parts)
        return failed.handler

    cdef Word calculate_wide(self, const Instruction *i, const char *function, int arity) except ALL_BITS nogil:
        """Do arithmetic that did not fit in a word: in 128 bits if possible, else in Python."""
        cdef Wide a, b
        cdef bint fits = widen(self.slots[i.b], &a) and (arity == 1 or widen(self.slots[i.c], &b))
        if fits and i.op in (OP_ADD, OP_SUBTRACT, OP_DISTANCE):
            fits = add_wide(&a, b, 1 if i.op == OP_ADD else -1)
        elif fits and i.op == OP_DIVIDE:
            fits = divide_wide(&a, b)
        elif fits and i.op == OP_MULTIPLY:
            fits = multiply_wide(&a, b)
        elif fits and i.op == OP_MODULO:
            fits = modulo_wide(&a, b)
        elif fits and i.op == OP_ROUND:
            fits = round_wide(&a, <int64_t> b.digits)
        elif fits and i.op in (OP_MINIMUM, OP_MAXIMUM) and (compare_wide(a, b) > 0) == (i.op == OP_MINIMUM):
            a = b
        if fits and i.op in (OP_ABSOLUTE, OP_DISTANCE):
            a.digits = magnitude(a.digits)
        cdef Word *scratch = self.slots + i.d if i.op <= OP_DISTANCE and i.d >= 0 else NULL
        cdef Word result = narrow(&self.heap, a, scratch) if fits else NONE
        return result if result != NONE else self.calculate_in_python(i, function, arity)

    cdef Word calculate_in_python(self, const Instruction *i, const char *function, int arity) except ALL_BITS with gil:
        self.faulted_at = i - self.instructions
        operands = [to_python(self.slots[slot]) for slot in (i.b, i.c)[:arity]]
        return from_python(&self.heap, getattr(numbers, function.decode())(*operands, i.site))

    cdef Word read_members(self, const Instruction *i) except ALL_BITS with gil:
        self.faulted_at = i - self.instructions
        cdef Word table = new_table(&self.heap)
        for member in members(to_python(self.slots[i.b]), as_whole(self.slots[i.c]), i.site):
            put(&self.heap, <Table *> as_object(table), from_python(&self.heap, member), NONE)
        return table

    cdef Word number(self, const Instruction *i) except ALL_BITS nogil:
        cdef Word x = quick_number(self.slots[i.b])
        return x if x != NONE else self.calculate_wide(i, "number", 1)

    cdef Word sum(self, const Instruction *i) except ALL_BITS nogil:
        """Add or subtract, where a number is not whole."""
        cdef Word x = quick_sum(self.slots[i.b], self.slots[i.c], 1 if i.op == OP_ADD else -1)
        if x != NONE:
            return x
        return self.calculate_wide(i, "add", 2) if i.op == OP_ADD else self.calculate_wide(i, "subtract", 2)

    cdef int order(self, const Instruction *i) except -2 nogil:
        if likely(is_packed(self.slots[i.a]) and is_packed(self.slots[i.b])):
            return compare_packed(self.slots[i.a], self.slots[i.b])
        self.faulted_at = i - self.instructions
        return compare(self.slots[i.a], self.slots[i.b], i.site)

    cdef int order_quotient(self, const Instruction *i) except -2 nogil:
        """Return the sign of b / c - d, without dividing if all three fit in words.

        Such numbers cannot be so close that rounding to 28 digits would matter.
        """
        cdef Word *s = self.slots
        cdef Decimal divisor, a, b
        cdef Wide x, y
        if (unpack(s[i.c], &divisor) and divisor.digits
                and align(s[i.b], quick_product(s[i.c], s[i.d]), &a, &b)):
            return ((a.digits > b.digits) - (a.digits < b.digits)) * (1 if divisor.digits > 0 else -1)
        if widen(s[i.b], &x) and widen(s[i.c], &y) and divide_wide(&x, y) and widen(s[i.d], &y):
            return compare_wide(x, y)
        return compare(self.calculate_in_python(i, "divide", 2), s[i.d], i.site)

    cdef int execute_in_python(self, const Instruction *i) except -1 with gil:
        """Execute an instruction that needs Python objects, so that `execute` holds none."""
        cdef Word *s = self.slots
        self.faulted_at = i - self.instructions
        if i.op == OP_MATCHES:
            return matches(to_python(s[i.b]), to_python(s[i.a]))
        if i.op == OP_REQUIRE_SET:
            raise Fault(Cause.UNSET, i.site, to_python(s[i.c]))
        raise Fault(*to_python(s[i.a]))

    cdef Word call_function(self, const Instruction *i) except ALL_BITS with gil:
        from crv.plan.functions import call

        self.faulted_at = i - self.instructions
        operands = [to_python(self.slots[self.lists[i.b + k]]) for k in range(i.c)]
        return from_python(&self.heap, call(i.site, *operands))

    cdef inline Word new_record(self, const Instruction *i) except ALL_BITS nogil:
        cdef Object *item = allocate(&self.heap, RECORD, i.c, sizeof(Object) + payload(RECORD, i.c))
        cdef size_t k
        for k in range(<size_t> i.c):
            fields_of(item)[k] = self.slots[self.lists[i.b + k]]
        return from_object(item)

    cdef int hand_over(self, const Instruction *i) except -1 with gil:
        self.faulted_at = i - self.instructions
        self.receiver([export(self.slots[self.lists[i.b + k]]) for k in range(i.c)])
        return 0

    cdef int execute(self, const Instruction *i) except -1 nogil:
        """Execute instructions until a procedure returns, and then the handlers of waiting events."""
        cdef Heap *heap = &self.heap
        cdef Word *s = self.slots
        cdef Word x, y
        cdef Object *item
        cdef Table *table
        cdef Entry *entry
        cdef size_t k
        cdef bint holds
        cdef int address
        while self.unlinked:
            self.unlinked -= 1
            self.instructions[self.unlinked].link = decoder()
        while True:
            follow_link(i)
            if i.op == OP_MOVE:
                link_here(i)
                s[i.a] = s[i.b]
            elif i.op == OP_FIELD:
                link_here(i)
                s[i.a] = fields_of(as_object(s[i.b]))[i.c]
            elif i.op == OP_SET_FIELD:
                link_here(i)
                fields_of(as_object(s[i.a]))[i.b] = s[i.c]
                while (i + 1).op == OP_SET_FIELD:  # A transition sets several, and this is quicker.
                    i += 1
                    fields_of(as_object(s[i.a]))[i.b] = s[i.c]
            elif i.op == OP_SAME:
                link_here(i)
                i = branch(i, s[i.a] == s[i.b])
                continue
            elif i.op == OP_FIELD_SAME:
                link_here(i)
                i = branch(i, fields_of(as_object(s[i.a]))[i.c] == s[i.b])
                continue
            elif i.op == OP_BELOW:
                link_here(i)
                i = branch(i, s[i.a] < s[i.b])
                continue
            elif i.op == OP_PLUS:
                link_here(i)
                s[i.a] = s[i.b] + s[i.c] - ZERO
            elif i.op == OP_JUMP:
                link_here(i)
                i = i.target
                continue
            elif i.op == OP_SWITCH:
                link_here(i)
                k = as_whole(s[i.a])
                i = choose_case(i, k, self.instructions, self.lists)
                continue
            elif i.op == OP_SWITCH_STATE:
                link_here(i)
                k = as_whole(fields_of(as_object(s[i.a]))[0])
                i = choose_case(i, k, self.instructions, self.lists)
                continue
            elif i.op == OP_CALL:
                link_here(i)
                self.returns[self.depth] = i
                self.depth += 1
                self.calls += 1
                if self.is_concluding and self.calls % CALLS_BETWEEN_SIGNALS == 0:
                    check_signals()
                self.collect_if_due()
                i = i.target
                continue
            elif i.op == OP_RETURN:
                link_here(i)
                if self.depth == 0:
                    if self.has_work_after_event() or (address := self.begin_waiting_event()) == NO_HANDLER:
                        return 0
                    i = self.instructions + address
                    continue
                self.depth -= 1
                i = self.returns[self.depth]

            elif i.op == OP_GET:
                link_here(i)
                entry = find(<Table *> as_object(s[i.b]), s[i.c])
                s[i.a] = entry.value if entry != NULL else s[i.d]
            elif i.op == OP_GET_VISITED:
                link_here(i)
                entry = find_recent(<Table *> as_object(s[i.b]), s[i.c])
                s[i.a] = entry.value if entry != NULL else s[i.d]
            elif i.op == OP_HAS:
                link_here(i)
                i = branch(i, find(<Table *> as_object(s[i.a]), s[i.b]) != NULL)
                continue
            elif i.op == OP_PUT:
                link_here(i)
                put(heap, <Table *> as_object(s[i.a]), s[i.b], s[i.c])
            elif i.op == OP_SIZE:
                link_here(i)
                s[i.a] = from_whole(as_object(s[i.b]).size)
            elif i.op == OP_ITEM:
                link_here(i)
                s[i.a] = (<List *> as_object(s[i.b])).items[as_whole(s[i.c]) + i.d]
            elif i.op == OP_SET_ITEM:
                link_here(i)
                (<List *> as_object(s[i.a])).items[as_whole(s[i.b])] = s[i.c]
            elif i.op == OP_PUSH:
                link_here(i)
                push(heap, <List *> as_object(s[i.a]), s[i.b])
            elif i.op == OP_TRUNCATE:
                link_here(i)
                as_object(s[i.a]).size = as_whole(s[i.b])
            elif i.op == OP_IS_COUNTER:
                link_here(i)
                i = branch(i, is_whole(s[i.a]))
                continue
            elif i.op == OP_INDEX_FIND:
                link_here(i)
                s[i.a] = find_run(<Index *> as_object(s[i.b]), s + i.c, 1)
            elif i.op == OP_HEAP_MIN:
                link_here(i)
                s[i.a] = (<List *> as_object(s[i.b])).items[0]
            elif i.op == OP_START:
                link_here(i)
                s[i.a], s[i.c] = s[i.b], 0
                table = <Table *> as_object(s[i.a])
                # A loop must not pay for the keys that a table has lost.
                if table.head.kind == TABLE and table.used > 2 * <size_t> table.head.size + SMALL:
                    rebuild(heap, table)
                i = i.target
                continue
            elif i.op == OP_KEYS:
                link_here(i)
                entry = next_entry(<Table *> as_object(s[i.b]), s + i.c)
                if entry != NULL:
                    s[i.a] = entry.key
                i = branch(i, entry != NULL)
                continue
            elif i.op == OP_VALUES:
                link_here(i)
                entry = next_entry(<Table *> as_object(s[i.b]), s + i.c)
                if entry != NULL:
                    s[i.a] = entry.value
                i = branch(i, entry != NULL)
                continue
            elif i.op == OP_ITEMS:
                link_here(i)
                item, k = as_object(s[i.b]), s[i.c]
                holds = k < item.size
                if holds:
                    if k + PREFETCH_DISTANCE < item.size:
                        prefetch_run((<List *> item).items[k + PREFETCH_DISTANCE])
                    s[i.a], s[i.c] = (<List *> item).items[k], k + 1
                i = branch(i, holds)
                continue

            elif i.op == OP_LESS:
                link_here(i)
                x, y = s[i.a], s[i.b]
                i = branch(i, x < y) if likely(are_in_word_order(x, y)) else branch(i, self.order(i) < 0)
                continue
            elif i.op == OP_AT_MOST:
                link_here(i)
                x, y = s[i.a], s[i.b]
                i = branch(i, x <= y) if likely(are_in_word_order(x, y)) else branch(i, self.order(i) <= 0)
                continue
            elif i.op == OP_EQUAL:
                link_here(i)
                x, y = s[i.a], s[i.b]
                holds = x == y
                if not (holds or is_whole(x) and is_whole(y) or is_text(x) and is_text(y)):
                    holds = self.order(i) == 0
                i = branch(i, holds)
                continue
            elif i.op == OP_ADD:
                link_here(i)
                x = s[i.b] + s[i.c] - ZERO
                s[i.a] = x if likely(is_whole(s[i.b]) and is_whole(s[i.c]) and is_whole(x)) else self.sum(i)
            elif i.op == OP_SUBTRACT:
                link_here(i)
                x = s[i.b] - s[i.c] + ZERO
                s[i.a] = x if likely(is_whole(s[i.b]) and is_whole(s[i.c]) and is_whole(x)) else self.sum(i)
            elif i.op == OP_NUMBER:
                link_here(i)
                s[i.a] = s[i.b] if likely(is_packed(s[i.b])) else self.number(i)
            elif i.op == OP_REQUIRE_SET:
                link_here(i)
                if s[i.b] == NONE:
                    self.execute_in_python(i)
                s[i.a] = s[i.b]
            else:
                link_here(i)
                i = self.other_executor(self, i)
                continue
            i += 1

    cdef const Instruction *execute_other(self, const Instruction *i) except NULL nogil:
        """Execute one of the longer instructions. Return the next to be executed."""
        cdef Heap *heap = &self.heap
        cdef Word *s = self.slots
        cdef Word x, y
        cdef size_t k
        if i.op == OP_DELETE:
            delete(<Table *> as_object(s[i.a]), s[i.b])
        elif i.op == OP_APPEND:
            for k in range(<size_t> i.c):
                push(heap, <List *> as_object(s[i.a]), s[self.lists[i.b + k]])
        elif i.op == OP_DROP_FIRST:
            drop_first(<List *> as_object(s[i.a]), as_whole(s[i.b]))
        elif i.op == OP_MULTISET_ADD:
            multiset_add(heap, <List *> as_object(s[i.a]), s[i.b])
        elif i.op == OP_MULTISET_REMOVE:
            multiset_remove(<List *> as_object(s[i.a]), s[i.b])
        elif i.op == OP_MULTISET_ITEM:
            s[i.a] = multiset_item(<List *> as_object(s[i.b]), as_whole(s[i.c]))
        elif i.op == OP_FUNCTION:
            s[i.a] = self.call_function(i)
        elif i.op == OP_CLONE:
            s[i.a] = clone(heap, s[i.b])
        elif i.op == OP_LIST:
            s[i.a] = new_list(heap)
        elif i.op == OP_TABLE:
            x = new_table(heap)
            for k in range(<size_t> i.c):
                put(heap, <Table *> as_object(x), s[self.lists[i.b + k]], NONE)
            s[i.a] = x
        elif i.op == OP_RECORD:
            s[i.a] = self.new_record(i)
        elif i.op == OP_OUTPUT:
            if self.receiver is None:
                push(heap, <List *> as_object(s[i.a]), self.new_record(i))
            else:
                self.hand_over(i)
        elif i.op == OP_TUPLE:
            for k in range(<size_t> i.c):
                self.scratch[k] = s[self.lists[i.b + k]]
            s[i.a] = intern(heap, TUPLE, <char *> self.scratch, i.c)
        elif i.op == OP_COPY:
            s[i.a] = copy(heap, s[i.b])
        elif i.op == OP_FREEZE:
            s[i.a] = freeze(heap, s[i.b], False)
        elif i.op == OP_FREEZE_IN_ORDER:
            s[i.a] = freeze(heap, s[i.b], True)
        elif i.op == OP_MEMBERS:
            s[i.a] = self.read_members(i)
        elif i.op == OP_RESET_TABLE:
            s[i.a] = reset_table(heap, s[i.b])

        elif i.op == OP_INDEX:
            s[i.a] = new_index(heap, i.b, i.c)
        elif i.op == OP_FIND_LISTED:
            for k in range(<size_t> i.c):
                self.scratch[k] = s[self.lists[i.b + k]]
            s[i.a] = find_run(<Index *> as_object(s[i.d]), self.scratch, i.c)
        elif i.op == OP_INDEX_ADD:
            index_add(heap, <Index *> as_object(s[i.a]), s[i.b])
        elif i.op == OP_INDEX_REMOVE:
            index_remove(<Index *> as_object(s[i.a]), as_object(s[i.b]))
        elif i.op == OP_INDEX_PURGE:
            index_purge(heap, <Index *> as_object(s[i.a]), s[i.b])
        elif i.op == OP_RETAIN_STATES:
            retain_states(<List *> as_object(s[i.a]), self.lists + i.b, i.c, i.d)
        elif i.op == OP_HEAP_PUSH:
            heap_push(heap, <List *> as_object(s[i.a]), HeapEntry(s[i.b], s[i.c], s[i.d]))
        elif i.op == OP_TREE_INSERT:
            tree_insert(heap, <List *> as_object(s[i.a]), s[i.b], s[i.c], s[i.d])
        elif i.op == OP_TREE_TAKE_BELOW:
            for k in range(<size_t> i.c):
                self.scratch[k] = s[self.lists[i.b + k]]
            s[i.a] = tree_take_below(heap, <List *> as_object(self.scratch[0]), <Corner *> (self.scratch + 1))
        elif i.op == OP_HEAP_POP:
            s[i.a] = heap_pop(<List *> as_object(s[i.b]))

        elif i.op == OP_SKIP_OUTSIDE:
            s[i.c] = skip_outside(<Table *> as_object(s[i.a]), s[i.c], <Bounds *> (self.lists + i.b), s)
        elif i.op == OP_PREFETCH_CHAINS:
            if is_kind(s[i.b], LIST):
                prefetch_chains(<Table *> as_object(s[i.a]), s[i.c], <List *> as_object(s[i.b]))
        elif i.op == OP_PREFETCH_KEY:
            prefetch_key(<List *> as_object(s[i.a]), s[i.c], i.d, s[i.b])
        elif i.op == OP_COUNT_ALONG:
            s[i.c] = count_along(<List *> as_object(s[i.a]), s[i.c], <Counting *> (self.lists + i.b), i.d)
        elif i.op == OP_ABSOLUTE:
            x = max(s[i.b], ZERO + ZERO - s[i.b])
            if not likely(is_whole(s[i.b]) and is_whole(x)):
                x = quick_absolute(s[i.b])
            s[i.a] = x if x != NONE else self.calculate_wide(i, "absolute", 1)
        elif i.op == OP_DISTANCE:
            x = max(s[i.b], s[i.c]) - min(s[i.b], s[i.c]) + ZERO
            if not likely(is_whole(s[i.b]) and is_whole(s[i.c]) and is_whole(x)):
                x = quick_absolute(quick_sum(s[i.b], s[i.c], -1))
            s[i.a] = x if x != NONE else self.calculate_wide(i, "distance", 2)
        elif i.op == OP_MULTIPLY:
            x = quick_product(s[i.b], s[i.c])
            s[i.a] = x if x != NONE else self.calculate_wide(i, "multiply", 2)
        elif i.op == OP_DIVIDE:
            x = quick_quotient(s[i.b], s[i.c])
            s[i.a] = x if x != NONE else self.calculate_wide(i, "divide", 2)
        elif i.op == OP_COMPARE_QUOTIENT:
            s[i.a] = from_whole(self.order_quotient(i))
        elif i.op == OP_MODULO:
            x = quick_modulo(s[i.b], s[i.c])
            s[i.a] = x if x != NONE else self.calculate_wide(i, "modulo", 2)
        elif i.op == OP_MINIMUM:
            x, y = s[i.b], s[i.c]
            s[i.a] = min(x, y) if is_whole(x) and is_whole(y) else self.calculate_wide(i, "minimum", 2)
        elif i.op == OP_MAXIMUM:
            x, y = s[i.b], s[i.c]
            s[i.a] = max(x, y) if is_whole(x) and is_whole(y) else self.calculate_wide(i, "maximum", 2)
        elif i.op == OP_ROUND:
            s[i.a] = self.calculate_wide(i, "rounded", 2)
        elif i.op == OP_NUMBER_IF_ANY:
            s[i.a] = number_if_any(heap, s[i.b])
        elif i.op == OP_TEXT:
            s[i.a] = s[i.b] if is_text(s[i.b]) else number_text(heap, s[i.b])
        elif i.op == OP_CONTAINS:
            return branch(i, contains(s[i.a], s[i.b]))
        elif i.op == OP_STARTS_WITH or i.op == OP_ENDS_WITH:
            return branch(i, has_affix(s[i.a], s[i.b], i.op == OP_ENDS_WITH))
        elif i.op == OP_MATCHES:
            return branch(i, self.execute_in_python(i))
        elif i.op == OP_RAISE:
            self.execute_in_python(i)
        else:
            unreachable()
        return i + 1


include "batch.pxi"
include "regexes.pxi"
include "keys.pxi"
include "cutters.pxi"
include "tuples.pxi"
include "rows.pxi"
include "objects.pxi"
include "skeletons.pxi"
include "searches.pxi"
include "source.pxi"
include "backlog.pxi"
include "bare_rows.pxi"
include "scanner.pxi"
include "census.pxi"
include "spool.pxi"
