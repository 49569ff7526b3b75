import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.text.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;
import java.util.stream.Stream;
import java.util.zip.GZIPOutputStream;

/** Each line that ends in a property's name violates it. Every other line is correct. */
public class Misuses {
    static File file;

    public static void main(String[] arguments) throws Exception {
        Files.write((file = new File("data")).toPath(), "<a>text</a>".getBytes());
        lists();
        maps();
        leaks();
        closings();
        buffers();
        keys();
        locks();
        threads();
        references();
        arguments();
        System.exit(0);
    }

    static List<Integer> list() {
        return new ArrayList<>(List.of(1, 2, 3));
    }

    static Map<Integer, Integer> map() {
        return new HashMap<>(Map.of(1, 1, 2, 2));
    }

    static void lists() {
        List<Integer> sorted = list(), filtered = list(), shrunk = list(), asked = list();
        Iterator<Integer> early = sorted.iterator(), stale = filtered.iterator();
        Collections.sort(sorted);
        early.hasNext(); // ChangedDuringIteration
        filtered.removeIf(n -> n == 1);
        stale.hasNext(); // ChangedDuringIteration
        for (Integer n : shrunk) if (n == 2) shrunk.remove(n); // ChangedDuringIteration
        list().iterator().next(); // NextWithoutHasNext
        new Iterator<Integer>() {
            public boolean hasNext() { return true; }
            public Integer next() { return 1; }
        }.next();
        if (!asked.isEmpty()) asked.iterator().next();
        Map<Integer, Integer> single = map();
        if (single.size() > 0) single.keySet().iterator().next();
        List<Integer> copying = new CopyOnWriteArrayList<>(list()), fixed = Arrays.asList(2, 1);
        for (Integer n : copying) copying.remove(n);
        for (Integer n : fixed) fixed.sort(null);
        List<Integer> wrapped = Collections.synchronizedList(list());
        for (Integer n : wrapped) {} // IteratedWithoutLock
        synchronized (wrapped) { for (Integer n : wrapped) {} }
        Map<Integer, Integer> guarded = Collections.synchronizedMap(map());
        synchronized (guarded) { for (Integer n : guarded.keySet()) {} }
        for (Integer n : guarded.values()) {} // IteratedWithoutLock
    }

    static void maps() {
        Map<Integer, Integer> shrunk = map(), blank = map(), shared = new ConcurrentHashMap<>(map());
        for (Integer key : shrunk.keySet()) if (key == 2) shrunk.remove(key); // MapChangedDuringIteration
        for (Integer key : shared.keySet()) shared.remove(key);
        blank.put(1, null);
        for (Integer key : blank.keySet()) blank.put(key, 5);
        for (Iterator<Integer> keys = blank.keySet().iterator(); keys.hasNext();) {
            if (keys.next() == 1) keys.remove();
            blank.put(2, 6);
        }
        for (Integer key : blank.keySet()) { blank.put(7, 7); break; }
        for (Integer key : blank.keySet()) {}
    }

    static Reader open() throws IOException {
        return new BufferedReader(new FileReader(file));
    }

    static class Lines extends BufferedReader {
        Lines() throws IOException { super(new FileReader(file)); }
    }

    static class Encoder extends java.beans.XMLEncoder {
        Encoder() throws IOException { super(new FileOutputStream("encoded")); }
    }

    static class Archive extends OutputStream {
        final OutputStream out;
        Archive() throws IOException { out = new BufferedOutputStream(new FileOutputStream("archive")); }
        public void write(int b) throws IOException { out.write(b); }
        public void close() throws IOException { out.close(); }
    }

    static class Counting extends FilterInputStream {
        Counting(InputStream in) { super(in); }
    }

    static void leaks() throws Exception {
        new FileWriter("lost").write("text"); // ResourceLeaked
        new BufferedReader(new InputStreamReader(new FileInputStream(file))).readLine(); // ResourceLeaked
        Files.list(Paths.get(".")).count(); // ResourceLeaked
        open().read(); // ResourceLeaked
        open().ready(); // ResourceLeaked
        open().close();
        new Lines().close();
        new Encoder().close();
        new Archive().write(1); // ResourceLeaked
        new Archive().close();
        new PrintStream(new Archive()).close();
        new Counting(new FileInputStream(file)).close();
        new Scanner(new FileInputStream(file)).close();
        new FileInputStream(file).getChannel().close();
        new SequenceInputStream(new FileInputStream(file), new FileInputStream(file)).close();
        try (InputStream in = new FileInputStream(file)) { new InputStreamReader(in).read(); }
        try (Stream<String> lines = Files.lines(file.toPath()).map(String::trim)) {}
        javax.xml.parsers.DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(new FileInputStream(file));
        new PrintStream(new FileOutputStream(FileDescriptor.out));
    }

    static void closings() throws Exception {
        PrintStream inner = new PrintStream("closed");
        new PrintWriter(new BufferedOutputStream(inner)).close();
        inner.print(1); // UseAfterClose
        InputStream shielded = new FileInputStream(file);
        new FilterInputStream(shielded) { public void close() {} }.close();
        shielded.read();
        shielded.close();
        StringWriter text = new StringWriter();
        new BufferedWriter(text).close();
        text.write("more");
    }

    static void buffers() throws Exception {
        ByteArrayOutputStream early = new ByteArrayOutputStream(), late = new ByteArrayOutputStream();
        new PrintWriter(early).print("text");
        early.toString(); // ReadBeforeFlush
        new DataOutputStream(late).writeInt(1);
        new PrintWriter(late, true).println("text");
        new ObjectOutputStream(late).writeObject("text");
        try (OutputStream zipped = new GZIPOutputStream(late)) { zipped.write(1); }
        try (OutputStream own = new FilterOutputStream(new BufferedOutputStream(late)) {
            public void write(int value) throws IOException { out.write(value); }
        }) { own.write(1); }
        late.toByteArray();
        byte[] roomy = new byte[64], exact = new byte[2];
        int count = new ByteArrayInputStream(exact).read(roomy);
        new String(roomy, 0, count);
        new String(roomy, StandardCharsets.UTF_8); // ShortReadIgnored
        new ByteArrayInputStream(roomy).read(exact);
        late.write(exact);
    }

    static class Point {
        public boolean equals(Object other) { return other instanceof Point; }
    }

    static void keys() {
        Set<Object> table = new HashSet<>();
        List<Integer> changed = list(), moved = list();
        table.add(moved);
        table.remove(moved);
        moved.add(5);
        table.contains(moved);
        table.add(changed);
        changed.add(4);
        table.contains(changed); // KeyChangedInTable
        table.add(new Point()); // KeyWithoutHashCode
        table.add(new byte[1]); // KeyWithoutHashCode
        table.add(new Object());
        new IdentityHashMap<Object, Object>().put(new Point(), 1);
        table.add(7L);
        table.contains(7); // KeyOfOtherNumberType
        table.contains(8);
        table.contains(7L);
    }

    static void nest(Lock outer, Lock inner) {
        outer.lock();
        inner.lock(); // LocksInOppositeOrders
        inner.unlock();
        outer.unlock();
    }

    static void nestInside(Lock gate, Lock outer, Lock inner) {
        for (Lock lock : List.of(gate, outer, inner)) lock.lock();
        for (Lock lock : List.of(gate, outer, inner)) lock.unlock();
    }

    static void elsewhere(Runnable task) throws InterruptedException {
        Thread thread = new Thread(task);
        thread.start();
        thread.join();
    }

    static void locks() throws Exception {
        Lock a = new ReentrantLock(), b = new ReentrantLock(), c = new ReentrantLock();
        Lock d = new ReentrantLock(), gate = new ReentrantLock();
        nest(a, b);
        elsewhere(() -> nest(b, a));
        nestInside(gate, c, d);
        elsewhere(() -> nestInside(gate, d, c));
        ReentrantLock idle = new ReentrantLock();
        Condition work = idle.newCondition();
        Thread worker = new Thread(() -> { idle.lock(); work.awaitUninterruptibly(); });
        worker.start();
        while (worker.getState() != Thread.State.WAITING) Thread.sleep(1);
        a.lock(); // LockLeftHeld
        a.lock();
        a.unlock();
    }

    static void threads() throws Exception {
        Executors.newFixedThreadPool(1).submit(() -> {}).get(); // ExecutorLeftRunning
        Executors.newSingleThreadExecutor();
        ExecutorService pool = Executors.newSingleThreadExecutor();
        pool.execute(() -> {});
        pool.shutdown();
        new Thread(() -> {}).run(); // ThreadRunDirectly
        NumberFormat format = new DecimalFormat("0");
        Runnable racing = () -> format.format(1); // SharedBetweenThreads
        format.format(new Number() {
            public double doubleValue() {
                try { elsewhere(racing); } catch (InterruptedException unexpected) {}
                return 1;
            }
            public float floatValue() { return 1; }
            public long longValue() { return 1; }
            public int intValue() { return 1; }
        });
        elsewhere(() -> format.format(2));
    }

    interface Releasing {
        static Callable<List<Runnable>> stopper(ExecutorService pool) { return pool::shutdownNow; }
    }

    static void references() throws Exception {
        try (Closeable closing = new Lines()::close; AutoCloseable other = open()::close) {}
        List.of(Files.list(Paths.get("."))).forEach(Stream::close);
        ReentrantLock lock = new ReentrantLock();
        lock.lock();
        try (AutoCloseable holding = lock::unlock) {}
        ExecutorService first = Executors.newFixedThreadPool(1), second = Executors.newFixedThreadPool(1);
        for (Executor pool : List.of(first, second)) pool.execute(() -> {});
        Optional.of(first).ifPresent(ExecutorService::shutdown);
        Releasing.stopper(second).call();
        Closeable neverCalled = open()::close; // ResourceLeaked
    }

    static void arguments() {
        Arrays.binarySearch(new int[] {1, 3, 2}, 2); // SearchOfUnsorted
        Collections.binarySearch(List.of("b", "a"), "a"); // SearchOfUnsorted
        Collections.binarySearch(List.of("b", "a"), "a", Comparator.reverseOrder());
        Arrays.binarySearch(new double[] {-0.0, 0.0, Double.NaN}, 2);
        new SimpleDateFormat("YYYY-MM-dd"); // ConfusedDatePattern
        new SimpleDateFormat("yyyy-mm-dd"); // ConfusedDatePattern
        java.time.format.DateTimeFormatter.ofPattern("yyyy-MM-dd hh:mm"); // ConfusedDatePattern
        for (String fine : List.of("YYYY-'W'ww", "yyyy-MM-dd'T'HH:mm", "d MMM h:mm a", "yyyy-DDD")) new SimpleDateFormat(fine);
    }
}
