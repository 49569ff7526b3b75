package crv.recorder;

/** Rules out, with no lock, most of the objects that were never added. Adding needs a lock. */
final class BloomFilter implements Unwatched {
    private static final int HASHES = 1 << 16;

    private volatile boolean[] hashes;

    void add(Object object) {
        boolean[] known = hashes == null ? new boolean[HASHES] : hashes;
        known[System.identityHashCode(object) & HASHES - 1] = true;
        hashes = known;
    }

    boolean mayHave(Object object) {
        boolean[] known = hashes;
        return known != null && known[System.identityHashCode(object) & HASHES - 1];
    }
}
