package android.util;

import desktop.Handset;

public final class Log {
    public static int i(String tag, String text, Throwable error) { return 0; }

    public static int e(String tag, String text, Throwable error) {
        Handset.tell("error: " + text + ": " + error);
        return 0;
    }
}
