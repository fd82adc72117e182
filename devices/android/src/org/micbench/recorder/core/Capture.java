package org.micbench.recorder.core;

import java.util.Locale;

/**
 * Reads an open microphone for as long as the phone shows it, and sends the sound on during takes.
 * It stays open between takes, because a microphone that has just opened needs time to settle.
 */
final class Capture extends Thread {
    private static final int MAX_TAKE_SECONDS = 20 * 60;
    private static final int BLOCKS_PER_SECOND = 50, BLOCKS_PER_REDRAW = 10;

    final String source;
    private final Phone phone;
    private final Microphone microphone;
    private final Outbox outbox;
    private final boolean sendsFloats;
    private final long openedNanos = System.nanoTime();
    private double startUpSeconds = Double.NaN;
    private boolean wanted = true;
    private String problem; // Set once the microphone is closed.
    private Take take;

    private static final class Take {
        final long begunNanos = System.nanoTime();
        int frames;
        long lastFrame = Long.MAX_VALUE;
    }

    Capture(Phone phone, String source, Outbox outbox) throws Problem {
        this.phone = phone;
        this.source = source;
        this.outbox = outbox;
        microphone = phone.open(source);
        // This source has so little gain that rounding to 16 bits would be louder than a quiet room.
        sendsFloats = source.equals("unprocessed");
    }

    synchronized boolean isOpen() {
        return problem == null;
    }

    synchronized String times() {
        return seconds("open_s", secondsSince(openedNanos)) + startUp();
    }

    synchronized void beginTake() throws Problem {
        if (problem != null) throw new Problem(problem);
        phone.showRecording(0, 0);
        outbox.sendText(Outbox.BEGIN, "source=" + source + "\nencoding=" + (sendsFloats ? "f32le" : "s16le")
                + "\nrate_hz=" + microphone.rateHz() + "\nchannels=" + microphone.channels() + "\n"
                + startUp() + microphone.settings());
        take = new Take();
    }

    /** Returns once the take covers the present: sound may still be waiting in Android's buffer. */
    synchronized void endTake() throws InterruptedException {
        if (take != null) take.lastFrame = (long) (secondsSince(take.begunNanos) * microphone.rateHz());
        while (take != null) wait();
    }

    void close() throws InterruptedException {
        synchronized (this) {
            wanted = false;
        }
        join();
    }

    @Override
    public void run() {
        String reason = "microphone_failed";
        try {
            capture();
        } catch (Problem ending) {
            reason = ending.getMessage();
        } finally {
            microphone.close();
            synchronized (this) {
                phone.showIdle();
                problem = reason;
                if (take != null) finishTake(reason);
            }
        }
    }

    private void capture() throws Problem {
        float[] block = new float[microphone.rateHz() / BLOCKS_PER_SECOND * microphone.channels()];
        float peak = 0;
        for (long blocks = 1; ; blocks++) {
            int count = microphone.read(block);
            String obstacle = phone.obstacle();
            if (obstacle != null) throw new Problem(obstacle);
            for (int i = 0; i < count; i++) peak = Math.max(peak, Math.abs(block[i]));
            synchronized (this) {
                if (!wanted) return;
                if (peak > 0 && Double.isNaN(startUpSeconds)) startUpSeconds = secondsSince(openedNanos);
                if (take != null) send(block, count);
                if (blocks % BLOCKS_PER_REDRAW == 0) {
                    if (take == null) phone.showMicrophoneOn(peak);
                    else phone.showRecording(take.frames / microphone.rateHz(), peak);
                    peak = 0;
                }
            }
        }
    }

    private void send(float[] block, int count) throws Problem {
        outbox.sendAudio(take.frames, block, count, sendsFloats);
        take.frames += count / microphone.channels();
        if (take.frames / microphone.rateHz() >= MAX_TAKE_SECONDS) throw new Problem("too_long");
        if (take.frames >= take.lastFrame) {
            phone.showMicrophoneOn(0);
            finishTake("asked");
        }
    }

    private void finishTake(String reason) {
        outbox.sendEnd(reason, take.frames);
        take = null;
        notifyAll();
    }

    private String startUp() {
        return Double.isNaN(startUpSeconds) ? "" : seconds("start_up_s", startUpSeconds);
    }

    private static String seconds(String key, double value) {
        return String.format(Locale.ROOT, "%s=%.3f\n", key, value);
    }

    private static double secondsSince(long nanos) {
        return (System.nanoTime() - nanos) / 1e9;
    }
}
