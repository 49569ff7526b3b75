import java.io.*;
import java.util.*;
import java.util.concurrent.*;

/** Uses the language of Java 21. Each line that ends in a property's name violates it. */
public class Recent {
    sealed interface Shape permits Polygon, Size {}

    enum Size implements Shape { SMALL, LARGE }

    record Polygon(List<Integer> sides) implements Shape {}

    record Opened(Reader in) {
        static Opened of(String name) throws IOException { return new Opened(new FileReader(name)); }
    }

    // Its qualified labels become dynamic constants among the arguments of a bootstrap method.
    static int measure(Shape shape) {
        return switch (shape) {
            case Size.SMALL -> 1;
            case Size.LARGE -> 2;
            case Polygon(var sides) -> sides.iterator().next(); // NextWithoutHasNext
        };
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(measure(Size.LARGE) + " " + measure(new Polygon(List.of(3))));
        new FileWriter("data").close();
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            threads.submit(() -> Opened.of("data").in().read()); // ResourceLeaked
        }
    }
}
