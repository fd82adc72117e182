package org.micbench.recorder.core;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;

/** Answers one host's requests, for any number of takes. Nothing in this package depends on Android. */
public final class Session {
    private static final int MAX_REQUEST_BYTES = 256;

    private final Phone phone;
    private final DataInputStream in;
    private final Outbox outbox;
    private Capture capture;

    public Session(Phone phone, InputStream in, OutputStream out) {
        this.phone = phone;
        this.in = new DataInputStream(in);
        this.outbox = new Outbox(out);
    }

    /** Returns, with the microphone closed, when the host hangs up or talks nonsense. */
    public void serve() throws InterruptedException {
        outbox.start();
        try {
            while (true) answerRequest();
        } catch (IOException hostGone) {
            closeMicrophone();
        } finally {
            outbox.interrupt();
        }
    }

    private void answerRequest() throws IOException, InterruptedException {
        byte kind = in.readByte();
        int size = Integer.reverseBytes(in.readInt());
        if (size < 0 || size > MAX_REQUEST_BYTES) throw new IOException("request of " + size + " bytes");
        byte[] argument = new byte[size];
        in.readFully(argument);
        if (kind == Outbox.STATUS) {
            String obstacle = phone.obstacle();
            outbox.sendText(Outbox.STATUS, "protocol=2\nstate=" + (obstacle == null ? "ready" : obstacle) + "\n");
        } else if (kind == Outbox.MICROPHONE || kind == Outbox.BEGIN) {
            try {
                if (kind == Outbox.BEGIN) endTake();
                openMicrophone(new String(argument, StandardCharsets.UTF_8));
                if (kind == Outbox.BEGIN) capture.beginTake();
                else outbox.sendText(Outbox.MICROPHONE, capture.times());
            } catch (Problem problem) {
                outbox.sendEnd(problem.getMessage(), 0);
            }
        } else if (kind == Outbox.END) {
            endTake();
        } else {
            throw new IOException("unknown request " + kind);
        }
    }

    private void openMicrophone(String source) throws Problem, InterruptedException {
        if (capture != null && capture.isOpen() && capture.source.equals(source)) return;
        closeMicrophone();
        String obstacle = phone.obstacle();
        if (obstacle != null) throw new Problem(obstacle);
        phone.showMicrophoneOn(0);
        try {
            capture = new Capture(phone, source, outbox);
        } catch (Problem problem) {
            phone.showIdle();
            throw problem;
        }
        capture.start();
    }

    private void endTake() throws InterruptedException {
        if (capture != null) capture.endTake();
    }

    private void closeMicrophone() throws InterruptedException {
        if (capture != null) capture.close();
        capture = null;
    }
}
