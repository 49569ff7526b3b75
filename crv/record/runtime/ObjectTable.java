package crv.recorder;

/** Gives some objects a value, without keeping them alive. Any thread may use it. */
final class ObjectTable implements Unwatched {
    private final WeakIdentityMap objects = new WeakIdentityMap();
    private final BloomFilter filter = new BloomFilter();

    synchronized void put(Object object, Object value) {
        objects.of(object).value = value;
        filter.add(object);
    }

    Object get(Object object) {
        if (!filter.mayHave(object)) {
            return null;
        }
        synchronized (this) {
            WeakIdentityMap.Entry entry = objects.find(object);
            return entry == null ? null : entry.value;
        }
    }
}
