package android.media;

import desktop.Handset;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** A microphone that counts in real time. Microphone n is 1000 n ahead of the first. */
public class AudioRecord {
    private static final int ENCODING_PCM_FLOAT = 4, STOPPED = 1, RECORDING = 3;
    private AudioFormat format;
    private AudioDeviceInfo preferred;
    private boolean isRecording;
    private long beganNanos, frames;

    public static class Builder {
        private final AudioRecord record = new AudioRecord();

        public Builder setAudioSource(int source) { return this; }
        public Builder setAudioFormat(AudioFormat format) { record.format = format; return this; }
        public Builder setBufferSizeInBytes(int bytes) { return this; }

        public AudioRecord build() {
            boolean isRefused = record.format.channels > 1 && Handset.has("mono_only");
            if (isRefused || record.format.rateHz != Handset.number("rate_hz")) throw new UnsupportedOperationException();
            return record;
        }
    }

    /** Stands for both of the objects that the app reaches by reflection. */
    public static class Details {
        public boolean isClientSilenced() { return Handset.has("silenced"); }
        public String getAddress() { return "bottom"; }
    }

    public void startRecording() {
        if (Handset.has("busy")) return;
        Handset.tell("microphone open");
        isRecording = true;
        beganNanos = System.nanoTime();
    }

    public void stop() {
        if (isRecording) Handset.tell("microphone closed");
        isRecording = false;
    }

    public int read(float[] samples, int offset, int size, int mode) {
        if (!isRecording || format.encoding != ENCODING_PCM_FLOAT || Handset.has("failing")) return -3;
        int count = size / format.channels - (int) (frames % 3); // Reads may come back short.
        long dueNanos = beganNanos + (frames + count) * 1_000_000_000 / format.rateHz;
        while (Handset.has("stalled") || (System.nanoTime() < dueNanos && !Handset.has("flooding"))) {
            LockSupport.parkNanos(2_000_000);
        }
        int microphones = Handset.number("microphones");
        float gain = Handset.has("silenced") ? 0 : 1f / 32768 / (Handset.has("faint") ? 256 : 1);
        for (int i = 0; i < count * format.channels; i++) {
            int channel = i % format.channels;
            // With too few microphones, stereo repeats the one, and an index mask gives zeros.
            short value = (short) (7 * (frames + i / format.channels) + 1 + 1000 * Math.min(channel, microphones - 1));
            samples[offset + i] = format.byIndex && channel >= microphones ? 0 : gain * value;
        }
        frames += count;
        return count * format.channels;
    }

    public AudioDeviceInfo getRoutedDevice() {
        if (!isRecording) return null;
        boolean isHeeded = preferred == AudioDeviceInfo.OWN && !Handset.has("ignores_preference");
        return Handset.has("headset") && !isHeeded ? AudioDeviceInfo.HEADSET : AudioDeviceInfo.OWN;
    }

    public boolean setPreferredDevice(AudioDeviceInfo device) { preferred = device; return true; }
    public Details getActiveRecordingConfiguration() { return new Details(); }
    public List<Details> getActiveMicrophones() { return List.of(new Details()); }
    public int getRecordingState() { return isRecording ? RECORDING : STOPPED; }
    public int getSampleRate() { return format.rateHz; }
    public int getChannelCount() { return format.channels; }
    public int getAudioSessionId() { return 1; }
    public void release() { stop(); }
}
