package org.micbench.recorder.core;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** Frames records and writes them in order on its own thread, so that a slow link never stalls the microphone. */
final class Outbox extends Thread {
    private static final int HEADER_BYTES = 5;
    static final byte STATUS = 'S', MICROPHONE = 'M', BEGIN = 'B', AUDIO = 'A', END = 'E';
    private static final int MAX_WAITING_BLOCKS = 3000;

    private final BlockingQueue<byte[]> waiting = new LinkedBlockingQueue<>();
    private final OutputStream out;

    Outbox(OutputStream out) {
        this.out = out;
        setDaemon(true);
    }

    void sendText(byte kind, String text) {
        byte[] payload = text.getBytes(StandardCharsets.UTF_8);
        waiting.add(record(kind, payload.length).put(payload).array());
    }

    void sendAudio(int firstFrame, float[] samples, int count, boolean asFloats) throws Problem {
        if (waiting.size() >= MAX_WAITING_BLOCKS) throw new Problem("overflow");
        ByteBuffer record = record(AUDIO, 4 + (asFloats ? 4 : 2) * count).putInt(firstFrame);
        for (int i = 0; i < count; i++) {
            if (asFloats) record.putFloat(samples[i]);
            else record.putShort((short) Math.max(-32768, Math.min(Math.round(samples[i] * 32768), 32767)));
        }
        waiting.add(record.array());
    }

    void sendEnd(String reason, int frames) {
        sendText(END, "reason=" + reason + "\nframes=" + frames + "\n");
    }

    @Override
    public void run() {
        try {
            while (true) out.write(waiting.take());
        } catch (IOException | InterruptedException sessionOver) {
            waiting.clear();
        }
    }

    private static ByteBuffer record(byte kind, int size) {
        return ByteBuffer.allocate(HEADER_BYTES + size).order(ByteOrder.LITTLE_ENDIAN).put(kind).putInt(size);
    }
}
