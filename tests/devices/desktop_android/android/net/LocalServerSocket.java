package android.net;

import java.io.IOException;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;

/** As on Android, a name has one listener, and close() does not end a wait in accept(). */
public class LocalServerSocket {
    public static final BlockingQueue<LocalSocket> PEERS = new LinkedBlockingQueue<>();
    private static final AtomicBoolean LISTENING = new AtomicBoolean();
    private static final Semaphore TRIES = new Semaphore(0);

    public LocalServerSocket(String name) throws IOException {
        TRIES.release();
        if (LISTENING.getAndSet(true)) throw new IOException("Address already in use");
    }

    public static void awaitListener() throws InterruptedException { TRIES.acquire(); }
    public LocalSocket accept() throws InterruptedException { return PEERS.take(); }
    public void close() { LISTENING.set(false); }
}
