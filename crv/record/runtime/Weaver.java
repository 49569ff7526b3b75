package crv.recorder;

import aj.org.objectweb.asm.ClassReader;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.IllegalClassFormatException;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;
import java.util.function.BinaryOperator;
import org.aspectj.bridge.IMessage;
import org.aspectj.bridge.IMessageHandler;
import org.aspectj.weaver.loadtime.ClassPreProcessorAgentAdapter;

/** Hands the chosen classes to AspectJ, and records each one that it could not weave. */
public final class Weaver implements ClassFileTransformer, Unwatched {
    private static final ThreadLocal<String> IN_HAND = new ThreadLocal<>();
    private static final String[] INCLUDED = Agent.list("include");
    private static final String[] EXCLUDED = Agent.list("exclude");
    private static final ClassLoader OWN = Weaver.class.getClassLoader();
    private static final boolean IS_OLD =
            org.aspectj.bridge.Version.getText().matches("(1\\.9\\.[0-6]\\b|\\D).*");

    private final ClassFileTransformer aspectj = new ClassPreProcessorAgentAdapter();

    static void attach(Instrumentation instrumentation) {
        System.setProperty("org.aspectj.weaver.loadtime.configuration", "crv/recorder/aop.xml");
        org.aspectj.weaver.Dump.setDumpOnException(false);
        org.aspectj.weaver.Dump.setDumpOnExit(IMessage.ABORT);
        instrumentation.addTransformer(new Weaver());
    }

    @Override
    public byte[] transform(
            ClassLoader loader, String path, Class<?> old, ProtectionDomain domain, byte[] code)
            throws IllegalClassFormatException {
        if (loader == null || loader == OWN.getParent() || path == null || old != null) {
            return null;
        }
        String name = path.replace('/', '.');
        if (!isChosen(name)) {
            return null;
        }
        String outer = IN_HAND.get();
        IN_HAND.set(name);
        Recorder muted = Recorder.mute();
        try {
            if (loader.getResource("crv/recorder/aop.xml") == null) {
                // Gradle keeps its own libraries in such a loader.
                if (loader.getResource("org/gradle/api/Action.class") == null) {
                    Log.note("@unseen", "the classes of an isolated " + loader.getClass().getName());
                }
                return null;
            }
            // AspectJ would leave a class that its ASM cannot read unverifiable, so this throws first.
            String parent = new ClassReader(code).getSuperName();
            boolean isModern = "java/lang/Record".equals(parent)
                    || new String(code, StandardCharsets.ISO_8859_1).contains("PermittedSubclasses");
            if (!isModern || !IS_OLD) {
                return aspectj.transform(loader, path, null, domain, code);
            }
            @SuppressWarnings("unchecked")
            BinaryOperator<byte[]> disguise = (BinaryOperator<byte[]>)
                    Class.forName("crv.recorder.Disguise").getDeclaredConstructor().newInstance();
            byte[] woven = aspectj.transform(loader, path, null, domain, disguise.apply(code, null));
            return woven == null ? null : disguise.apply(woven, code);
        } catch (ReflectiveOperationException absent) {
            unwoven("this release knows no records or sealed classes");
            return null;
        } catch (RuntimeException | LinkageError failure) {
            unwoven(failure.toString());
            return null;
        } finally {
            IN_HAND.set(outer);
            if (muted != null) {
                muted.leave();
            }
        }
    }

    /** The longest prefix decides, so that a package can be included within an excluded one. */
    private static boolean isChosen(String name) {
        boolean isGenerated = name.contains("$Proxy") || name.contains("$MockitoMock$")
                || name.contains("CGLIB$$") || name.contains("$Crv");
        int included = longest(INCLUDED, name);
        return !isGenerated
                && (INCLUDED.length == 0 || included > 0)
                && included >= longest(EXCLUDED, name);
    }

    private static int longest(String[] prefixes, String name) {
        int longest = 0;
        for (String prefix : prefixes) {
            int size = prefix.length();
            if (name.startsWith(prefix)
                    && (name.length() == size || ".$".indexOf(name.charAt(size)) >= 0)) {
                longest = Math.max(longest, size);
            }
        }
        return longest;
    }

    private static void unwoven(String reason) {
        String first = reason.trim().split("\n")[0];
        Log.note("@unseen", "AspectJ could not weave " + IN_HAND.get() + ": " + first);
    }

    public static final class Messages implements IMessageHandler, Unwatched {
        @Override
        public boolean handleMessage(IMessage message) {
            if (!isIgnoring(message.getKind())) {
                Throwable thrown = message.getThrown();
                unwoven(thrown == null ? message.getMessage() : thrown.toString());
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
