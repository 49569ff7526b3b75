package crv.recorder;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import org.aspectj.lang.JoinPoint.StaticPart;
import org.aspectj.lang.Signature;
import org.aspectj.lang.reflect.SourceLocation;

/** One thread's side of the recording. While it is entered, the thread has no further events. */
public final class Recorder implements Unwatched {
    /** The name of some rows, and the column of each of their values. */
    public static final class Kind implements Unwatched {
        final byte[] name;
        final int[] columns;
        final int width;

        public Kind(String name, int... columns) {
            this.name = Log.cell(name);
            this.columns = columns;
            this.width = Math.max(MESSAGE, Arrays.stream(columns).max().orElse(0)) + 1;
        }
    }

    /** A value that is written as it is, where an object is written as its identity. */
    private static final class Text {
        final byte[] cell;

        Text(String text) {
            cell = text.getBytes(StandardCharsets.UTF_8);
        }
    }

    public static final String DEFAULT_MESSAGE = "\0";

    private static final int PLACE = 1, TEST = 2, THREAD = 3, MESSAGE = 4;
    private static final Text NULL = new Text("null");
    private static final Identities OBJECTS = new Identities();
    private static final Identities PLACES = new Identities();
    private static final ThreadLocal<Recorder> OWN = ThreadLocal.withInitial(Recorder::new);
    private static final ClassValue<String> PREFIXES = new ClassValue<String>() {
        @Override
        protected String computeValue(Class<?> type) {
            String name = type.getTypeName().replaceFirst("\\$\\$Lambda.*", "\\$Lambda");
            name = name.substring(name.lastIndexOf('.') + 1).replaceAll("[,\"\\s]", "_");
            return name + "#" + Log.number + ".";
        }
    };
    private static long objects;

    final StringBuilder printed = new StringBuilder();
    final Tests tests = new Tests();
    private byte[][] cells = {};
    private byte[] thread;
    private boolean isEntered;
    private boolean hasStarted;
    private StaticPart point;
    private StaticPart enclosing;

    public static Recorder own() {
        return OWN.get();
    }

    /** Null if the event comes from the recorder's own work. Otherwise `leave` must follow. */
    public static Recorder enter(StaticPart point, StaticPart enclosing) {
        Recorder recorder = OWN.get();
        if (recorder.isEntered) {
            return null;
        }
        recorder.printed.setLength(0);
        recorder.point = point;
        recorder.enclosing = enclosing;
        if (!recorder.hasStarted) {
            recorder.hasStarted = true;
            recorder.announce("startThread");
        }
        recorder.isEntered = true;
        return recorder;
    }

    static Recorder mute() {
        Recorder recorder = OWN.get();
        boolean wasEntered = recorder.isEntered;
        recorder.isEntered = true;
        return wasEntered ? null : recorder;
    }

    public void leave() {
        isEntered = false;
    }

    public static Object number(long value) {
        return new Text(Long.toString(value));
    }

    public static Object text(Object primitive) {
        return new Text(primitive instanceof Character ? "" + (int) (Character) primitive : "" + primitive);
    }

    /** An input that the monitor may never read, so that its failure must not lose the event. */
    public static Object attempt(Callable<Object> input, String otherwise) {
        try {
            return input.call();
        } catch (Exception failure) {
            return new Text(otherwise);
        }
    }

    public Signature signature() {
        return point.getSignature();
    }

    public String place() {
        if (point == null) {
            return "";
        }
        SourceLocation at = point.getSourceLocation();
        return at.getWithinType().getName() + "." + enclosing.getSignature().getName()
                + "(" + at.getFileName() + ":" + Math.max(at.getLine(), 1) + ")";
    }

    public void write(Kind kind, Object... values) {
        row(kind, Log.EMPTY, values);
    }

    /** A row for each report in what a raw body has printed. */
    public void report(Kind kind, boolean byDefaultMessage, Object... values) {
        if (printed.length() == 0) {
            return;
        }
        String[] messages = printed.toString().split(DEFAULT_MESSAGE, -1);
        printed.setLength(0);
        for (int i = byDefaultMessage ? 1 : 0; i < messages.length; i++) {
            row(kind, Log.cell(messages[i]), values);
        }
    }

    public void threw(String property, Throwable failure) {
        Log.note(property + ".@threw", failure.getClass().getName() + " at " + place());
    }

    /** A specification's fields could not be initialised, so it will have no events at all. */
    public void cannotStart(String property, Throwable failure) {
        Throwable cause = failure.getCause() == null ? failure : failure.getCause();
        threw(property, cause);
        Log.spoil("the Java of " + property + " could not start: " + cause);
    }

    /** The monitor of a raw specification for some objects. Null if it has none, and no maker. */
    public Object monitor(String property, Supplier<?> maker, Object... objects) {
        synchronized (Log.class) {
            StringBuilder key = new StringBuilder(property);
            Object owner = Recorder.class;
            for (Object object : objects) {
                key.append(',').append(new String(cell(object), StandardCharsets.UTF_8));
                owner = object == null || object instanceof Text ? owner : object;
            }
            Identities.Entry entry = OBJECTS.of(owner);
            entry.monitors = entry.monitors == null ? new HashMap<>() : entry.monitors;
            return entry.monitors.computeIfAbsent(key.toString(), k -> maker == null ? null : maker.get());
        }
    }

    /** Runs the events that no join point causes. */
    void announce(String hook) {
        try {
            isEntered = true;
            for (String name : Agent.list(hook)) {
                try {
                    Class.forName(name).getMethod("crv$" + hook, Recorder.class).invoke(null, this);
                } catch (ReflectiveOperationException | LinkageError failure) {
                    cannotStart(name.replaceAll(".*\\.|\\$Crv.*", ""), failure);
                }
            }
        } finally {
            isEntered = false;
        }
    }

    private void row(Kind kind, byte[] message, Object[] values) {
        if (cells.length < kind.width) {
            cells = new byte[kind.width][];
        }
        Arrays.fill(cells, 0, kind.width, Log.EMPTY);
        cells[0] = kind.name;
        cells[MESSAGE] = message;
        synchronized (Log.class) {
            if (point != null) {
                Identities.Entry place = PLACES.of(point);
                cells[PLACE] = place.cell = place.cell == null ? Log.cell(place()) : place.cell;
                cells[TEST] = tests.current();
            }
            cells[THREAD] = thread = thread == null ? cell(Thread.currentThread()) : thread;
            for (int i = 0; i < values.length; i++) {
                cells[kind.columns[i]] = cell(values[i]);
            }
            Log.append(cells, kind.width);
        }
        Log.keepUp();
    }

    static String name(Object object) {
        synchronized (Log.class) {
            return new String(cell(object), StandardCharsets.UTF_8);
        }
    }

    private static byte[] cell(Object value) {
        if (value == null || value instanceof Text) {
            return (value == null ? NULL : (Text) value).cell;
        }
        Identities.Entry entry = OBJECTS.of(value);
        if (entry.cell == null) {
            entry.cell = (PREFIXES.get(value.getClass()) + ++objects).getBytes(StandardCharsets.UTF_8);
        }
        return entry.cell;
    }
}
