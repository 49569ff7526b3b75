package crv.recorder;

import java.lang.ref.WeakReference;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** Ends the recording, after the program's own shutdown hooks. */
final class Shutdown extends Thread implements Unwatched {
    static final Queue<WeakReference<Thread>> HOOKS = new ConcurrentLinkedQueue<>();

    private static final int HEAD_START_MS = 100;

    static void await() {
        Runtime.getRuntime().addShutdownHook(new Shutdown());
    }

    static void forget(Thread hook) {
        HOOKS.removeIf(known -> known.get() == hook);
    }

    private Shutdown() {
        super("crv shutdown");
    }

    @Override
    public void run() {
        String signal = signal();
        try {
            if (!HOOKS.isEmpty()) {
                Thread.sleep(HEAD_START_MS); // Hooks start in no order, and only a started one can be joined.
            }
            for (WeakReference<Thread> reference : HOOKS) {
                Thread hook = reference.get();
                if (hook != null) {
                    hook.join();
                }
            }
        } catch (InterruptedException ignored) {
            // What those hooks still do is written after the end.
        }
        if (signal == null) {
            Owners.writeAll();
            Recorder.own().runHook("endProgram");
        } else {
            Log.markIncomplete("the JVM was stopped by " + signal);
        }
        Recorder.writeCounts();
        Log.end();
    }

    /**
     * Returns the signal that is stopping the JVM, or null. The thread that handles a signal is
     * named after it.
     */
    private static String signal() {
        for (Thread thread : Thread.getAllStackTraces().keySet()) {
            if (thread.getName().matches("SIG(TERM|INT|HUP) handler")) {
                return thread.getName().split(" ")[0];
            }
        }
        return null;
    }
}
