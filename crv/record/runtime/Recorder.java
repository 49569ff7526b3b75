package crv.recorder;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Supplier;
import org.aspectj.lang.JoinPoint.StaticPart;
import org.aspectj.lang.Signature;
import org.aspectj.lang.reflect.SourceLocation;

/**
 * Records the events of one thread. Between `enter` and `leave` the thread's join points are
 * ignored, so that a specification's own Java causes no events.
 */
public final class Recorder implements Unwatched {
    /** Gives the event name of one kind of row, and the column of each of its values. */
    public static final class Kind implements Unwatched {
        final byte[] name;
        final int[] columns;
        final int width;

        public Kind(String name, int... columns) {
            this.name = Log.cell(name);
            this.columns = columns;
            this.width = Math.max(STACK, Arrays.stream(columns).max().orElse(0)) + 1;
        }
    }

    /**
     * Says whether an event can be blamed for a violation. Likely ones have their own share of a
     * place's stacks, which the others cannot use up.
     */
    public enum Blame implements Unwatched { NEVER, POSSIBLE, LIKELY }

    /** Holds what is known of one join point. */
    private static final class Site implements Unwatched {
        final String place;
        final byte[] cell;
        final Map<Kind, Stacks.Sampler[]> samplers = new IdentityHashMap<>(2);

        Site(String place) {
            this.place = place;
            this.cell = Log.cell(place);
        }

        Stacks.Sampler sampler(Kind kind, Blame blame) {
            Stacks.Sampler[] pair = samplers.get(kind);
            if (pair == null) {
                samplers.put(kind, pair = new Stacks.Sampler[] {new Stacks.Sampler(), new Stacks.Sampler()});
            }
            return pair[blame == Blame.LIKELY ? 1 : 0];
        }
    }

    /** Wraps a value that is written as text. Any other object is written as its identity. */
    private static final class Text {
        final byte[] cell;

        Text(String text) {
            cell = text.getBytes(StandardCharsets.UTF_8);
        }
    }

    public static final String DEFAULT_MESSAGE = "\0";

    static final WeakIdentityMap OBJECTS = new WeakIdentityMap(); // The log's lock guards it.

    private static final int PLACE = 1, TEST = 2, THREAD = 3, MESSAGE = 4, STACK = 5;
    private static final Text NULL = new Text("null");
    private static final WeakIdentityMap SITES = new WeakIdentityMap();
    private static final ThreadLocal<Recorder> OWN = ThreadLocal.withInitial(Recorder::new);
    private static final ClassValue<String> PREFIXES = new ClassValue<String>() {
        @Override
        protected String computeValue(Class<?> type) {
            String name = type.getTypeName().replaceFirst("\\$\\$Lambda.*", "\\$Lambda");
            name = name.substring(name.lastIndexOf('.') + 1).replaceAll("[,\"\\s]", "_");
            return name + "#" + Log.number + ".";
        }
    };
    private static final Map<String, LongAdder> RAW_EVENTS = new ConcurrentSkipListMap<>();
    private static long objects;

    final StringBuilder printed = new StringBuilder();
    final CurrentTest tests = new CurrentTest();
    private byte[][] cells = {};
    private byte[] thread;
    private boolean isEntered;
    private boolean hasStarted;
    private StaticPart point;
    private StaticPart enclosing;
    private List<StackTraceElement> keptStack;

    public static Recorder own() {
        return OWN.get();
    }

    /**
     * Begins an event and returns the thread's recorder, on which `leave` must be called. Returns
     * null if the thread is already inside an event.
     */
    public static Recorder enter(StaticPart point, StaticPart enclosing) {
        Recorder recorder = OWN.get();
        if (recorder.isEntered) {
            return null;
        }
        recorder.printed.setLength(0);
        recorder.point = point;
        recorder.enclosing = enclosing;
        recorder.keptStack = null;
        if (!recorder.hasStarted) {
            recorder.hasStarted = true;
            recorder.runHook("startThread");
        }
        recorder.isEntered = true;
        return recorder;
    }

    /**
     * Ignores this thread's join points until `leave`. Returns null if they are ignored already.
     */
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

    /**
     * Evaluates an input, or returns `otherwise` if it throws. The monitor may never read the
     * input, so its failure must not lose the event.
     */
    public static Object attempt(Callable<Object> input, String otherwise) {
        try {
            return input.call();
        } catch (Exception failure) {
            return new Text(otherwise);
        }
    }

    /** Returns the counter of a raw specification's events, which have rows only if they report. */
    public static LongAdder counter(String property) {
        return RAW_EVENTS.computeIfAbsent(property, name -> new LongAdder());
    }

    static void writeCounts() {
        RAW_EVENTS.forEach((property, count) -> Log.mark(property + ".@events", count.toString()));
    }

    public Signature signature() {
        return point.getSignature();
    }

    Signature enclosingMethod() {
        return enclosing.getSignature();
    }

    /** Returns at most so many frames of the current event's stack, which its row will have. */
    List<StackTraceElement> keepStack(int most) {
        return keptStack = Stacks.take(most);
    }

    public String place() {
        if (point == null) {
            return "";
        }
        SourceLocation at = point.getSourceLocation();
        return at.getWithinType().getName() + "." + enclosing.getSignature().getName()
                + "(" + at.getFileName() + ":" + Math.max(at.getLine(), 1) + ")";
    }

    public void write(Kind kind, Blame blame, Object... values) {
        row(kind, blame, Log.EMPTY, values);
    }

    /** Writes a row for each report in the text that a raw specification's body has printed. */
    public void report(Kind kind, boolean byDefaultMessage, Object... values) {
        if (printed.length() == 0) {
            return;
        }
        String[] messages = printed.toString().split(DEFAULT_MESSAGE, -1);
        printed.setLength(0);
        for (int i = byDefaultMessage ? 1 : 0; i < messages.length; i++) {
            row(kind, Blame.LIKELY, Log.cell(messages[i]), values);
        }
    }

    public void threw(String property, Throwable failure) {
        Log.note(property + ".@threw", failure.getClass().getName() + " at " + place());
    }

    /** Notes that a specification's fields could not be initialised, so that it has no events. */
    public void cannotStart(String property, Throwable failure) {
        Throwable cause = failure.getCause() == null ? failure : failure.getCause();
        threw(property, cause);
        Log.markIncomplete("the Java of " + property + " could not start: " + cause);
    }

    /**
     * Returns a raw specification's monitor for some objects. If there is none, `maker` makes one;
     * with no `maker`, the result is null.
     */
    public Object monitor(String property, Supplier<?> maker, Object... objects) {
        synchronized (Log.class) {
            StringBuilder key = new StringBuilder(property);
            Object owner = Recorder.class;
            for (Object object : objects) {
                key.append(',').append(new String(cell(object), StandardCharsets.UTF_8));
                owner = object == null || object instanceof Text ? owner : object;
            }
            WeakIdentityMap.Entry entry = OBJECTS.of(owner);
            entry.monitors = entry.monitors == null ? new HashMap<>() : entry.monitors;
            return entry.monitors.computeIfAbsent(key.toString(), k -> maker == null ? null : maker.get());
        }
    }

    /** Runs every specification's events for a hook, which is startThread or endProgram. */
    void runHook(String hook) {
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

    private void row(Kind kind, Blame blame, byte[] message, Object[] values) {
        if (cells.length < kind.width) {
            cells = new byte[kind.width][];
        }
        Arrays.fill(cells, 0, kind.width, Log.EMPTY);
        cells[0] = kind.name;
        cells[MESSAGE] = message;
        synchronized (Log.class) {
            if (point != null) {
                WeakIdentityMap.Entry entry = SITES.of(point);
                Site site = (Site) (entry.value = entry.value == null ? new Site(place()) : entry.value);
                cells[PLACE] = site.cell;
                cells[TEST] = tests.current();
                if (keptStack != null) {
                    cells[STACK] = Stacks.cell(site.place, keptStack);
                } else if (blame != Blame.NEVER && site.sampler(kind, blame).takes(cells[TEST])) {
                    cells[STACK] = Stacks.cell(site.place, Stacks.take(Stacks.SHOWN_FRAMES));
                }
            }
            cells[THREAD] = thread = thread == null ? cell(Thread.currentThread()) : thread;
            for (int i = 0; i < values.length; i++) {
                cells[kind.columns[i]] = cell(values[i]);
            }
            Log.append(cells, kind.width);
        }
        Log.flushIfDue();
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
        WeakIdentityMap.Entry entry = OBJECTS.of(value);
        if (entry.cell == null) {
            entry.cell = (PREFIXES.get(value.getClass()) + ++objects).getBytes(StandardCharsets.UTF_8);
        }
        return entry.cell;
    }
}
