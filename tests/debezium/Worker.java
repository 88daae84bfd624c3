import java.io.File;
import java.lang.reflect.Proxy;
import java.sql.Driver;
import java.sql.DriverManager;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.connect.cli.ConnectStandalone;

/** A stock Connect worker, in which the URL jdbc:replay:FILE is a database whose redo is that recording. */
public final class Worker {
    private static final Map<String, Driver> DATABASES = new HashMap<>();

    public static void main(String[] args) throws Exception {
        DriverManager.registerDriver((Driver) Proxy.newProxyInstance(Worker.class.getClassLoader(), new Class<?>[] {Driver.class},
                (self, method, given) -> {
                    if (given != null && given[0] instanceof String url && url.startsWith(ReplayDriver.URL))
                        return method.invoke(database(url), given);
                    return method.getReturnType() == boolean.class ? false : null;
                }));
        ConnectStandalone.main(args);
    }

    private static synchronized Driver database(String url) throws Exception {
        if (!DATABASES.containsKey(url))
            DATABASES.put(url, new ReplayDriver(new Recording(new File(url.substring(ReplayDriver.URL.length()))), () -> {}));
        return DATABASES.get(url);
    }
}
