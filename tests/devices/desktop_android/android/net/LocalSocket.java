package android.net;

import desktop.Handset;
import java.io.Closeable;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

public class LocalSocket implements Closeable {
    private static final int APP_UID = 10_001;
    private static final FileChannel INPUT = new FileInputStream(FileDescriptor.in).getChannel();
    private final Credentials peer = new Credentials();

    public static LocalSocket from(int uid) {
        LocalSocket socket = new LocalSocket();
        socket.peer.uid = uid;
        return socket;
    }

    public InputStream getInputStream() {
        return new InputStream() {
            @Override
            public int read() throws IOException {
                ByteBuffer one = ByteBuffer.allocate(1);
                return INPUT.read(one) < 0 ? -1 : one.get(0) & 0xFF;
            }
        };
    }

    public OutputStream getOutputStream() { return new FileOutputStream(FileDescriptor.out); }
    public Credentials getPeerCredentials() { return peer; }
    public void connect(LocalSocketAddress address) { LocalServerSocket.PEERS.add(from(APP_UID)); }
    public void shutdownInput() throws IOException { INPUT.close(); }
    public void close() { if (peer.uid != 0) Handset.tell("hung up on " + peer.uid); }
}
