package crv.recorder;

import java.io.File;
import java.io.InputStream;
import java.lang.instrument.Instrumentation;
import java.util.Properties;
import java.util.jar.JarFile;

/** Starts the recording in each JVM that the command launches. */
public final class Agent implements Unwatched {
    static final Properties SETTINGS = new Properties();

    // A build tool's own JVM runs none of the project's code, and may outlive the command.
    private static final String TOOLS = "(?s)(org\\.codehaus\\.plexus\\.classworlds\\."
            + "|org\\.apache\\.maven\\.wrapper\\.|org\\.gradle\\.(launcher|wrapper)\\."
            + "|org\\.jetbrains\\.kotlin\\.daemon\\.|(jdk\\.compiler/)?com\\.sun\\.tools\\.javac\\.Main"
            + "|jdk\\.(?!compiler)\\w+/|.*gradle-(wrapper|launcher|\\w*-?cli-main)[^/ ]*\\.jar"
            + "|.*Gradle Worker Daemon).*";

    public static void premain(String arguments, Instrumentation instrumentation) throws Exception {
        String command = System.getProperty("sun.java.command", "");
        if (command.isEmpty() || command.matches(TOOLS)) {
            return;
        }
        try (InputStream settings = Agent.class.getResourceAsStream("settings.properties")) {
            SETTINGS.load(settings);
        }
        for (String jar : list("jars")) {
            instrumentation.appendToSystemClassLoaderSearch(new JarFile(jar));
        }
        Log.open(new File(SETTINGS.getProperty("folder")), SETTINGS.getProperty("heading"));
        Shutdown.await();
        Weaver.attach(instrumentation);
    }

    static String[] list(String key) {
        String lines = SETTINGS.getProperty(key, "");
        return lines.isEmpty() ? new String[0] : lines.split("\n");
    }
}
