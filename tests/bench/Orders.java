import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Something to record: threads that parse and sum up orders, and share one ledger. */
public class Orders {
  record Order(String customer, int items, long cents) {}

  static final Pattern LINE = Pattern.compile("(\\w+);(\\d+);(\\d+)");
  static final Map<String, Long> LEDGER = new HashMap<>();

  static String invent(Random random) {
    return String.format(
        "customer%d;%d;%d", random.nextInt(500), 1 + random.nextInt(9), random.nextInt(100_000));
  }

  static Order parse(String line) {
    var match = LINE.matcher(line);
    if (!match.matches()) throw new IllegalArgumentException(line);
    return new Order(
        match.group(1), Integer.parseInt(match.group(2)), Long.parseLong(match.group(3)));
  }

  static Map<String, Long> sumUp(List<Order> orders) {
    return orders.stream()
        .sorted(Comparator.comparing(Order::customer))
        .collect(Collectors.groupingBy(Order::customer, Collectors.summingLong(Order::cents)));
  }

  static void book(Map<String, Long> sums) {
    synchronized (LEDGER) {
      sums.forEach((customer, cents) -> LEDGER.merge(customer, cents, Long::sum));
    }
  }

  static void work(int seed, int batches) {
    var random = new Random(seed);
    for (int batch = 0; batch < batches; batch++) {
      var orders = new ArrayList<Order>();
      for (int i = 0; i < 1000; i++) orders.add(parse(invent(random)));
      book(sumUp(orders));
    }
  }

  public static void main(String[] arguments) {
    int batches = Integer.parseInt(arguments[0]);
    for (int i = 0; i < 4; i++) {
      int seed = i;
      new Thread(() -> work(seed, batches), "clerk-" + i).start();
    }
  }
}
