package shop;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.io.StringWriter;
import org.junit.Test;

public class BasketTest {
    private final Basket basket = new Basket().add("tea").add("jam").add("oats");

    @Test
    public void counts() {
        assertEquals(2, basket.add("tea").count("tea"));
    }

    @Test
    public void discards() {
        basket.discard("jam");
        assertEquals(0, basket.count("jam"));
    }

    @Test
    public void knowsItsFirstItem() {
        assertEquals("tea", basket.first());
    }

    @Test
    public void printsAReceipt() throws IOException {
        StringWriter receipt = new StringWriter();
        basket.printReceipt(receipt);
        assertTrue(receipt.toString().contains("oats"));
    }
}
