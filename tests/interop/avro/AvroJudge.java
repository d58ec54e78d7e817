import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.apache.avro.AvroRuntimeException;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;
import org.apache.avro.SchemaCompatibility.SchemaCompatibilityType;

/**
 * Reads lines with a reader's schema, a tab and a writer's. For each it prints "invalid", or else "readable",
 * "unreadable" or "undecided", a tab, and the reader's schema as Avro's library spells it.
 */
public final class AvroJudge {
  private AvroJudge() {}

  public static void main(String[] arguments) throws IOException {
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] texts = line.split("\t");
      System.out.println(judge(texts[0], texts[1]));
    }
  }

  private static String judge(String readerText, String writerText) {
    Schema reader;
    Schema writer;
    try {
      reader = new Schema.Parser().parse(readerText);
      writer = new Schema.Parser().parse(writerText);
    } catch (RuntimeException invalid) {
      return "invalid";
    }
    return verdict(reader, writer) + "\t" + reader;
  }

  private static String verdict(Schema reader, Schema writer) {
    try {
      SchemaCompatibilityType type = SchemaCompatibility.checkReaderWriterCompatibility(reader, writer).getType();
      return type == SchemaCompatibilityType.COMPATIBLE ? "readable" : "unreadable";
    } catch (AvroRuntimeException aliasMatchesSeveralFields) {
      // It also throws for two branches of unions that no reader would bring together.
      return "undecided";
    }
  }
}
