package android.app;

import android.content.Context;
import android.content.Intent;
import android.content.SharedPreferences;
import android.content.pm.PackageManager;
import android.media.AudioManager;
import android.os.Bundle;
import android.view.View;
import android.view.Window;
import android.widget.Button;
import desktop.Handset;
import java.lang.reflect.Proxy;

public class Activity extends Context {
    public final void perform(String event) {
        switch (event) {
            case "create" -> runOnUiThread(() -> onCreate(null));
            case "tap" -> runOnUiThread(() -> Button.listener.onClick(null));
            case "resume" -> onResume();
            case "pause" -> onPause();
            default -> onDestroy();
        }
    }

    public final void runOnUiThread(Runnable action) {
        synchronized (View.SCREEN) {
            action.run();
        }
    }

    public SharedPreferences getPreferences(int mode) {
        Class<?>[] both = {SharedPreferences.class, SharedPreferences.Editor.class};
        return (SharedPreferences) Proxy.newProxyInstance(getClass().getClassLoader(), both, (self, method, given) -> {
            if (method.getName().equals("getBoolean")) return Handset.has("saved_" + given[0]);
            if (method.getName().equals("putBoolean")) Handset.STATE.put("saved_" + given[0], (Boolean) given[1] ? "yes" : "no");
            return method.getName().equals("commit") ? true : self;
        });
    }

    public int checkSelfPermission(String permission) {
        return Handset.has("permission") ? PackageManager.PERMISSION_GRANTED : PackageManager.PERMISSION_DENIED;
    }

    public final void requestPermissions(String[] permissions, int code) { Handset.tell("asks for " + permissions[0]); }
    public void finish() { Handset.tell("finished"); }
    public Object getSystemService(String name) { return new AudioManager(); }
    public Window getWindow() { return new Window(); }
    public Intent getIntent() { return new Intent(); }
    public void setContentView(View view) {}
    protected void onCreate(Bundle saved) {}
    protected void onResume() {}
    protected void onPause() {}
    protected void onDestroy() {}
}
