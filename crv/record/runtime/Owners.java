package crv.recorder;

import java.io.InputStream;
import java.io.OutputStream;
import java.io.Reader;
import java.io.Writer;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Predicate;
import org.aspectj.lang.Signature;
import org.aspectj.lang.reflect.ConstructorSignature;

/**
 * Decides which frame of a resource's opening stack is to release it. That is the innermost one
 * that does not return it, either itself or inside another object. Returns are watched only if a
 * specification imports this class.
 */
public final class Owners implements Unwatched {
    /** Says which frame owns one resource. */
    static final class Ownership implements Unwatched {
        private String resource;
        private List<StackTraceElement> stack;
        private int depth;
        private Holdings holdings; // It is null once the resource is released.

        void release() {
            synchronized (HANDED_ON) {
                if (holdings != null) {
                    holdings.count--;
                    holdings = null;
                    HANDED_ON.remove(this);
                }
            }
        }
    }

    /** Counts the resources that one method owns on one thread. */
    private static final class Holdings implements Unwatched {
        int count;
        int searchesLeft;
    }

    static final int HASHES = 1 << 14;
    static BiConsumer<Object, Predicate<Object>> search; // An instance of ObjectSearch.

    private static final int MOST_FRAMES = 32;
    // An overload or a recursive call may return before the owner, and has its name. But a method
    // that has leaked once must not be searched at every later return.
    private static final int SEARCHES_AFTER_OPENING = 16;
    // This rules out nearly all returns, by the hash of the method's name.
    private static final boolean[] HAS_OWNED = new boolean[HASHES];
    private static final ThreadLocal<Map<String, Holdings>> HOLDINGS = ThreadLocal.withInitial(HashMap::new);
    private static final ObjectTable OWNERSHIPS = new ObjectTable();
    private static final Set<Ownership> HANDED_ON = new LinkedHashSet<>(); // Its lock guards each Ownership.

    /** Follows the resource that the current event has opened. Returns true, for use in a condition. */
    public static boolean follow(Object resource) {
        Ownership ownership = new Ownership();
        ownership.resource = Recorder.name(resource);
        ownership.stack = Recorder.own().keepStack(MOST_FRAMES);
        if (!ownership.stack.isEmpty()) {
            synchronized (HANDED_ON) {
                assign(ownership, 0);
            }
            OWNERSHIPS.put(resource, ownership);
        }
        return true;
    }

    /**
     * Returns whether the current event is in the constructor of a closeable that extends an unwatched
     * class. What it opens may go to super(...), and then nothing would be seen to close it.
     */
    static boolean mayPassToUnwatchedSuperclass() {
        Signature method = Recorder.own().enclosingMethod();
        Class<?> type = method instanceof ConstructorSignature ? method.getDeclaringType() : Object.class;
        boolean isCloseable = AutoCloseable.class.isAssignableFrom(type);
        for (; isCloseable && !closesNothing(type); type = type.getSuperclass()) {
            if (!ClassFilter.isChosen(type.getName())) {
                return true;
            }
        }
        return false;
    }

    /** Returns whether a class of the JDK is known to have nothing that its close() would pass on to. */
    private static boolean closesNothing(Class<?> type) {
        return type.getName().startsWith("java.lang.") || type == InputStream.class
                || type == OutputStream.class || type == Reader.class || type == Writer.class;
    }

    /** Stops following a resource. Returns true, for use in a condition. */
    public static boolean release(Object resource) {
        Ownership ownership = of(resource);
        if (ownership != null) {
            ownership.release();
        }
        return true;
    }

    /** Is called by the code that ReturnHooks adds. A constructor's result is its own object. */
    public static void returned(Object result, String method, int hash) {
        if (HAS_OWNED[hash]) {
            handOnContents(result, method);
        }
    }

    static Ownership of(Object resource) {
        return resource == null ? null : (Ownership) OWNERSHIPS.get(resource);
    }

    /** Writes a row for each resource that was handed on and is still not released. */
    static void writeAll() {
        Ownership[] unreleased;
        synchronized (HANDED_ON) {
            unreleased = HANDED_ON.toArray(new Ownership[0]);
        }
        for (Ownership one : unreleased) {
            Log.mark("@owner", Stacks.place(one.stack.get(one.depth)), one.resource);
        }
    }

    private static void handOnContents(Object result, String method) {
        Recorder muted = null;
        try {
            Holdings holdings = HOLDINGS.get().get(method);
            if (result == null || holdings == null || holdings.count == 0 || holdings.searchesLeft == 0) {
                return;
            }
            holdings.searchesLeft--;
            muted = Recorder.mute(); // The search may run one of the program's class loaders.
            search.accept(result, found -> {
                handOn(of(found), holdings);
                return holdings.count > 0;
            });
        } catch (Throwable failure) {
            // The resource stays with this method, and the program must notice nothing.
        } finally {
            if (muted != null) {
                muted.leave();
            }
        }
    }

    private static void handOn(Ownership ownership, Holdings returning) {
        if (ownership == null) {
            return;
        }
        synchronized (HANDED_ON) {
            if (ownership.holdings == returning && ownership.depth + 1 < ownership.stack.size()) {
                returning.count--;
                assign(ownership, ownership.depth + 1);
                HANDED_ON.add(ownership);
            }
        }
    }

    private static void assign(Ownership ownership, int depth) {
        String method = Stacks.method(ownership.stack.get(depth));
        HAS_OWNED[method.hashCode() & HASHES - 1] = true;
        ownership.depth = depth;
        ownership.holdings = HOLDINGS.get().computeIfAbsent(method, name -> new Holdings());
        ownership.holdings.count++;
        ownership.holdings.searchesLeft = SEARCHES_AFTER_OPENING;
    }
}
