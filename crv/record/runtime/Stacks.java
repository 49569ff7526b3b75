package crv.recorder;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Takes call stacks, which have only the frames of watched classes, innermost first. */
final class Stacks implements Unwatched {
    /**
     * Chooses the events at one place that get a stack: the first few of all, and the first few in
     * each test. The caller must hold the log's lock.
     */
    static final class Sampler implements Unwatched {
        private static final int AT_FIRST = 32, IN_EACH_TEST = 2;
        // Tests that run in parallel would renew each other's share without end.
        private static int renewalsLeft = 50_000;

        private byte[] test;
        private int left = AT_FIRST;

        boolean takes(byte[] currentTest) {
            if (test != currentTest && left < IN_EACH_TEST && renewalsLeft > 0) {
                renewalsLeft--;
                left = IN_EACH_TEST;
            }
            test = currentTest;
            return left > 0 && left-- > 0;
        }
    }

    static final int SHOWN_FRAMES = 8;

    private static final Map<String, Boolean> IS_WATCHED = new ConcurrentHashMap<>();

    /** Returns at most so many of this thread's frames. */
    static List<StackTraceElement> take(int most) {
        List<StackTraceElement> frames = new ArrayList<>();
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            if (frames.size() < most && IS_WATCHED.computeIfAbsent(frame.getClassName(), ClassFilter::isChosen)) {
                frames.add(frame);
            }
        }
        return frames;
    }

    /** Returns a stack as a cell. Its first frame is spelt as `place`, the event's own. */
    static byte[] cell(String place, List<StackTraceElement> frames) {
        StringBuilder text = new StringBuilder(place);
        for (int i = 1; i < frames.size(); i++) {
            text.append(" < ").append(place(frames.get(i)));
        }
        return Log.wholeCell(text.toString());
    }

    static String place(StackTraceElement frame) {
        String file = frame.getFileName() == null ? "Unknown Source" : frame.getFileName();
        return method(frame) + "(" + file + ":" + Math.max(frame.getLineNumber(), 1) + ")";
    }

    static String method(StackTraceElement frame) {
        return frame.getClassName() + "." + frame.getMethodName();
    }
}
