package crv.recorder;

import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

/** Names each hold on a ReentrantLock, which lasts from the outermost lock() to its unlock(). */
public final class Holds implements Unwatched {
    private static final ObjectTable LATEST = new ObjectTable();
    private static final AtomicLong COUNT = new AtomicLong();

    /** Returns the name of a new hold on a lock that has just been taken, or null if it was held. */
    public static Object begin(Object lock) {
        if (!isHeldOnce(lock)) {
            return null;
        }
        Object name = Recorder.text(Recorder.name(lock) + "/" + COUNT.incrementAndGet());
        LATEST.put(lock, name);
        return name;
    }

    /** Returns the name of the hold that an unlock() is about to end, or null if it ends none. */
    public static Object end(Object lock) {
        return isHeldOnce(lock) ? LATEST.get(lock) : null;
    }

    private static boolean isHeldOnce(Object lock) {
        return lock.getClass() == ReentrantLock.class && ((ReentrantLock) lock).getHoldCount() == 1;
    }
}
