package crv.recorder;

import java.io.*;
import java.lang.ref.WeakReference;
import java.net.ServerSocket;
import java.util.zip.DeflaterOutputStream;
import java.util.zip.ZipFile;

/**
 * Follows which streams wrap which, since the calls by which a wrapper of the JDK flushes or closes
 * the stream inside it are not seen. It is woven if a specification imports it.
 */
public aspect Wrappers implements Unwatched {
    /** Stands for the need to close a resource, which shares it with everything that can close it. */
    private static final class Duty implements Unwatched {
        Object name;
        Owners.Ownership ownership;
        boolean isEnded;
    }

    /** Describes a stream, together with those inside it. */
    private static final class Layers implements Unwatched {
        WeakReference<Object> innermost; // It is weak because a stream may refer to its wrapper.
        boolean hasOwnLayer; // The program's own wrapper may pass nothing on.
        boolean buffers;
        Duty duty;
    }

    private static final ObjectTable LAYERS = new ObjectTable();

    after(AutoCloseable inner) returning(Object outer):
            call(AutoCloseable+.new(..)) && args(inner, ..) && !within(Unwatched+) {
        Layers inside = layers(inner), own = new Layers();
        own.innermost = inside != null && inside.innermost != null
                ? inside.innermost : new WeakReference<Object>(inner);
        own.hasOwnLayer = inside != null && inside.hasOwnLayer || !isOfJdk(outer);
        own.buffers = inside != null && inside.buffers || outer instanceof BufferedOutputStream
                || outer instanceof BufferedWriter || outer instanceof OutputStreamWriter
                || outer instanceof DeflaterOutputStream || outer instanceof ObjectOutputStream
                || outer instanceof PrintWriter && inner instanceof OutputStream;
        own.duty = inside == null ? null : inside.duty;
        LAYERS.put(outer, own);
    }

    after(boolean flushes) returning(Object outer):
            (call(PrintWriter.new(*, boolean, ..)) || call(PrintStream.new(*, boolean, ..)))
            && args(*, flushes, ..) && !within(Unwatched+) {
        Layers own = layers(outer);
        if (own != null && flushes) {
            own.buffers = false;
        }
    }

    // Closing a socket's stream, a stream's channel or a later stage of a pipeline closes the resource.
    after(AutoCloseable source) returning(Object derived):
            call(AutoCloseable+ *.*(..)) && target(source) && !target(ZipFile) && !target(ServerSocket)
            && !within(Unwatched+) {
        shareDuty(source, derived);
    }

    after(AutoCloseable source) returning(Object derived):
            call(AutoCloseable+ *.*(..)) && args(source, ..) && !within(Unwatched+) {
        shareDuty(source, derived);
    }

    /** Returns the stream that is closed along with a wrapper, or null if closing it has no effect. */
    public static Closeable closedWith(Object wrapper) {
        Object inner = innermost(wrapper);
        boolean isInert = inner instanceof ByteArrayInputStream || inner instanceof CharArrayWriter
                || isSink(inner);
        boolean isClosed = inner instanceof Closeable && isOfJdk(inner) && !layers(wrapper).hasOwnLayer;
        return isClosed && !isInert ? (Closeable) inner : null;
    }

    /** Returns the in-memory stream from which a wrapper holds data back, or null. */
    public static Object bufferedSink(Object wrapper) {
        Layers own = layers(wrapper);
        return own != null && own.buffers && !own.hasOwnLayer ? drainedSink(wrapper) : null;
    }

    /** Returns the in-memory stream inside a wrapper, or null. */
    public static Object drainedSink(Object wrapper) {
        Object inner = innermost(wrapper);
        return isSink(inner) ? inner : null;
    }

    /** Begins the duty to close a resource that has just been opened, and returns its name, or null. */
    public static Object open(Object resource) {
        if (Owners.mayPassToUnwatchedSuperclass()) {
            Owners.release(resource);
            return null;
        }
        Layers own = new Layers();
        own.duty = new Duty();
        own.duty.name = Recorder.text(Recorder.name(resource));
        own.duty.ownership = Owners.of(resource);
        LAYERS.put(resource, own);
        return own.duty.name;
    }

    /** Ends the duty to close an object, and returns its name, or null if there is none. */
    public static Object endDuty(Object object) {
        Duty duty = duty(object);
        if (duty == null || duty.isEnded) {
            return null;
        }
        duty.isEnded = true;
        if (duty.ownership != null) {
            duty.ownership.release();
        }
        return duty.name;
    }

    private static void shareDuty(Object source, Object derived) {
        Duty duty = derived == source ? null : duty(source); // As after each append().
        if (duty != null && derived != null && layers(derived) == null) {
            Layers own = new Layers();
            own.duty = duty;
            LAYERS.put(derived, own);
        }
    }

    private static boolean isOfJdk(Object stream) {
        return stream.getClass().getName().startsWith("java.");
    }

    private static boolean isSink(Object stream) {
        return stream instanceof ByteArrayOutputStream || stream instanceof StringWriter;
    }

    private static Layers layers(Object stream) {
        return stream == null ? null : (Layers) LAYERS.get(stream);
    }

    private static Object innermost(Object wrapper) {
        Layers own = layers(wrapper);
        return own == null || own.innermost == null ? null : own.innermost.get();
    }

    private static Duty duty(Object object) {
        Layers own = layers(object);
        return own == null ? null : own.duty;
    }
}
