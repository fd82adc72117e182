package org.micbench.recorder;

import android.Manifest;
import android.app.Activity;
import android.content.pm.PackageManager;
import android.media.AudioManager;
import android.net.LocalServerSocket;
import android.net.LocalSocket;
import android.net.LocalSocketAddress;
import android.os.Bundle;
import android.util.Log;
import android.view.View;
import android.view.WindowManager.LayoutParams;
import java.io.IOException;
import org.micbench.recorder.core.Microphone;
import org.micbench.recorder.core.Phone;
import org.micbench.recorder.core.Problem;
import org.micbench.recorder.core.Session;

/** The only component. It records only while it is in front, and only for a host that came in through ADB. */
public final class Main extends Activity implements Phone, View.OnClickListener {
    private static final String TAG = "micbench";
    private static final String STOPPED = "stopped";
    private static final int ROOT_UID = 0, SHELL_UID = 2000;
    private static final int GOODBYE_MS = 1000;
    private static final long DOUBLE_TAP_NANOS = 1_000_000_000;

    private Banner banner;
    private String socketName;
    private Thread link;
    private long tappedNanos = System.nanoTime() - DOUBLE_TAP_NANOS;
    private boolean showsMicrophone; // Only the screen's thread uses it.
    private volatile boolean inFront, permitted, stopped, destroyed;
    private volatile LocalSocket host;

    @Override
    protected void onCreate(Bundle saved) {
        super.onCreate(saved);
        getWindow().addFlags(LayoutParams.FLAG_KEEP_SCREEN_ON | LayoutParams.FLAG_TURN_SCREEN_ON
                | LayoutParams.FLAG_SHOW_WHEN_LOCKED);
        stopped = getPreferences(MODE_PRIVATE).getBoolean(STOPPED, false);
        banner = new Banner(this, this);
        setContentView(banner);
        showIdle();
        permitted = hasPermission();
        if (!permitted) requestPermissions(new String[] {Manifest.permission.RECORD_AUDIO}, 0);
        socketName = getIntent().getStringExtra("socket");
        if (socketName == null) return;
        link = new Thread() {
            @Override
            public void run() {
                serve();
            }
        };
        link.start();
    }

    @Override
    protected void onResume() {
        super.onResume();
        permitted = hasPermission();
        inFront = true;
    }

    @Override
    protected void onPause() {
        inFront = false;
        super.onPause();
    }

    /** The process can outlive its activity, and a new activity needs the socket's name. */
    @Override
    protected void onDestroy() {
        destroyed = true;
        try {
            if (host != null) host.shutdownInput();
            else if (link != null) wakeListener();
            if (link != null) link.join(GOODBYE_MS);
        } catch (IOException | InterruptedException alreadyClosed) {
            Log.i(TAG, "the link was closed already", alreadyClosed);
        }
        super.onDestroy();
    }

    /** Stop is remembered, so that the bench cannot undo it by starting the app again. Nor can a double tap. */
    @Override
    public void onClick(View button) {
        if (stopped && System.nanoTime() - tappedNanos < DOUBLE_TAP_NANOS) return;
        tappedNanos = System.nanoTime();
        stopped = !stopped;
        getPreferences(MODE_PRIVATE).edit().putBoolean(STOPPED, stopped).commit();
        if (!showsMicrophone) showIdle(); // Otherwise the session does, once the microphone has closed.
    }

    @Override
    public String obstacle() {
        if (stopped) return STOPPED;
        if (!permitted) return "no_permission";
        return inFront ? null : "hidden";
    }

    @Override
    public Microphone open(String source) throws Problem {
        try {
            return new AndroidMicrophone(source, (AudioManager) getSystemService(AUDIO_SERVICE));
        } catch (RuntimeException error) {
            Log.e(TAG, "cannot open the microphone", error);
            throw new Problem("microphone_failed");
        }
    }

    @Override
    public void showMicrophoneOn(final float peak) {
        runOnUiThread(new Runnable() {
            @Override
            public void run() {
                showsMicrophone = true;
                banner.showMicrophoneOn(peak);
            }
        });
    }

    @Override
    public void showRecording(final long seconds, final float peak) {
        runOnUiThread(new Runnable() {
            @Override
            public void run() {
                banner.showRecording(seconds, peak);
            }
        });
    }

    @Override
    public void showIdle() {
        runOnUiThread(new Runnable() {
            @Override
            public void run() {
                showsMicrophone = false;
                String link = host != null ? "The bench is connected and may start at any time" : "No bench connected";
                banner.showIdle(stopped ? "Stopped on this phone" : link, stopped);
            }
        });
    }

    private boolean hasPermission() {
        return checkSelfPermission(Manifest.permission.RECORD_AUDIO) == PackageManager.PERMISSION_GRANTED;
    }

    private void serve() {
        try (LocalSocket accepted = acceptHost()) {
            host = accepted;
            if (destroyed) return;
            showIdle();
            new Session(this, accepted.getInputStream(), accepted.getOutputStream()).serve();
        } catch (IOException | InterruptedException error) {
            Log.e(TAG, "lost the bench", error);
        }
        if (!destroyed) finish();
    }

    /** Any app can connect to an abstract socket, and would borrow our microphone permission. */
    private LocalSocket acceptHost() throws IOException {
        LocalServerSocket server = new LocalServerSocket(socketName);
        try {
            while (!destroyed) {
                LocalSocket peer = server.accept();
                int uid = peer.getPeerCredentials().getUid();
                if (uid == SHELL_UID || uid == ROOT_UID) return peer;
                peer.close();
            }
            return null;
        } finally {
            server.close();
        }
    }

    /** Closing a LocalServerSocket does not end a wait in accept(), but a connection does. */
    private void wakeListener() throws IOException {
        try (LocalSocket self = new LocalSocket()) {
            self.connect(new LocalSocketAddress(socketName));
        }
    }
}
