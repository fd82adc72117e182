package desktop;

import android.app.Activity;
import android.net.LocalServerSocket;
import android.net.LocalSocket;
import java.io.BufferedReader;
import java.io.FileReader;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Runs the unchanged app on a desktop JVM. The classes under android/ stand in for Android's.
 * The host talks on standard input and output, and what a person could observe goes to standard error.
 * Each argument is a command, and "read PATH" takes more from a pipe.
 */
public final class Handset {
    /** The phone's state, changed by commands such as "headset=yes". */
    public static final Map<String, String> STATE = new ConcurrentHashMap<>(Map.of(
            "permission", "yes", "microphones", "1", "channel_counts", "1,2", "rate_hz", "48000"));
    private static Activity activity;

    public static boolean has(String key) {
        return "yes".equals(STATE.get(key));
    }

    public static int number(String key) {
        return Integer.parseInt(STATE.getOrDefault(key, "0"));
    }

    public static void tell(String event) {
        System.err.println(event);
    }

    public static void main(String[] commands) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        for (String command : commands) obey(command);
    }

    private static void obey(String command) throws Exception {
        String[] words = command.split("[ =]");
        switch (words[0]) {
            case "read" -> {
                BufferedReader lines = new BufferedReader(new FileReader(words[1]));
                for (String line; (line = lines.readLine()) != null; tell("done")) obey(line);
            }
            case "create" -> {
                activity = (Activity) Class.forName("org.micbench.recorder.Main").getConstructor().newInstance();
                activity.perform("create");
                LocalServerSocket.awaitListener();
            }
            case "resume", "pause", "destroy", "tap" -> activity.perform(words[0]);
            case "connect" -> LocalServerSocket.PEERS.add(LocalSocket.from(Integer.parseInt(words[1])));
            case "count" -> tell("redraws: " + android.view.View.redraws);
            default -> STATE.put(words[0], words[1]);
        }
    }
}
