// Threads that commit events of their own with stack traces, as fast as they can.
//
// Usage: java -XX:StartFlightRecording=filename=orders.jfr,maxsize=0 Orders.java COUNT
import java.util.stream.IntStream;
import jdk.jfr.Event;
import jdk.jfr.Name;

public class Orders {
    @Name("shop.Order")
    static class Order extends Event {
        int customer;
        String region;
    }

    public static void main(String[] arguments) {
        IntStream.range(0, Integer.parseInt(arguments[0])).parallel().forEach(Orders::place);
    }

    static void place(int number) {
        Order order = new Order();
        order.begin();
        order.customer = number % 10_000;
        order.region = "region-" + number % 12;
        order.commit();
    }
}
