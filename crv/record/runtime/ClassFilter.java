package crv.recorder;

import java.io.File;
import java.io.IOException;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.net.URL;
import java.net.URLClassLoader;
import java.security.ProtectionDomain;
import java.util.function.BiConsumer;
import java.util.function.Predicate;

/** Passes the included classes to the weaver, and notes each one that cannot be woven. */
final class ClassFilter implements ClassFileTransformer, Unwatched {
    private static final String[] INCLUDED = Agent.list("include");
    private static final String[] EXCLUDED = Agent.list("exclude");
    private static final ClassLoader PLATFORM = ClassFilter.class.getClassLoader().getParent();

    private final ClassFileTransformer weaver;
    private volatile boolean hasChosen;

    /**
     * Installs the filter. AspectJ gets its own class loader, since the program may use another
     * release of it.
     */
    @SuppressWarnings("unchecked")
    static void attach(Instrumentation instrumentation) throws IOException, ReflectiveOperationException {
        String[] paths = Agent.list("weaver");
        URL[] jars = new URL[paths.length];
        for (int i = 0; i < paths.length; i++) {
            jars[i] = new File(paths[i]).toURI().toURL();
        }
        ClassLoader loader = new URLClassLoader(jars, PLATFORM);
        boolean hooksReturns = Boolean.parseBoolean(Agent.SETTINGS.getProperty("owners"));
        Object weaver = loader.loadClass("crv.recorder.Weaver")
                .getConstructor(Instrumentation.class, String[].class, boolean.class)
                .newInstance(instrumentation, Agent.list("aspects"), hooksReturns);
        Owners.search = (BiConsumer<Object, Predicate<Object>>) loader.loadClass("crv.recorder.ObjectSearch")
                .getConstructor(Instrumentation.class).newInstance(instrumentation);
        // One that can retransform runs late, so JaCoCo and the like see the code as it was compiled.
        instrumentation.addTransformer(new ClassFilter((ClassFileTransformer) weaver), true);
    }

    private ClassFilter(ClassFileTransformer weaver) {
        this.weaver = weaver;
    }

    @Override
    public byte[] transform(
            ClassLoader loader, String path, Class<?> old, ProtectionDomain domain, byte[] code) {
        if (path == null || loader == null || loader == PLATFORM
                || loader == weaver.getClass().getClassLoader()) {
            return null;
        }
        String name = path.replace('/', '.');
        if (!isChosen(name)) {
            return null;
        }
        Recorder muted = Recorder.mute();
        try {
            if (loader.getResource(Agent.SETTINGS_FILE) == null) {
                // Gradle keeps its own libraries in such a loader.
                if (loader.getResource("org/gradle/api/Action.class") == null) {
                    Log.note("@unseen", "the classes of an isolated " + loader.getClass().getName());
                }
                return null;
            }
            if (!hasChosen) {
                hasChosen = true;
                Log.statusFile("idle").delete();
            }
            return weaver.transform(loader, path, old, domain, code);
        } catch (Throwable failure) {
            String reason = String.valueOf(failure.getMessage()).trim().split("\n")[0];
            Log.note("@unseen", "AspectJ could not weave " + name + ": " + reason);
            Log.markIncomplete("AspectJ could not weave " + name + "; " + reason
                    + "; use a newer AspectJ, or --exclude it");
            return null;
        } finally {
            if (muted != null) {
                muted.leave();
            }
        }
    }

    /**
     * Returns whether to weave a class. The longest prefix decides, so a package can be included
     * within an excluded one.
     */
    static boolean isChosen(String name) {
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
}
