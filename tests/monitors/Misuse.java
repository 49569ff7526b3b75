import java.io.FileWriter;
import java.io.Writer;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;

public class Misuse {
    public static void main(String[] arguments) throws Exception {
        Integer.toString(255, 16);
        Integer.toString(255, 64); // violates RadixInRange
        List<String> names = new ArrayList<>(List.of("a \"b\", \u00e9\n", "c"));
        for (String name : names) {
            name.length();
        }
        names.iterator().next(); // violates NextNeedsHasNext
        Iterator<String> stale = names.iterator();
        names.add("d,\"\n\ud800");
        stale.hasNext(); // violates NoChangeWhileIterating
        try (Writer closed = new FileWriter("closed.txt")) {
            closed.write("text");
        }
        try {
            new FileWriter("no/such/folder");
        } catch (java.io.IOException expected) {
            new FileWriter("open.txt").write("text"); // violates WriterClosed
        }
    }
}
