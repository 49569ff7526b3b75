package crv.recorder;

import java.lang.instrument.Instrumentation;
import java.util.Collections;
import java.util.Map;
import java.util.Set;

/** Opens packages to AspectJ's class loader. It uses reflection, since it must also compile on Java 8. */
final class Modules implements Unwatched {
    private static final boolean EXIST = !System.getProperty("java.specification.version").startsWith("1.");

    /** Opens the package of a class, unless this Java has no modules. */
    static void open(Instrumentation instrumentation, Class<?> type) throws ReflectiveOperationException {
        if (!EXIST) {
            return;
        }
        Class<?> module = Class.forName("java.lang.Module");
        Object home = Class.class.getMethod("getModule").invoke(type);
        Object own = Class.class.getMethod("getModule").invoke(Modules.class);
        Object name = Class.class.getMethod("getPackageName").invoke(type);
        Object opens = Collections.singletonMap(name, Collections.singleton(own));
        Instrumentation.class
                .getMethod("redefineModule", module, Set.class, Map.class, Map.class, Set.class, Map.class)
                .invoke(instrumentation, home, Collections.emptySet(), Collections.emptyMap(),
                        opens, Collections.emptySet(), Collections.emptyMap());
    }
}
