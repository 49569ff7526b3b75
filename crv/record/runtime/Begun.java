package crv.recorder;

/**
 * The objects that one specification's creation events have bound. Most events are of other
 * objects, and a filter of hashes tells so without a lock.
 */
public final class Begun implements Unwatched {
    private static final int HASHES = 1 << 16;

    private final Identities objects = new Identities();
    private volatile boolean[] hashes;

    public synchronized void add(Object object) {
        boolean[] known = hashes == null ? new boolean[HASHES] : hashes;
        objects.of(object);
        known[System.identityHashCode(object) & HASHES - 1] = true;
        hashes = known;
    }

    public boolean has(Object object) {
        boolean[] known = hashes;
        if (known == null || !known[System.identityHashCode(object) & HASHES - 1]) {
            return false;
        }
        synchronized (this) {
            return objects.find(object) != null;
        }
    }
}
