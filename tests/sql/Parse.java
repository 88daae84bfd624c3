import io.debezium.antlr.CaseChangingCharStream;
import io.debezium.ddl.parser.oracle.generated.PlSqlLexer;
import io.debezium.ddl.parser.oracle.generated.PlSqlParser;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.antlr.v4.runtime.*;

/** Parses each line of its input with Debezium's PL/SQL grammar, and prints the first fault in it, or nothing. */
public class Parse {
    public static void main(String[] arguments) {
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
            .lines()
            .forEach(statement -> System.out.println(fault(statement)));
    }

    static String fault(String statement) {
        var lexer = new PlSqlLexer(new CaseChangingCharStream(CharStreams.fromString(statement), true));
        var parser = new PlSqlParser(new CommonTokenStream(lexer));
        var failFast = new BaseErrorListener() {
            @Override
            public void syntaxError(Recognizer<?, ?> by, Object symbol, int line, int column, String message, RecognitionException cause) {
                throw new IllegalArgumentException("at character " + column + ": " + message);
            }
        };
        for (var recognizer : new Recognizer<?, ?>[] {lexer, parser}) {
            recognizer.removeErrorListeners();
            recognizer.addErrorListener(failFast);
        }
        try {
            parser.unit_statement();
            var next = parser.getCurrentToken();
            var isOver = next.getType() == Token.EOF || next.getText().equals(";") && parser.getTokenStream().LA(2) == Token.EOF;
            return isOver ? "" : "at character " + next.getCharPositionInLine() + ": the statement ends early";
        } catch (IllegalArgumentException error) {
            return error.getMessage();
        }
    }
}
