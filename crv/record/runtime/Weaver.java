package crv.recorder;

import aj.org.objectweb.asm.ClassReader;
import java.io.IOException;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.IllegalClassFormatException;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TimeZone;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BinaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.aspectj.bridge.IMessage;
import org.aspectj.bridge.IMessageHandler;
import org.aspectj.bridge.Version;
import org.aspectj.bridge.context.CompilationAndWeavingContext;
import org.aspectj.weaver.Dump;
import org.aspectj.weaver.ResolvedType;
import org.aspectj.weaver.bcel.asm.AsmDetector;
import org.aspectj.weaver.loadtime.ClassLoaderWeavingAdaptor;
import org.aspectj.weaver.loadtime.DefaultWeavingContext;
import org.aspectj.weaver.loadtime.definition.Definition;
import org.aspectj.weaver.tools.TraceFactory;
import org.aspectj.weaver.tools.WeavingAdaptor;

/**
 * Weaves the aspects into a class, or throws. It lives in AspectJ's class loader, and so cannot
 * call the recorder.
 */
public final class Weaver implements ClassFileTransformer, Unwatched {
    // Overweaving keeps the program's own aspects.
    private static final String OPTIONS = "-Xlint:ignore -Xset:overWeaving=true";
    private static final int CONSTANT_DYNAMIC = 17;
    // The format of class files is the same between these versions, apart from the number.
    private static final int JAVA_17 = 61, JAVA_25 = 69;

    private final Definition definition = new Definition();
    private final Map<ClassLoader, Adaptor> adaptors = Collections.synchronizedMap(new WeakHashMap<>());
    private final boolean isOld = Version.getText().matches("(1\\.9\\.[0-7]\\b|\\D).*");
    private final boolean hooksReturns;

    public Weaver(Instrumentation instrumentation, String[] aspects, boolean hooksReturns)
            throws ReflectiveOperationException {
        this.hooksReturns = hooksReturns;
        requireSql(instrumentation);
        startQuietly();
        Dump.setDumpOnException(false);
        definition.appendWeaverOptions(OPTIONS);
        definition.getAspectClassNames().addAll(Arrays.asList(aspects));
    }

    @Override
    public byte[] transform(
            ClassLoader loader, String path, Class<?> old, ProtectionDomain domain, byte[] code)
            throws IllegalClassFormatException {
        // A class that is redefined, as by a mock, must have the same members as before.
        if (old != null && !(adaptors.containsKey(loader) && adaptors.get(loader).changed.contains(path))) {
            return null;
        }
        int version = (code[6] & 0xff) << 8 | code[7] & 0xff;
        if (isReadable(code)) {
            return weaveReadable(loader, path, code);
        }
        byte[] relabelled = withVersion(code, JAVA_17);
        if (version > JAVA_25 || !isReadable(relabelled)) {
            int java = version - JAVA_17 + 17;
            throw new IllegalClassFormatException("its class file version, " + version
                    + ", needs AspectJ " + (java > 18 ? "1.9." + java : "1.9.9") + " or later");
        }
        byte[] woven = weaveReadable(loader, path, relabelled);
        return woven == null ? null : withVersion(woven, version);
    }

    /** Returns whether AspectJ's ASM reads a class. If not, AspectJ would leave it unverifiable. */
    private static boolean isReadable(byte[] code) {
        try {
            new ClassReader(code);
            return true;
        } catch (IllegalArgumentException tooNew) {
            return false;
        }
    }

    private static byte[] withVersion(byte[] code, int version) {
        byte[] copy = code.clone();
        copy[6] = (byte) (version >> 8);
        copy[7] = (byte) version;
        return copy;
    }

    private byte[] weaveReadable(ClassLoader loader, String path, byte[] compiled)
            throws IllegalClassFormatException {
        try {
            byte[] woven = weaveModern(loader, path, MethodReferences.asLambdas(compiled));
            return hooksReturns ? ReturnHooks.add(woven == null ? compiled : woven) : woven;
        } catch (ReflectiveOperationException absent) {
            throw new IllegalClassFormatException(
                    "this release knows no records, sealed classes or dynamic constants");
        } catch (IOException | RuntimeException | LinkageError failure) {
            throw new IllegalClassFormatException(failure.toString());
        } finally {
            CompilationAndWeavingContext.resetForThread();
        }
    }

    /** Weaves a class, hiding the features of recent Java from an AspectJ that lacks them. */
    private byte[] weaveModern(ClassLoader loader, String path, byte[] code)
            throws IOException, IllegalClassFormatException, ReflectiveOperationException {
        if (!isOld || !isModern(new ClassReader(code), code)) {
            return weave(loader, path, code);
        }
        @SuppressWarnings("unchecked")
        BinaryOperator<byte[]> downgrader = (BinaryOperator<byte[]>)
                Class.forName("crv.recorder.ClassDowngrader").getDeclaredConstructor().newInstance();
        byte[] woven = weave(loader, path, downgrader.apply(code, null));
        return woven == null ? null : downgrader.apply(woven, code);
    }

    private static boolean isModern(ClassReader reader, byte[] code) {
        return "java/lang/Record".equals(reader.getSuperName())
                || new String(code, StandardCharsets.ISO_8859_1).contains("PermittedSubclasses")
                || IntStream.range(1, reader.getItemCount()).map(reader::getItem)
                        .anyMatch(at -> at > 0 && code[at - 1] == CONSTANT_DYNAMIC);
    }

    private byte[] weave(ClassLoader loader, String path, byte[] code)
            throws IOException, IllegalClassFormatException {
        synchronized (loader) {
            Adaptor adaptor = adaptors.get(loader);
            if (adaptor == null) {
                adaptors.put(loader, adaptor = new Adaptor());
                adaptor.initialize(loader, new Context(loader, definition));
            }
            return adaptor.weave(path, code);
        }
    }

    /**
     * Starts AspectJ without letting it fix the log manager and the time zone, which the program
     * may still want to choose.
     */
    private static void startQuietly() {
        String tracing = System.setProperty(TraceFactory.FACTORY_PROPERTY, "default");
        TraceFactory.getTraceFactory();
        System.getProperties().compute(TraceFactory.FACTORY_PROPERTY, (key, value) -> tracing);
        String zone = System.getProperty("user.timezone");
        Version.getTime();
        if (zone == null || zone.isEmpty()) {
            TimeZone.setDefault(null);
            System.getProperties().compute("user.timezone", (key, value) -> zone);
        }
    }

    /**
     * Loads the module java.sql, which AspectJ needs and a program started with `java -m` may lack.
     */
    private static void requireSql(Instrumentation instrumentation) throws ReflectiveOperationException {
        try {
            Class.forName("java.sql.SQLException", false, Weaver.class.getClassLoader());
        } catch (ClassNotFoundException absent) {
            Class<?> modules = Class.forName("jdk.internal.module.Modules");
            Modules.open(instrumentation, modules);
            modules.getMethod("loadModule", String.class).invoke(null, "java.sql");
        }
    }

    /** Gives the recorder's aspects, in place of those in the program's aop.xml. */
    private static final class Context extends DefaultWeavingContext {
        private final Definition definition;

        Context(ClassLoader loader, Definition definition) {
            super(loader);
            this.definition = definition;
        }

        @Override
        public List<Definition> getDefinitions(ClassLoader loader, WeavingAdaptor adaptor) {
            return Collections.singletonList(definition);
        }
    }

    /**
     * Weaves the classes of one class loader, and keeps AspectJ's first error instead of printing
     * it.
     */
    private static final class Adaptor extends ClassLoaderWeavingAdaptor implements IMessageHandler {
        final Set<String> changed = ConcurrentHashMap.newKeySet();
        private String error;

        /**
         * Returns the woven code, or null if nothing changed. It throws after any error, because
         * AspectJ would still return code, such as a method with no body.
         */
        byte[] weave(String path, byte[] code) throws IOException, IllegalClassFormatException {
            if (!isEnabled()) {
                throw new IllegalClassFormatException(error == null ? "it lacks the aspects" : error);
            }
            // Later levels load each type of a signature at once, even one that needs an absent library.
            bcelWorld.setTargetAspectjRuntimeLevel("1.2");
            error = null;
            byte[] fresh = asIfUnwoven(code);
            byte[] woven = weaveClass(path, fresh, false);
            if (!AsmDetector.isAsmAround) { // The only sign that the code has no stack maps.
                AsmDetector.isAsmAround = true;
                error = "it could not compute the stack maps";
            }
            if (error != null) {
                throw new IllegalClassFormatException(error);
            }
            if (woven == null || Arrays.equals(woven, fresh)) {
                return null;
            }
            changed.add(path);
            return isSerialisable(new ClassReader(code)) ? SerialVersion.keep(code, woven) : woven;
        }

        /**
         * Hides the mark that the program's own weaver left, for which AspectJ would silently skip
         * the class.
         */
        private static byte[] asIfUnwoven(byte[] code) {
            return new String(code, StandardCharsets.ISO_8859_1)
                    .replace("org.aspectj.weaver.WeaverState", "old.aspectj.weaver.WeaverState")
                    .getBytes(StandardCharsets.ISO_8859_1);
        }

        /**
         * Returns whether a class is serialisable. Records do not count, since their UID is always
         * 0.
         */
        private boolean isSerialisable(ClassReader type) {
            ResolvedType serialisable = bcelWorld.resolve("java.io.Serializable");
            return !"java/lang/Record".equals(type.getSuperName())
                    && Stream.concat(Stream.of(type.getSuperName()), Stream.of(type.getInterfaces()))
                            .map(parent -> bcelWorld.resolve(parent.replace('/', '.')))
                            .anyMatch(serialisable::isAssignableFrom);
        }

        @Override
        protected void createMessageHandler() {
            super.createMessageHandler();
            setMessageHandler(this);
        }

        @Override
        public boolean handleMessage(IMessage message) {
            if (error == null && !isIgnoring(message.getKind())) {
                Throwable thrown = message.getThrown();
                error = thrown == null ? message.getMessage() : thrown.toString();
            }
            return true;
        }

        @Override
        public boolean isIgnoring(IMessage.Kind kind) {
            return kind.isSameOrLessThan(IMessage.WARNING);
        }

        @Override
        public void dontIgnore(IMessage.Kind kind) {}

        @Override
        public void ignore(IMessage.Kind kind) {}
    }
}
