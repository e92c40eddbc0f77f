import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.ObjectWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * The join, a calibration in ten bins and an assessment for each claim, on Kafka Streams.
 *
 * <p>One stream thread, and stores with the record cache and changelogs: on RocksDB, which is the
 * default, or on the heap with --in-memory. The DSL's stream joins need a window, which a resolution
 * months late would miss, so this is a processor. It has no sequential test, domains, digests,
 * evidence gate, stakes, capability guard or retention.
 */
public final class StreamsJob extends ContextualProcessor<String, byte[], String, byte[]> {
  public static final class Event {
    public String type, peer_id, claim_id, question_id, capability;
    public double confidence;
    public boolean outcome;
  }

  public record Assessment(
      String peer_id,
      String claim_id,
      String verdict,
      double confidence,
      double effective_confidence,
      double calibrated_confidence) {}

  private static final ObjectMapper JSON =
      new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);
  private static final ObjectReader EVENTS = JSON.readerFor(Event.class);
  private static final ObjectWriter ASSESSMENTS = JSON.writerFor(Assessment.class);

  // A claim's entry is one of these, and then its confidence.
  private static final byte OPEN = 0, SETTLED = 1, EARLY_TRUE = 2, EARLY_FALSE = 3;
  // A bin is three doubles: its claims, their summed confidence, and those that were true.
  private static final int BINS = 10, BIN_BYTES = 24;

  private static long claimCount, resolvedCount, trueCount, observationCount;

  private KeyValueStore<String, byte[]> claims, peers;

  @Override
  public void init(ProcessorContext<String, byte[]> context) {
    super.init(context);
    claims = context.getStateStore("claims");
    peers = context.getStateStore("peers");
  }

  @Override
  public void process(Record<String, byte[]> record) {
    try {
      Event event = EVENTS.readValue(record.value());
      switch (event.type) {
        case "claim" -> takeClaim(event, record);
        case "resolution" -> takeResolution(event);
        case "observation" -> takeObservation(event);
        default -> {}
      }
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private void takeClaim(Event event, Record<String, byte[]> record) throws IOException {
    String key = keyOf(event);
    byte[] found = claims.get(key);
    if (found != null && found[0] <= SETTLED) return;
    claimCount++;
    context().forward(record.withValue(ASSESSMENTS.writeValueAsBytes(assess(event))));
    claims.put(key, entry(found == null ? OPEN : SETTLED, event.confidence));
    if (found != null) score(event.peer_id, event.confidence, found[0] == EARLY_TRUE);
  }

  private void takeResolution(Event event) {
    String key = keyOf(event);
    byte[] found = claims.get(key);
    if (found == null) {
      claims.put(key, entry(event.outcome ? EARLY_TRUE : EARLY_FALSE, 0));
    } else if (found[0] == OPEN) {
      double confidence = ByteBuffer.wrap(found).getDouble(1);
      claims.put(key, entry(SETTLED, confidence));
      score(event.peer_id, confidence, event.outcome);
    }
  }

  private void takeObservation(Event event) {
    String key = event.peer_id + "/" + event.capability;
    byte[] found = peers.get(key);
    long uses = found == null ? 0 : ByteBuffer.wrap(found).getLong();
    peers.put(key, ByteBuffer.allocate(8).putLong(uses + 1).array());
    observationCount++;
  }

  private void score(String peer, double confidence, boolean outcome) {
    ByteBuffer bins = ByteBuffer.wrap(binsOf(peer).clone());
    int at = binOf(confidence);
    bins.putDouble(at, bins.getDouble(at) + 1);
    bins.putDouble(at + 8, bins.getDouble(at + 8) + confidence);
    bins.putDouble(at + 16, bins.getDouble(at + 16) + (outcome ? 1 : 0));
    peers.put(peer, bins.array());
    resolvedCount++;
    if (outcome) trueCount++;
  }

  private Assessment assess(Event event) {
    ByteBuffer bins = ByteBuffer.wrap(binsOf(event.peer_id));
    double samples = 0, gap = 0;
    for (int at = 0; at < BINS * BIN_BYTES; at += BIN_BYTES) {
      samples += bins.getDouble(at);
      gap += Math.abs(bins.getDouble(at + 8) - bins.getDouble(at + 16));
    }
    boolean known = samples >= 30, bluffs = known && gap / samples > 0.15;
    int at = binOf(event.confidence);
    return new Assessment(
        event.peer_id,
        event.claim_id,
        bluffs ? "SYSTEMATIC_BLUFFER" : known ? "CALIBRATED_PEER" : "UNCALIBRATED_PEER",
        event.confidence,
        event.confidence * (bluffs ? 0.3 : known ? 1 : 0.7),
        (bins.getDouble(at + 16) + event.confidence) / (bins.getDouble(at) + 1));
  }

  private byte[] binsOf(String peer) {
    byte[] found = peers.get(peer);
    return found == null ? new byte[BINS * BIN_BYTES] : found;
  }

  private static int binOf(double confidence) {
    return Math.min(BINS - 1, (int) (confidence * BINS)) * BIN_BYTES;
  }

  private static String keyOf(Event event) {
    return event.peer_id + "/" + (event.question_id == null ? event.claim_id : event.question_id);
  }

  private static byte[] entry(byte state, double confidence) {
    return ByteBuffer.allocate(9).put(state).putDouble(confidence).array();
  }

  public static void main(String[] arguments) {
    String prefix = System.getenv("BLUFFWATCH_PREFIX");
    boolean inMemory = List.of(arguments).contains("--in-memory");
    StreamsBuilder builder = new StreamsBuilder();
    for (String name : List.of("claims", "peers")) {
      var store =
          inMemory ? Stores.inMemoryKeyValueStore(name) : Stores.persistentKeyValueStore(name);
      builder.addStateStore(
          Stores.keyValueStoreBuilder(store, Serdes.String(), Serdes.ByteArray())
              .withCachingEnabled());
    }
    builder.stream(
            List.of(prefix + ".claims", prefix + ".resolutions", prefix + ".capabilities"),
            Consumed.with(Serdes.String(), Serdes.ByteArray()))
        .process(StreamsJob::new, "claims", "peers")
        .to(prefix + ".assessments", Produced.with(Serdes.String(), Serdes.ByteArray()));

    Properties settings = new Properties();
    settings.put(StreamsConfig.APPLICATION_ID_CONFIG, prefix + ".workers");
    settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, System.getenv("BLUFFWATCH_KAFKA"));
    settings.put(StreamsConfig.STATE_DIR_CONFIG, "state");
    // The longest that bluffwatch waits. The default, 30 s, is longer than a round.
    settings.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, 5000);
    settings.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 128L << 20);

    KafkaStreams streams = new KafkaStreams(builder.build(), settings);
    Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(streams)));
    streams.start();
  }

  private static void stop(KafkaStreams streams) {
    streams.close();
    System.out.printf(
        "counts {\"claims\": %d, \"resolved\": %d, \"true\": %d, \"observations\": %d}%n",
        claimCount, resolvedCount, trueCount, observationCount);
  }
}
