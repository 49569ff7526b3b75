package shop;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.util.ArrayList;
import java.util.List;

/** Three of these methods misuse the Java API, and yet their tests pass. */
public class Basket {
    private final List<String> items = new ArrayList<>();

    public Basket add(String item) {
        items.add(item);
        return this;
    }

    public int count(String wanted) {
        int count = 0;
        for (String item : items) {
            count += item.equals(wanted) ? 1 : 0;
        }
        return count;
    }

    /** Throws, unless the item happens to be the last but one. */
    public void discard(String unwanted) {
        for (String item : items) {
            if (item.equals(unwanted)) {
                items.remove(item);
            }
        }
    }

    /** Throws if the basket is empty. */
    public String first() {
        return items.iterator().next();
    }

    /** The total is lost, for a PrintWriter hides its errors. */
    public void printReceipt(Writer target) throws IOException {
        PrintWriter receipt = new PrintWriter(target);
        try (receipt) {
            for (String item : items) {
                receipt.println(item);
            }
        }
        receipt.println("items: " + items.size());
    }
}
