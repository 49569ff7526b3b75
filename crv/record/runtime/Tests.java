package crv.recorder;

import java.util.ArrayList;
import java.util.List;

/** Which test a thread is in. A thread that is in none works for the only one that is running. */
final class Tests implements Unwatched {
    private static final List<byte[]> RUNNING = new ArrayList<>();

    private byte[] own;
    private int depth;

    void begin(String name) {
        if (depth++ == 0) {
            own = Log.cell(name);
            synchronized (Log.class) {
                RUNNING.add(own);
            }
        }
    }

    void end() {
        if (--depth == 0) {
            synchronized (Log.class) {
                RUNNING.remove(own);
            }
            own = null;
        }
    }

    /** The caller holds the log's lock. */
    byte[] current() {
        return own != null ? own : RUNNING.size() == 1 ? RUNNING.get(0) : Log.EMPTY;
    }
}
