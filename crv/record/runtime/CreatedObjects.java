package crv.recorder;

/**
 * Holds the objects that one specification's creation events have bound. It marks the entries that
 * have their names, since each further weak reference would be work for the garbage collector.
 */
public final class CreatedObjects implements Unwatched {
    private static int count;

    private final BloomFilter filter = new BloomFilter();
    // Past 64 specifications, some share a bit. That costs only rows which reach no monitor.
    private final long bit;

    public CreatedObjects() {
        synchronized (CreatedObjects.class) {
            bit = 1L << count++;
        }
    }

    public void add(Object object) {
        synchronized (Log.class) {
            Recorder.OBJECTS.of(object).createdBy |= bit;
            filter.add(object);
        }
    }

    public boolean has(Object object) {
        if (!filter.mayHave(object)) {
            return false;
        }
        synchronized (Log.class) {
            WeakIdentityMap.Entry entry = Recorder.OBJECTS.find(object);
            return entry != null && (entry.createdBy & bit) != 0;
        }
    }
}
