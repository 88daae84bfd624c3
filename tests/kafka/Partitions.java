import java.util.HexFormat;
import org.apache.kafka.clients.producer.internals.BuiltInPartitioner;

/** Prints the partition that Java's producer chooses for each key: PARTITIONS HEX_KEY... */
class Partitions {
    public static void main(String[] arguments) {
        int partitions = Integer.parseInt(arguments[0]);
        for (int at = 1; at < arguments.length; at++) {
            System.out.println(BuiltInPartitioner.partitionForKey(HexFormat.of().parseHex(arguments[at]), partitions));
        }
    }
}
