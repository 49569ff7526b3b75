package crv.recorder;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;

/** Stands in for RV-Monitor's logger, and for System.out and System.err, in a specification. */
public final class RVMLogging extends PrintStream implements Unwatched {
    public enum Level { ALL, DEBUG, INFO, WARNING, CRITICAL, NONE }

    public static final RVMLogging out = new RVMLogging();
    public static final RVMLogging err = out;

    private RVMLogging() {
        super(new ByteArrayOutputStream());
    }

    public void println(Level level, Object message) {
        print(String.valueOf(message) + "\n");
    }

    @Override
    public void print(String text) {
        Recorder.own().printed.append(text);
    }

    @Override
    public void println(String text) {
        print(text + "\n");
    }

    @Override
    public void println(Object value) {
        print(value + "\n");
    }

    @Override
    public void write(byte[] bytes, int start, int length) {
        print(new String(bytes, start, length));
    }
}
