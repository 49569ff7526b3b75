package crv.recorder;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.ConcurrentHashMap;
import org.aspectj.lang.JoinPoint;
import org.aspectj.lang.Signature;
import org.aspectj.lang.reflect.ConstructorSignature;

/**
 * Writes the calls that one Python monitor selects, as the rows that
 * crv/monitors/stored/call_rows.py describes.
 */
public final class Calls implements Unwatched {
    private static final int MOST_TEXT_CHARS = 1 << 16;

    private final String monitor;
    private final Recorder.Kind before;
    private final Recorder.Kind after;
    private final String[] selectors;
    private final Map<JoinPoint.StaticPart, String> names = new ConcurrentHashMap<>();

    /** Takes selectors of the form `Class.method`, `Class.*` or `Class.new`. */
    public Calls(String monitor, int[] columns, String... selectors) {
        this.monitor = monitor;
        this.before = new Recorder.Kind(monitor + ".before", columns);
        this.after = new Recorder.Kind(monitor + ".after", columns);
        this.selectors = selectors;
    }

    public void write(
            JoinPoint call, JoinPoint.StaticPart from, boolean isOver, Object result, Throwable thrown) {
        Recorder recorder = Recorder.enter(call.getStaticPart(), from);
        if (recorder == null) {
            return;
        }
        try {
            StringJoiner arguments = new StringJoiner(",", "[", "]");
            for (Object argument : call.getArgs()) {
                arguments.add(json(argument));
            }
            recorder.write(isOver ? after : before, isOver ? Recorder.Blame.NEVER : Recorder.Blame.POSSIBLE,
                    cell(call.getSignature() instanceof ConstructorSignature ? "constructor" : ""),
                    cell(names.computeIfAbsent(call.getStaticPart(), at -> names(at.getSignature()))),
                    cell(call.getTarget() == null ? "" : json(call.getTarget())),
                    cell(arguments.toString()),
                    cell(result == null ? "" : json(result)),
                    cell(thrown == null ? "" : thrown.getClass().getName().replaceFirst(".*[.$]", "")));
        } catch (Throwable failure) {
            recorder.threw(monitor, failure);
        } finally {
            recorder.leave();
        }
    }

    /** Reports each selector that names no method. AspectJ accepts those, and they never match. */
    public void verify() {
        for (String selector : selectors) {
            String name = selector.substring(selector.lastIndexOf('.') + 1);
            Class<?> owner = load(selector.substring(0, selector.lastIndexOf('.')));
            if (owner != null && !name.equals("*") && !name.equals("new") && lacks(owner, name)) {
                String problem = "the selector '" + selector + "' names nothing to watch";
                Log.note(monitor + ".@threw", problem);
                System.err.println("crv: " + problem);
            }
        }
    }

    /** Returns the qualified names under which the selectors match a call, separated by spaces. */
    private String names(Signature called) {
        StringJoiner found = new StringJoiner(" ");
        String name = called instanceof ConstructorSignature ? "new" : called.getName();
        for (String selector : selectors) {
            String owner = selector.substring(0, selector.lastIndexOf('.'));
            boolean isNew = name.equals("new");
            if (selector.equals(owner + "." + name) || !isNew && selector.endsWith("*")) {
                for (Class<?> type : supertypes(called.getDeclaringType())) {
                    if (type.getName().replace('$', '.').equals(owner.replace('$', '.'))) {
                        found.add(isNew ? owner : owner + "." + name);
                        break;
                    }
                }
            }
        }
        return found.toString();
    }

    private static List<Class<?>> supertypes(Class<?> type) {
        List<Class<?>> types = new ArrayList<>(Arrays.<Class<?>>asList(type, Object.class));
        for (int i = 0; i < types.size(); i++) {
            types.addAll(Arrays.<Class<?>>asList(types.get(i).getInterfaces()));
            if (types.get(i).getSuperclass() != null) {
                types.add(types.get(i).getSuperclass());
            }
        }
        return types;
    }

    private static boolean lacks(Class<?> owner, String name) {
        try {
            for (Class<?> type : supertypes(owner)) {
                for (Method method : type.getDeclaredMethods()) {
                    if (method.getName().equals(name)) {
                        return false;
                    }
                }
            }
            return true;
        } catch (LinkageError unknown) {
            return false;
        }
    }

    /**
     * Returns a class, or null if the system class loader lacks it. A nested class may be written
     * with dots.
     */
    private static Class<?> load(String name) {
        try {
            return Class.forName(name, false, ClassLoader.getSystemClassLoader());
        } catch (ClassNotFoundException | LinkageError absent) {
            return name.contains(".") ? load(name.replaceFirst("\\.([^.]*)$", "\\$$1")) : null;
        }
    }

    private static Object cell(String text) {
        return Recorder.text(text.isEmpty() ? "" : '"' + text.replace("\"", "\"\"") + '"');
    }

    private static String json(Object value) {
        if (value instanceof String || value instanceof Character) {
            return quoted(value.toString());
        }
        boolean isPlain = value == null || value instanceof Boolean
                || value instanceof Number && value.getClass().getName().startsWith("java.lang.");
        return isPlain ? String.valueOf(value) : "{\"object\":" + quoted(Recorder.name(value)) + "}";
    }

    private static String quoted(String text) {
        StringBuilder json = new StringBuilder("\"");
        for (int i = 0; i < Math.min(text.length(), MOST_TEXT_CHARS); i++) {
            char c = text.charAt(i);
            if (c < ' ' || c > '~' || c == '"' || c == '\\') {
                json.append('\\').append('u').append(Integer.toHexString(0x10000 | c), 1, 5);
            } else {
                json.append(c);
            }
        }
        return json.append('"').toString();
    }
}
