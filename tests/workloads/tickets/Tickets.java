// A box office whose clerks share one seating plan, which an audit keeps locked while it compares all bookings.
//
// Usage: java -XX:StartFlightRecording=settings=profile,filename=tickets.jfr Tickets.java
package tickets;

import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import jdk.jfr.Event;
import jdk.jfr.Name;

public class Tickets {
    public static void main(String[] arguments) throws InterruptedException {
        Seating seating = new Seating();
        AtomicInteger hired = new AtomicInteger();
        ExecutorService clerks = Executors.newFixedThreadPool(8, work -> new Thread(work, "clerk-" + hired.incrementAndGet()));
        Random random = new Random(1);
        for (int tick = 0; tick < 300; tick++) {
            if (tick == 150) {
                new Thread(seating::audit, "audit").start();
            }
            int seat = random.nextInt(seating.bookings.length);
            clerks.execute(() -> sell(seating, seat));
            Thread.sleep(10);
        }
        clerks.shutdown();
        clerks.awaitTermination(1, TimeUnit.MINUTES);
    }

    static void sell(Seating seating, int seat) {
        Sale sale = new Sale();
        sale.seat = seat;
        sale.begin();
        seating.book(seat);
        sale.commit();
    }
}

@Name("tickets.Sale")
class Sale extends Event {
    int seat;
}

class Seating {
    final int[] bookings = new Random(2).ints(40_000).toArray();
    int duplicates;

    synchronized void book(int seat) {
        bookings[seat]++;
    }

    synchronized void audit() {
        for (int booking : bookings) {
            duplicates += Arrays.stream(bookings).filter(other -> other == booking).count() - 1;
        }
    }
}
