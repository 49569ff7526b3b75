package crv.recorder;

import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.util.Map;

/**
 * Maps objects, by identity, to their entries. It neither keeps them alive nor calls their methods.
 */
final class WeakIdentityMap implements Unwatched {
    /** Holds what is known of an object: its name, its monitors in raw specifications, or a value. */
    static final class Entry extends WeakReference<Object> {
        final int hash;
        Entry next;
        byte[] cell;
        long createdBy; // A bit for each CreatedObjects that has the object.
        Map<String, Object> monitors;
        Object value;

        Entry(Object object, int hash, Entry next, ReferenceQueue<Object> queue) {
            super(object, queue);
            this.hash = hash;
            this.next = next;
        }
    }

    private final ReferenceQueue<Object> collected = new ReferenceQueue<>();
    private Entry[] buckets = new Entry[1024];
    private int size;

    /** Returns an object's entry, or null if it has none. */
    Entry find(Object object) {
        int hash = System.identityHashCode(object);
        for (Entry entry = buckets[hash & buckets.length - 1]; entry != null; entry = entry.next) {
            if (entry.hash == hash && entry.get() == object) {
                return entry;
            }
        }
        return null;
    }

    /** Returns an object's entry, adding one if it has none. */
    Entry of(Object object) {
        Entry known = find(object);
        if (known != null) {
            return known;
        }
        for (Object gone = collected.poll(); gone != null; gone = collected.poll()) {
            remove((Entry) gone);
        }
        if (++size > buckets.length) {
            grow();
        }
        int hash = System.identityHashCode(object);
        int bucket = hash & buckets.length - 1;
        return buckets[bucket] = new Entry(object, hash, buckets[bucket], collected);
    }

    private void remove(Entry gone) {
        int bucket = gone.hash & buckets.length - 1;
        if (buckets[bucket] == gone) {
            buckets[bucket] = gone.next;
        }
        for (Entry entry = buckets[bucket]; entry != null; entry = entry.next) {
            if (entry.next == gone) {
                entry.next = gone.next;
            }
        }
        size--;
    }

    private void grow() {
        Entry[] larger = new Entry[2 * buckets.length];
        for (Entry entry : buckets) {
            while (entry != null) {
                Entry next = entry.next;
                entry.next = larger[entry.hash & larger.length - 1];
                larger[entry.hash & larger.length - 1] = entry;
                entry = next;
            }
        }
        buckets = larger;
    }
}
