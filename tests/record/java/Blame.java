import java.io.*;
import java.util.*;
import java.util.concurrent.*;

/** Each line that ends in a property's name is blamed for one violation of it. */
public class Blame {
    static final String FILE = "data";

    interface Opener<T> { T open() throws IOException; }

    static class Bridged implements Opener<Reader> {
        public Reader open() throws IOException { return reader(); }
    }

    static class Pair {
        final Object first, second;
        Pair(Object first, Object second) { this.first = first; this.second = second; }
    }

    static class Source implements Closeable {
        final Reader in;
        Source() throws IOException { in = new FileReader(FILE); }
        public void close() throws IOException { in.close(); }
    }

    static Reader reader() throws IOException { return reader(FILE); }

    static Reader reader(String name) throws IOException { return new BufferedReader(new FileReader(name)); }

    static Reader[] array() throws IOException { return new Reader[] {reader(), reader()}; }

    static Pair pair() throws IOException { return new Pair(FILE, Optional.of(reader())); }

    static Map<String, List<Reader>> map() throws IOException {
        return Collections.unmodifiableMap(Map.of(FILE, List.of(reader())));
    }

    static Reader copy() throws IOException {
        return new StringReader("" + reader().read()); // ResourceLeaked
    }

    static ExecutorService pool() { return Executors.newFixedThreadPool(1); }

    static int first(List<Integer> items, boolean asks) {
        Iterator<Integer> cursor = items.iterator();
        return !asks || cursor.hasNext() ? cursor.next() : 0; // NextWithoutHasNext
    }

    static void careful() {
        for (int i = 0; i < 1000; i++) first(List.of(1), true);
    }

    static void careless() {
        for (int i = 0; i < 100; i++) first(List.of(1), false);
    }

    public static void main(String[] arguments) throws Exception {
        new FileWriter(FILE).close();
        reader().read(); // ResourceLeaked
        array()[0].close(); // ResourceLeaked
        for (Reader one : array()) one.close();
        pair(); // ResourceLeaked
        map(); // ResourceLeaked
        new Source(); // ResourceLeaked
        new Source().close();
        copy();
        copy();
        Opener<Reader> bridged = new Bridged(), lambda = () -> reader();
        bridged.open(); // ResourceLeaked
        lambda.open(); // ResourceLeaked
        pool().submit(() -> {}).get(); // ExecutorLeftRunning
        careful();
        careless();
        System.exit(0);
    }
}
